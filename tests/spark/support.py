"""Sessions, folders of files and child processes for the Spark tests and the long runs."""

import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

ROOT = Path(__file__).parents[2]
NOW = {"availableNow": True}
# The first tier of Java's compiler starts fastest, and these runs are short.
ENVIRONMENT = {
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_SUBMIT_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData",
    "AWS_EC2_METADATA_DISABLED": "true",
}
SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "UTC",
}
_dates = itertools.count(1_700_000_000)


def local_session(master="local[2]", **settings):
    from pyspark.sql import SparkSession

    os.environ.update(ENVIRONMENT)
    builder = SparkSession.builder.master(master).config(map=SETTINGS | settings)
    session = builder.getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    return session


def child_environment():
    """As if this interpreter's environment were activated."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, **ENVIRONMENT, "PATH": path}


def run_program(name, *arguments, cwd=ROOT, timeout=240, **environment):
    """Runs one of tests/spark/programs, and returns the JSON on its last line."""
    done = subprocess.run(
        [sys.executable, "-m", f"tests.spark.programs.{name}", *map(str, arguments)],
        cwd=cwd,
        env=child_environment() | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-6000:]
    return json.loads([line for line in done.stdout.splitlines() if line.startswith("{")][-1])


def land(folder, name, content):
    """Adds a whole file, dated after the one before so that Spark takes them in order."""
    path = Path(folder) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}")
    if isinstance(content, str | bytes):
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
    else:
        is_pandas = isinstance(content, pd.DataFrame)
        table = pa.Table.from_pandas(content, preserve_index=False) if is_pandas else content
        pq.write_table(pa.table(table), draft)
    date = next(_dates)
    os.utime(draft, (date, date))
    return draft.rename(path)


def points(*pairs):
    x, y = zip(*pairs, strict=True)
    return {"x": pa.array(x, pa.float64()), "label": pa.array(y, pa.float64())}


def table(rows, seed=0, family="gaussian"):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"a": random.normal(1000, 5, rows), "b": random.normal(size=rows), "c": random.random(rows)}
    )
    eta = 0.1 * (frame.a - 1000) - 0.5 * frame.b + frame.c
    labels = {
        "gaussian": lambda: eta + random.normal(size=rows),
        "binomial": lambda: random.random(rows) < 1 / (1 + np.exp(-eta)),
        "poisson": lambda: random.poisson(np.exp(eta)),
        "gamma": lambda: random.gamma(5, np.exp(eta) / 5),
    }
    return frame.assign(label=np.asarray(labels[family](), dtype=float))


def stream_of(spark, folder, schema="x double, label double"):
    Path(folder).mkdir(exist_ok=True)
    return spark.readStream.schema(schema).option("maxFilesPerTrigger", 1).parquet(str(folder))


def train(model, stream, checkpoint, **options):
    assert model.train_on(stream, checkpoint, NOW, **options).awaitTermination(120)
    return model


def line_of(model):
    return [float(model.intercept_), *map(float, model.coef_)]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def cluster_session(folder, **settings):
    """Two executor processes, whose Python has this one's libraries but not the checkout."""
    import pyspark

    home, python = Path(folder) / "spark-home", Path(folder) / "python"
    home.mkdir()  # Executors leave their work folders here.
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(Path(pyspark.__file__).parent / part)
    (home / "RELEASE").touch()
    libraries = Path(np.__file__).parents[1]
    # Without `site`, Python does not follow the link that an editable install leaves.
    python.write_text(
        f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{libraries}" exec "{sys.executable}" -S "$@"\n'
    )
    python.chmod(0o755)
    os.environ.pop("PYTHONPATH", None)
    scala = "2.12" if pyspark.__version__ < "4" else "2.13"
    os.environ.update(SPARK_HOME=str(home), SPARK_SCALA_VERSION=scala, PYSPARK_PYTHON=str(python))
    quick = {"spark.executor.extraJavaOptions": ENVIRONMENT["SPARK_SUBMIT_OPTS"]}
    return local_session("local-cluster[2,1,1024]", **quick | settings)
