"""Two long runs: 2,000 batches, and 1,000 partitions. About 10 minutes, so nothing else runs it."""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil

from benchmarks.report import publish
from streaming_glm import StreamingGLM
from tests.spark.support import cluster_session, land, local_session, stream_of, table

BATCHES, WINDOW = 2000, 250
METHOD = """
**2,000 batches.** `train_on` follows a Parquet folder on `local[2]`, a file of 500 rows a batch.
Each row covers the 250 batches up to it. CPU time is that of the Python and Java processes
together, and the Java heap is measured after a collection. A model file grows until its history
holds 500 batches. Spark's own log of files, in `spark/`, grows with them, and the times include it.
They are sensitive to other work on the machine. Their slow rise is Spark's file source: with a
batch function that does nothing, its CPU time a batch rises by about as much.

**1,000 partitions.** `fit` on 100,000 rows of 500 features in 1,000 partitions, whose summaries
come to 2 GB, on `local-cluster` with two executor processes. The driver's JVM, which here also
hosts the cluster's master and workers, is given a heap of 490 MB.
"""


def many_batches(folder: Path) -> list[dict[str, object]]:
    for batch in range(BATCHES):
        land(folder / "in", f"{batch}.parquet", table(500, batch))
    # Spark's pages about past jobs would otherwise fill up over the first thousand.
    kept = ["spark.ui.retainedJobs", "spark.ui.retainedStages", "spark.sql.ui.retainedExecutions"]
    spark = local_session(**dict.fromkeys(kept, "100"))
    jvm, python = spark.sparkContext._jvm, psutil.Process()
    java = psutil.Process(jvm.ProcessHandle.current().pid())
    marks, windows = [], []

    def note(model: StreamingGLM, record: dict) -> None:
        marks.append((time.perf_counter(), sum(python.cpu_times()[:2] + java.cpu_times()[:2])))
        if len(marks) % WINDOW == 0:
            wall, cpu = np.median(np.diff(marks[-WINDOW:], axis=0), axis=0)
            stored = sum(path.stat().st_size for path in (folder / "ck/model").iterdir())
            windows.append(
                {
                    "Batch": len(marks),
                    "Median s a batch": wall,
                    "Median CPU s": cpu,
                    "Python MB": python.memory_info().rss / 1e6,
                    "Java heap MB": _heap(jvm) / 1e6,
                    "model/ kB": stored / 1e3,
                }
            )
            print(windows[-1], flush=True)

    model = StreamingGLM(alpha=1e-3)
    stream = stream_of(spark, folder / "in", "a double, b double, c double, label double")
    model.train_on(stream, folder / "ck", {"availableNow": True}, note).awaitTermination()
    assert model.n_rows_ == 500 * BATCHES
    return windows


def many_partitions(folder: Path) -> list[dict[str, object]]:
    spark = cluster_session(folder, **{"spark.driver.memory": "490m"})
    frame = spark.range(100_000, numPartitions=1000).selectExpr(
        "transform(sequence(1, 500), j -> xxhash64(id, j) / 9e18) AS x"
    )
    model = StreamingGLM().fit(frame.selectExpr("x", "3 + 2 * x[0] - x[499] AS label"))
    assert np.allclose([model.intercept_, *model.coef_], [3, 2, *[0] * 498, -1])
    jvm = spark.sparkContext._jvm
    heap = _heap(jvm)
    spark.stop()
    python = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return [{"Partitions": 1000, "Python peak MB": python / 1e6, "Java heap after MB": heap / 1e6}]


def _heap(jvm) -> int:
    jvm.System.gc()
    runtime = jvm.Runtime.getRuntime()
    return runtime.totalMemory() - runtime.freeMemory()


def main() -> None:
    tables = []
    for run in (many_batches, many_partitions):
        # Each needs a JVM of its own.
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn")) as pool,
        ):
            tables.append(pool.submit(run, Path(folder)).result())
    publish("spark_endurance", "Spark over many batches and partitions", METHOD, *tables)


if __name__ == "__main__":
    main()
