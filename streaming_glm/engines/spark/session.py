"""Starts the Spark session of a job: finds Java and Spark, and keeps their logs quiet."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

from streaming_glm.errors import StreamingGLMError

_DEFAULTS = {
    "spark.ui.showConsoleProgress": "false",
    # Spark would list the input folder a hundred times a second while nothing arrives.
    "spark.sql.streaming.pollingDelay": "200ms",
}
_ON_ONE_MACHINE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}
_PLAIN_LOG_WRITERS = [  # Spark 4.1 moved the class.
    f"org.apache.spark.sql.execution.{package}.FileSystemBasedCheckpointFileManager"
    for package in ("streaming", "streaming.checkpointing")
]


def require_spark() -> None:
    _find_spark()
    if "SPARK_REMOTE" in os.environ:
        raise StreamingGLMError(
            "The job needs its own Spark driver. Unset SPARK_REMOTE, or use train_on in Python."
        )
    if not is_submitted():
        _find_java()


def is_submitted() -> bool:
    """Whether spark-submit started this process, from a JVM that is running already."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


@contextmanager
def started(log_level: str, has_locked_checkpoint: bool) -> Iterator[Any]:
    """Whatever spark-submit or spark-defaults.conf sets is left as it is, as is an open session."""
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

    if SparkContext._active_spark_context is not None:
        yield SparkSession.builder.getOrCreate()
        return
    jvm = _started_java(log_level)
    conf, defaults = SparkConf(), dict(_DEFAULTS)
    if (conf.get("spark.master") or "local").partition("[")[0] == "local":
        defaults |= _ON_ONE_MACHINE
    if has_locked_checkpoint:
        # Spark's usual way to write its logs starts several `readlink` processes a batch. This one
        # also renames each whole file into place, and is only weaker at noticing a second writer.
        for name in filter(jvm.org.apache.spark.util.Utils.classIsLoadable, _PLAIN_LOG_WRITERS):
            defaults["spark.sql.streaming.checkpointFileManagerClass"] = name
    for key, value in defaults.items():
        conf.setIfMissing(key, value)
    session = SparkSession.builder.config(conf=conf).getOrCreate()
    try:
        yield session
    finally:
        with suppress(Exception):  # Java may be gone already.
            session.stop()


def _find_spark() -> None:
    if find_spec("pyspark"):
        return
    try:
        import findspark

        findspark.init(python_path=os.environ.get("PYSPARK_PYTHON", sys.executable))
    except Exception:  # findspark raises the base class itself.
        raise StreamingGLMError(
            'Spark was not found. Run `pip install ".[spark]"` in the project, or install '
            "findspark and set SPARK_HOME to a Spark that you have."
        ) from None


def _find_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if home and not shutil.which("java", path=os.path.join(home, "bin")):
        raise StreamingGLMError(f"JAVA_HOME is {home}, which has no bin/java. Correct or unset it.")
    if not home and not shutil.which("java"):
        raise StreamingGLMError(
            "Spark needs Java 17 or later: `apt install openjdk-17-jre-headless` or "
            "`brew install openjdk@17`, or set JAVA_HOME."
        )


def _started_java(log_level: str) -> Any:
    """The log level is set before there is a context, whose start-up alone logs a screenful."""
    from pyspark import SparkContext

    if log_level == "off":
        options = os.environ.get("SPARK_SUBMIT_OPTS", "")
        os.environ["SPARK_SUBMIT_OPTS"] = f"{options} -Dlog4j2.level=OFF"
    try:
        SparkContext._ensure_initialized()
    except RuntimeError:
        raise StreamingGLMError(
            "Spark's Java process did not start. It needs Java 17 or later: check `java -version`, "
            "or set JAVA_HOME."
        ) from None
    jvm: Any = SparkContext._jvm
    utilities = getattr(getattr(jvm.org.apache.spark.util, "Utils$"), "MODULE$")
    # Spark loads its own log settings on first use, over any that were set before.
    utilities.initializeLogIfNecessary(False, True)
    utilities.setLogLevel(jvm.org.apache.logging.log4j.Level.toLevel(log_level))
    return jvm
