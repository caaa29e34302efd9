import pickle
import subprocess
import sys
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from streaming_glm import Categorical, GradientDescent, StreamingGLM, StreamingLogisticRegression
from streaming_glm.errors import StorageError
from streaming_glm.families import Binomial
from streaming_glm.storage import format
from tests.core.helpers import FAMILIES, everything, simulated

pytestmark = pytest.mark.databricks
STORED = Path(__file__).parent / "stored_models"

RESUME = """
import sys, pandas as pd
from streaming_glm import StreamingGLM
for path in sys.argv[1:]:
    model, frame = StreamingGLM.load(path), pd.read_parquet(path + ".parquet")
    for start in range(0, len(frame), 40):
        model.partial_fit(frame[start : start + 40])
    model.save(path)
"""


def frame_for(family):
    X, y = simulated(family, 400, width=2)
    steps = np.arange(400)
    return pd.DataFrame(
        {"a": X[:, 0], "b": X[:, 1], "k": steps // 90, "t": 60.0 * steps, "label": y}
    )


def models():
    features = {"features": ["a", "b", Categorical("k")]}
    for family in FAMILIES:
        yield StreamingGLM(family, **features), frame_for(family)
        yield StreamingGLM(family, solver=GradientDescent(0.01, 2), **features), frame_for(family)
    for settings in (
        {"alpha": "auto", "l1_ratio": 0.5, "degree": 2, "standardize": True},
        {"alpha": 0.1, "tikhonov": [[1, -1]], "penalty_weights": {"k": 2}, "half_life": 100},
        {"half_life": timedelta(hours=1), "time": "t"},
    ):
        yield StreamingGLM("binomial", **features, **settings), frame_for(Binomial())
    classes = frame_for(Binomial()).assign(label=lambda f: np.array(list("xyz"))[f.index % 3])
    yield StreamingLogisticRegression(class_weight={"x": 2}, **features), classes


def test_resuming_in_a_new_process_is_identical_to_an_unbroken_run(tmp_path):
    unbroken = {}
    for number, (model, frame) in enumerate(models()):
        path = str(tmp_path / f"{number}.glm")
        frame[200:].to_parquet(path + ".parquet")
        for start in range(0, 400, 40):
            if start == 200:
                model.save(path)
            model.partial_fit(frame[start : start + 40])
        unbroken[path] = model
    subprocess.run([sys.executable, "-c", RESUME, *unbroken], check=True)
    for path, model in unbroken.items():
        resumed = StreamingGLM.load(path)
        assert type(resumed) is type(model) and len(resumed.history_) == 10
        assert everything(resumed).tolist() == everything(model).tolist(), model
        assert str(resumed.summary()) == str(model.summary())


@pytest.fixture
def saved(tmp_path):
    StreamingGLM().fit([[1], [2]], [2, 4]).save(tmp_path / "new" / "model.glm")
    return tmp_path / "new" / "model.glm"


def test_every_truncation_and_flipped_byte_is_caught(saved):
    data = saved.read_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(StorageError):
                format.decode(damaged)


def test_other_files_are_refused(saved):
    body = bytearray(saved.read_bytes()[:-32])
    body[16] += 1
    for data, message in (
        (body + sha256(body).digest(), "Upgrade"),
        (pickle.dumps(1), "not a streaming_glm"),
    ):
        saved.write_bytes(data)
        with pytest.raises(StorageError, match=f"model.glm.*{message}"):
            StreamingGLM.load(saved)
    with pytest.raises(StorageError, match="No such file"):
        StreamingGLM.load(saved.with_name("absent"))


def test_a_failed_save_leaves_nothing_behind(saved):
    with pytest.raises(StorageError, match="Cannot write"):
        StreamingGLM.load(saved).save(saved.parent)
    assert [path.name for path in saved.parent.parent.rglob("*")] == ["new", "model.glm"]


@pytest.mark.parametrize("path", sorted(STORED.glob("*.glm")), ids=lambda path: path.name)
def test_models_of_released_formats_open_whole(path):
    """Each file is kept as its release wrote it, beside the coefficients that it had."""
    model = StreamingGLM.load(path)
    assert_allclose(everything(model), np.loadtxt(path.with_suffix(".txt")), rtol=1e-15)
    frame = frame_for(Binomial())[:40]
    if isinstance(model, StreamingLogisticRegression):
        frame = frame.assign(label="x")
    assert model.partial_fit(frame).n_rows_ == 440 and model.summary().n_rows == 440
