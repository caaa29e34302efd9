"""The time of one micro-batch, in Structured Streaming and in a DStream."""

import os
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.timing import peak_across_workers, times
from streaming_glm import StreamingGLM
from streaming_glm.cli import main, stream

METHOD = """
**Micro-batches** come from a Parquet folder, a file each. The time is the median from one batch to
the next after warm-up, so it holds Spark's logs and our model write. The floor writes each batch to
the `noop` sink. It and `train_on` take turns for several rounds. The job reads the same folder with
the package's own reader. Spark ML fits each batch alone, and MLlib runs the update of its streaming
SGD, both with their defaults. They are slow, so Spark ML has its best time after the first of a few
batches, and MLlib the second of two. Every batch has the same rows, and the loss is on those.

**DStreams** are a queue of the same `LabeledPoint` RDD, cached, in two partitions. The time is
that of the learner's own output operation, after a first batch: our median, and MLlib's second.
The floor counts the records.
"""
# Rows, features, batches in a round, rounds.
SIZES = [(2_000, 20, 15, 3), (200_000, 50, 5, 2)]
FAMILIES = {"linear": "gaussian", "logistic": "binomial"}
NOW = {"availableNow": True}


def generated(rows: int, width: int, kind: str) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, width))
    eta = x @ random.normal(size=width) / np.sqrt(width)
    if kind == "linear":
        return x, eta + random.normal(size=rows)
    return x, (random.random(rows) < 1 / (1 + np.exp(-eta))).astype(float)


def objective(eta: np.ndarray, y: np.ndarray, kind: str) -> float:
    losses = (y - eta) ** 2 / 2 if kind == "linear" else np.logaddexp(0, eta) - y * eta
    return float(losses.mean())


def losses(etas: Iterable[np.ndarray], y: np.ndarray, kind: str) -> str:
    return " / ".join(f"{objective(eta, y, kind):.4f}" for eta in etas)


def as_table(x: np.ndarray, y: np.ndarray) -> pa.Table:
    return pa.table({**{f"x{at}": column for at, column in enumerate(x.T)}, "label": y})


def spark_ml(kind: str, **options: Any) -> Any:
    from pyspark.ml.classification import LogisticRegression
    from pyspark.ml.regression import LinearRegression

    return (LinearRegression if kind == "linear" else LogisticRegression)(**options)


def assembled(frame: Any) -> Any:
    from pyspark.ml.feature import VectorAssembler

    features = [name for name in frame.columns if name != "label"]
    return VectorAssembler(inputCols=features, outputCol="features").transform(frame)


def to_noop(frame: Any) -> None:
    frame.write.format("noop").mode("overwrite").save()


