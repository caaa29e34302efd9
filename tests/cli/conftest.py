import io
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest

from streaming_glm.cli.main import main

Result = namedtuple("Result", "status out err")


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs `streaming-glm` in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, stdin=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        status = main([*line.split(), *more])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "a": random.normal(50, 10, 600).round(4),
            "b": random.normal(size=600).round(4),
            "c": random.choice(["u", "v", "w"], 600),
        }
    )
    return frame.assign(y=random.poisson(np.exp(0.02 * frame.a + 0.3 * frame.b * (frame.c > "u"))))
