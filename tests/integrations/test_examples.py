"""The examples in docs/integrations.md and docs/notebooks.md, as they stand there."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from tests.spark.support import land, stream_of

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)


def test_the_spark_ml_and_mlflow_examples(spark, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame({"distance": np.arange(60.0), "origin": ["EWR", "JFK", "LGA"] * 20})
    land(tmp_path / "in", "a.parquet", rows.assign(delay=2 * rows.distance))
    names = {
        "frame": spark.read.parquet(str(tmp_path / "in")),
        "stream": stream_of(spark, tmp_path / "in", "distance double, origin string, delay double"),
        "sample": rows.head(),
    }
    for example in examples("integrations.md"):
        exec(example, names)
    assert names["best"].glm.alpha == 0.001
    assert names["load_model"](names["uri"]).predict(rows) == pytest.approx(2 * np.arange(60))


def test_the_plotting_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    exec(*examples("notebooks.md"), {})
    pyplot.close("all")
    assert {path.name for path in tmp_path.iterdir()} == {"path.png", "report.html"}
