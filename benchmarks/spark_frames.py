"""The time to fit and to score a static frame."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from benchmarks.spark_batches import FAMILIES, as_table, assembled, generated, spark_ml, to_noop
from streaming_glm import StreamingGLM

METHOD = """
**Fits** read Parquet, in two files, and are unpenalised. Each is timed once, after a fit of a small
frame of the same width. The last column is Spark ML's objective above ours, relative to it.

**Scoring** reads Parquet and writes `prediction` to the `noop` sink; the better of two. Spark ML's
time includes its `VectorAssembler`.
"""


def fits(spark: Any, folder: Path) -> list[dict[str, object]]:
    table = []
    for rows, width in [(1_000_000, 50), (200_000, 500)]:
        for kind, family in FAMILIES.items():
            for size in (4 * width, rows):
                frame = _stored(spark, folder, size, width, kind)
                ours, model = _timed(StreamingGLM(family).fit, frame)
                theirs, peer = _timed(spark_ml(kind).fit, assembled(frame))
            x, y = generated(rows, width, kind)
            loss = _objective(x @ model.coef_ + model.intercept_, y, kind)
            peer_loss = _objective(x @ peer.coefficients.toArray() + peer.intercept, y, kind)
            table.append(
                {
                    "Static fit": f"{rows:,} × {width}, {kind}",
                    "fit": ours,
                    "Spark ML": theirs,
                    "Ratio": theirs / ours,
                    "Objective gap": peer_loss / loss - 1,
                }
            )
    return table


def scoring(spark: Any, folder: Path) -> list[dict[str, object]]:
    table = []
    for rows, width, kind in [
        (1_000_000, 50, "logistic"),
        (200_000, 500, "linear"),
    ]:
        small, frame = (_stored(spark, folder, size, width, kind) for size in (4 * width, rows))
        model, peer = StreamingGLM(FAMILIES[kind]).fit(small), spark_ml(kind).fit(assembled(small))
        ours = _best(model.predict, frame)
        theirs = _best(lambda frame, peer=peer: peer.transform(assembled(frame)), frame)
        name = f"{rows:,} × {width}, {kind}"
        table.append({"Scoring": name, "predict": ours, "Spark ML": theirs, "Ratio": theirs / ours})
    return table


@cache
def _stored(spark: Any, folder: Path, rows: int, width: int, kind: str) -> Any:
    (path := folder / f"{rows}-{width}-{kind}").mkdir()
    table = as_table(*generated(rows, width, kind))
    for half in range(2):
        part = table.slice(half * rows // 2, rows // 2)
        pq.write_table(part, path / f"{half}.parquet", use_dictionary=False)
    return spark.read.parquet(str(path))


def _timed(work: Callable[[Any], Any], frame: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work(frame)
    return time.perf_counter() - start, result


def _best(score: Callable[[Any], Any], frame: Any) -> float:
    return min(_timed(lambda f: to_noop(score(f).select("prediction")), frame)[0] for _ in range(2))


def _objective(eta: np.ndarray, y: np.ndarray, kind: str) -> float:
    return float(
        np.mean((y - eta) ** 2 / 2 if kind == "linear" else np.logaddexp(0, eta) - y * eta)
    )