def micro_batches(spark: Any, folder: Path) -> list[dict[str, object]]:
    table = []
    for rows, width, count, rounds in SIZES:
        sources = {
            k: _Source(spark, folder, as_table(*generated(rows, width, k))) for k in FAMILIES
        }
        runs = {"floor": partial(sources["linear"].each, to_noop)}
        runs |= {kind: partial(sources[kind].train_on, FAMILIES[kind]) for kind in FAMILIES}
        gaps = defaultdict(list)
        for _ in range(1 + rounds):  # The first is to warm up.
            for name, run in runs.items():
                gaps[name].append(run(count))
        floor = np.median(gaps["floor"][1:])
        for kind, source in sources.items():
            ours = np.median(gaps[kind][1:])
            _, memory = peak_across_workers(partial(runs[kind], 3))
            fitted = {"ours": (source.model.coef_, source.model.intercept_)}
            ml = min(source.each(partial(_fit_alone, kind, fitted), count // 3 + 1, skip=0))
            sgd = min(source.each(_sgd_update(kind, width, fitted), 2, skip=0))
            x, y = generated(rows, width, kind)
            etas = (x @ coef + level for coef, level in fitted.values())
            table.append(
                {
                    "Micro-batch": f"{rows:,} × {width}, {kind}",
                    "train_on": ours,
                    "The job": np.median(source.job(FAMILIES[kind], count)),
                    "Floor": floor,
                    "Spark ML": ml,
                    "MLlib SGD": sgd,
                    "train_on / floor": times(ours / floor, most=1.25 if rows < 10_000 else 1.5),
                    "Spark ML / train_on": times(ml / ours, 2 if kind == "linear" else 3),
                    "MLlib / train_on": times(sgd / ours, 12),
                    "Loss: ours / Spark ML / MLlib": losses(etas, y, kind),
                    "MB": memory,
                }
            )
    return table


def _fit_alone(kind: str, fitted: dict[str, Any], frame: Any) -> None:
    model = spark_ml(kind).fit(assembled(frame))
    fitted["Spark ML"] = (model.coefficients.toArray(), model.intercept)


class _Source:
    def __init__(self, spark: Any, folder: Path, table: pa.Table) -> None:
        self.spark, self.folder = spark, folder
        pq.write_table(table, file := folder / f"{uuid.uuid4().hex}.parquet")
        self.file, self.schema = file, spark.read.parquet(str(file)).schema

    def each(self, work: Callable[[Any], object], count: int, skip: int = 1) -> np.ndarray:
        ends = []

        def batch(frame: Any, number: int) -> None:
            work(frame)
            ends.append(time.perf_counter())

        writer = self._stream(count).writeStream.foreachBatch(batch).trigger(**NOW)
        writer.option("checkpointLocation", self._new()).start().awaitTermination()
        return np.diff(ends)[skip:]

    def train_on(self, family: str, count: int) -> np.ndarray:
        ends: list[float] = []
        self.model = model = StreamingGLM(family, alpha=1e-3)
        note = lambda *_: ends.append(time.perf_counter())  # noqa: E731
        model.train_on(self._stream(count), self._new(), NOW, note).awaitTermination()
        return np.diff(ends)[1:]

    def job(self, family: str, count: int) -> np.ndarray:
        ends = []

        class Clock(StringIO):
            def write(self, text: str) -> int:
                if text.startswith("batch"):
                    ends.append(time.perf_counter())
                return len(text)

        flags = ["--input", self._files(count), "--checkpoint", self._new(), "--family", family]
        with redirect_stdout(Clock()):
            main.run(stream, [*flags, "--max-files-per-batch=1", "--available-now", "--alpha=1e-3"])
        return np.diff(ends)[1:]

    def _stream(self, count: int) -> Any:
        reader = self.spark.readStream.schema(self.schema).option("maxFilesPerTrigger", 1)
        return reader.parquet(self._files(count))

    def _files(self, count: int) -> str:
        os.mkdir(folder := self._new())
        os.utime(self.file, (1e9, 1e9))  # The job gives a fresh file a second to settle.
        for at in range(count):
            os.link(self.file, f"{folder}/{at}.parquet")
        return folder

    def _new(self) -> str:
        return str(self.folder / uuid.uuid4().hex)


def _sgd_update(kind: str, width: int, fitted: dict[str, Any]) -> Callable[[Any], None]:
    """What MLlib's `trainOn` does with each batch."""
    from pyspark.mllib.classification import LogisticRegressionWithSGD
    from pyspark.mllib.regression import LabeledPoint, LinearRegressionWithSGD

    learner = LinearRegressionWithSGD if kind == "linear" else LogisticRegressionWithSGD
    weights = [np.zeros(width)]

    def update(frame: Any) -> None:
        points = frame.rdd.map(lambda row: LabeledPoint(row[-1], row[:-1]))
        if not points.isEmpty():
            weights[0] = learner.train(points, 50, 0.1, 1.0, weights[0]).weights
            fitted["MLlib"] = (weights[0].toArray(), 0.0)

    return update


def dstreams(spark: Any, folder: Path) -> list[dict[str, object]]:
    from pyspark.mllib.classification import StreamingLogisticRegressionWithSGD
    from pyspark.mllib.regression import LabeledPoint, StreamingLinearRegressionWithSGD

    peers = {
        "linear": StreamingLinearRegressionWithSGD,
        "logistic": StreamingLogisticRegressionWithSGD,
    }
    table = []
    for rows, width, *_ in SIZES:
        for kind, family in FAMILIES.items():
            x, y = generated(rows, width, kind)
            points = spark.sparkContext.parallelize(list(map(LabeledPoint, y, x)), 2).cache()
            peer = peers[kind]()
            peer.setInitialWeights(np.zeros(width))
            checkpoint = folder / uuid.uuid4().hex
            model, count = StreamingGLM(family, alpha=1e-3), 12 if rows < 10_000 else 4
            learn = partial(model.train_on, checkpoint=checkpoint)
            ours, memory = peak_across_workers(partial(_per_rdd, learn, points, count))
            sgd = _per_rdd(peer.trainOn, points, 2)
            etas = x @ model.coef_ + model.intercept_, x @ peer.latestModel().weights.toArray()
            table.append(
                {
                    "DStream": f"{rows:,} × {width}, {kind}",
                    "train_on": ours,
                    "Floor": _per_rdd(_count, points, count),
                    "MLlib": sgd,
                    "Ratio": times(sgd / ours, 10),
                    "Loss: ours / MLlib": losses(etas, y, kind),
                    "MB": memory,
                }
            )
            points.unpersist()
    return table


def _count(stream: Any) -> None:
    stream.foreachRDD(lambda rdd: rdd.count())


def _per_rdd(learn: Callable[[Any], object], points: Any, count: int) -> float:
    from pyspark.streaming import StreamingContext

    context = StreamingContext(points.context, 0.1)
    stream = context.queueStream([points] * count)
    starts, ends, done = [], [], Event()

    def after(rdd: Any) -> None:
        ends.append(time.perf_counter())
        if len(ends) == count:
            done.set()

    # A batch's output operations run one after another, in this order.
    stream.foreachRDD(lambda rdd: starts.append(time.perf_counter()))
    learn(stream)
    stream.foreachRDD(after)
    context.start()
    done.wait()
    context.stop(stopSparkContext=False)
    return float(np.median(np.subtract(ends[1:count], starts[1:count])))
