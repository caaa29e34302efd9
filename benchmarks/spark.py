"""Spark: each micro-batch, DStreams, static fits and scoring, beside Spark's own learners.

`python -m benchmarks.spark` takes about eight minutes. Name parts to run only those, unpublished.
"""

import os
import sys
import tempfile
import warnings
from pathlib import Path

from benchmarks import spark_batches, spark_frames, spark_inputs
from benchmarks.report import publish

PARTS = {
    "batches": spark_batches.micro_batches,
    "dstreams": spark_batches.dstreams,
    "fits": spark_frames.fits,
    "inputs": spark_inputs.inputs,
    "scoring": spark_frames.scoring,
}


def main(chosen: list[str]) -> None:
    from pyspark.sql import SparkSession

    warnings.simplefilter("ignore", FutureWarning)
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.memory": "6g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    tables = []
    with tempfile.TemporaryDirectory() as folder:
        for name in chosen or PARTS:
            tables.append(PARTS[name](spark, Path(folder)))
            print(*tables[-1], sep="\n", file=sys.stderr, flush=True)
    if not chosen:
        method = (
            f"Spark {spark.version} on `local[2]`, with default settings and a 6 GB heap for "
            "everyone; the JVM has no native BLAS. Times are in seconds, and each ratio is from "
            "one run. MB is the peak resident memory of our Python workers, with the growth of "
            "the driver's; the JVM's heap is shared by all contenders, and not counted."
            f"\n{spark_batches.METHOD}{spark_frames.METHOD}{spark_inputs.METHOD}"
        )
        publish("spark", "Spark", method, *tables)


if __name__ == "__main__":
    main(sys.argv[1:])
