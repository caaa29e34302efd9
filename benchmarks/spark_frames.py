"""The time to fit and to score a static frame."""

import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from benchmarks.spark_batches import (
    FAMILIES,
    as_table,
    assembled,
    generated,
    objective,
    spark_ml,
    to_noop,
)
from benchmarks.timing import peak_across_workers, times
from streaming_glm import StreamingGLM

METHOD = """
**Fits** read Parquet, in two files, and are unpenalised. Each is timed once, after a fit of a small
frame of the same width. Their floor is one pass that hands the rows to Python workers, which do
nothing with them. The gap is Spark ML's objective above ours, relative to it.

**Scoring** reads Parquet and writes `prediction` to the `noop` sink; the better of two. Spark ML's
time includes its `VectorAssembler`. The floor writes the rows themselves there.
"""


def fits(spark: Any, folder: Path) -> list[dict[str, object]]:
    table = []
    for rows, width in [(1_000_000, 50), (200_000, 500)]:
        for kind, family in FAMILIES.items():
            for size in (4 * width, rows):
                frame = stored(spark, folder, size, width, kind)
                model = StreamingGLM(family)
                (ours, _), memory = peak_across_workers(partial(_timed, model.fit, frame))
                theirs, peer = _timed(spark_ml(kind).fit, assembled(frame))
            x, y = generated(rows, width, kind)
            loss = objective(x @ model.coef_ + model.intercept_, y, kind)
            peer_loss = objective(x @ peer.coefficients.toArray() + peer.intercept, y, kind)
            table.append(
                {
                    "Static fit": f"{rows:,} × {width}, {kind}",
                    "fit": ours,
                    "Spark ML": theirs,
                    "Floor": _timed(_to_python, frame)[0],
                    "Passes": model.history_[-1]["passes"],
                    "Ratio": times(theirs / ours, 2.5),
                    "MB": memory,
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
        small, frame = (stored(spark, folder, size, width, kind) for size in (4 * width, rows))
        model, peer = StreamingGLM(FAMILIES[kind]).fit(small), spark_ml(kind).fit(assembled(small))
        ours, memory = peak_across_workers(partial(_best, model.predict, frame))
        theirs = _best(lambda frame, peer=peer: peer.transform(assembled(frame)), frame)
        table.append(
            {
                "Scoring": f"{rows:,} × {width}, {kind}",
                "predict": ours,
                "Spark ML": theirs,
                "Floor": min(_timed(to_noop, frame)[0] for _ in range(2)),
                "Ratio": times(theirs / ours, 1),
                "MB": memory,
            }
        )
    return table


@cache
def stored(spark: Any, folder: Path, rows: int, width: int, kind: str) -> Any:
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


def _to_python(frame: Any) -> None:
    def drain(batches: Any) -> Any:
        return (batch for batch in batches if not len(batch))

    packed = frame.selectExpr(f"array({', '.join(frame.columns)}) AS row")
    packed.mapInArrow(drain, packed.schema).collect()
