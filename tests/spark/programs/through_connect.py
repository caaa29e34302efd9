"""Trains and scores through a real local Spark Connect server, and prints what the client sees."""

import json
import os
import shutil
import sys
from pathlib import Path

import pyarrow as pa
from pyspark import SparkContext
from pyspark.errors import StreamingQueryException
from pyspark.sql import SparkSession

from streaming_glm import StreamingGLM
from streaming_glm.errors import CheckpointError
from streaming_glm.families import Binomial
from tests.spark.support import SETTINGS, land, line_of, points, stream_of, table, train


def forbid(name):
    def call(*arguments, **keywords):
        raise AssertionError(f"serverless compute has no {name}")

    return call


folder, seen = Path(sys.argv[1]), {}
SparkContext._ensure_initialized()
os.environ["SPARK_TESTING"] = "1"  # For a free port.
settings = SETTINGS | {"spark.connect.grpc.binding.address": "127.0.0.1"}
spark = SparkSession.builder.remote("local[2]").config(map=settings).getOrCreate()
for name in ("cache", "persist", "localCheckpoint"):
    setattr(type(spark.range(1)), name, forbid(name))
before = spark.conf.getAll

land(folder / "in", "0.parquet", points((1, 2), (2, 4), (None, 1)))
land(folder / "in", "1.parquet", points((3, 5), (4, 4), (5, 5)))
stream, model = stream_of(spark, folder / "in"), StreamingGLM()
scored = model.predict_on(spark.createDataFrame([(3.0,)], "x double"))
seen["untrained"] = list(scored.first())
train(model, stream, folder / "ck")
seen["trained"] = list(scored.first())
seen["line"], seen["rows"] = line_of(model), [record["rows"] for record in model.history_]
seen["errors"] = list(model.summary().table["std_error"])

(folder / "ck/spark/commits/1").unlink()
land(folder / "in", "2.parquet", {"z": pa.array([1.0]), "label": pa.array([1.0])})
try:
    train(model := StreamingGLM(), stream, folder / "ck")
except StreamingQueryException as error:
    seen["replayed"], seen["lacking"] = model.n_rows_, str(error)
shutil.rmtree(folder / "ck/spark")
try:
    train(StreamingGLM(), stream, folder / "ck")
except CheckpointError as error:
    seen["half"] = str(error)

rows = table(400, family="binomial").rename(columns={"a": "a.b"}).assign(kind=["p", "q"] * 200)
frame = spark.createDataFrame(rows)
for link in ("logit", "probit"):
    fitted, local = (StreamingGLM(Binomial(link=link)).fit(data) for data in (frame, rows))
    scores = [row.prediction for row in fitted.predict(frame).collect()]
    seen[link] = float(abs(scores - local.predict(rows)).max())

seen["settings_changed"] = spark.conf.getAll != before
print(json.dumps(seen))
