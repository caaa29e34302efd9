"""Learns on real executors, one of which is killed in the middle of a batch."""

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from streaming_glm import StreamingGLM
from tests.spark.support import cluster_session, land, line_of, points, stream_of, train

folder = Path(sys.argv[1])
spark = cluster_session(folder)
probe = spark.sparkContext.parallelize([0], 1).map(lambda _: bool(find_spec("streaming_glm")))
seen = {"had_the_package": probe.collect()[0]}


def die_once(batches):
    import psutil

    for batch in batches:
        yield batch
        if 5.0 in batch.column("x").to_pylist() and not (folder / "killed").exists():
            (folder / "killed").touch()
            executor = next(p for p in psutil.Process().parents() if p.name() == "java")
            assert "org.apache.spark.executor.CoarseGrainedExecutorBackend" in executor.cmdline()
            executor.kill()
            os._exit(1)


land(folder / "in", "0.parquet", points((1, 2), (2, 4), (3, 5), (4, 4), (5, 5)))
stream = stream_of(spark, folder / "in").repartition(3)
model = train(StreamingGLM(), stream.mapInArrow(die_once, stream.schema), folder / "ck")
scored = model.predict_on(spark.createDataFrame([(3.0,)], "x double").coalesce(1))
seen |= {"rows": model.n_rows_, "line": line_of(model), "prediction": scored.first().prediction}
spark.stop()
print(json.dumps({**seen, "killed": (folder / "killed").exists()}))
