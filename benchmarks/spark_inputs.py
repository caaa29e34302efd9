"""Static fits from the other kinds of input, and through Spark Connect."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.spark_batches import assembled, generated, losses, spark_ml, to_noop
from benchmarks.spark_frames import stored
from benchmarks.timing import best_seconds, peak_across_workers
from streaming_glm import StreamingGLM

ROWS, WIDTH = 200_000, 50
METHOD = f"""
**Inputs** are linear fits of {ROWS:,} × {WIDTH}, the better of two after a first. Their floor reads
the same frame into the `noop` sink. Connect's server is local.
"""


def inputs(spark: Any, folder: Path) -> list[dict[str, object]]:
    from pyspark.ml.functions import vector_to_array

    plain = stored(spark, folder, ROWS, WIDTH, "linear")
    vectors = assembled(plain).select("features", "label")
    vectors.write.parquet(place := str(folder / "vectors"))
    vectors = spark.read.parquet(place)
    plain.write.csv(place := str(folder / "csv"))
    text = spark.read.schema(plain.schema).csv(place)
    arrays = vectors.withColumn("features", vector_to_array("features"))
    table = [
        _row("Parquet", plain, assembled(plain)),
        _row("ML vectors", vectors, vectors),
        _row("ML vectors as arrays", arrays, vectors),
        _row("CSV", text, assembled(text)),
    ]
    command = [sys.executable, "-m", "benchmarks.spark_inputs", *plain.inputFiles()]
    return [*table, json.loads(subprocess.check_output(command).splitlines()[-1])]


def _row(name: str, frame: Any, for_peer: Any) -> dict[str, object]:
    contenders = {
        "fit": partial(StreamingGLM().fit, frame),
        "Spark ML": partial(spark_ml("linear").fit, for_peer),
        "Floor": partial(to_noop, frame),
    }
    seconds, models = best_seconds(contenders, rounds=2)
    (x, y), ours, peer = generated(ROWS, WIDTH, "linear"), models["fit"], models["Spark ML"]
    etas = x @ ours.coef_ + ours.intercept_, x @ peer.coefficients.toArray() + peer.intercept
    return {
        "Input": name,
        **seconds,
        "Ratio": seconds["Spark ML"] / seconds["fit"],
        "Loss: ours / Spark ML": losses(etas, y, "linear"),
        "MB": peak_across_workers(contenders["fit"])[1],
    }


def _through_connect(paths: list[str]) -> dict[str, object]:
    from pyspark.sql import SparkSession

    os.environ["SPARK_TESTING"] = "1"  # For a free port.
    settings = {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.ui.enabled": "false"}
    spark = SparkSession.builder.remote("local[2]").config(map=settings).getOrCreate()
    frame = spark.read.parquet(*paths)
    return _row("Parquet through Connect", frame, assembled(frame))


if __name__ == "__main__":
    print(json.dumps(_through_connect(sys.argv[1:])))
