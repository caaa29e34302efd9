"""What kind of Spark a session is, and how this package reaches its executors."""

import os
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakSet

_PACKAGE = Path(__file__).parents[2]
_equipped: WeakSet[Any] = WeakSet()


def context_of(session: Any) -> Any | None:
    """The SparkContext, which Spark Connect does not have."""
    return None if ".connect." in type(session).__module__ else session.sparkContext


def is_local(context: Any) -> bool:
    return context.master.partition("[")[0] == "local"


def on_databricks() -> bool:
    return "DATABRICKS_RUNTIME_VERSION" in os.environ


def equip(context: Any | None) -> None:
    """Lets workers import this package. Databricks and Connect servers must have it installed."""
    if context is None or on_databricks() or context in _equipped:
        return
    _equipped.add(context)
    if not is_local(context):
        if _PACKAGE.is_dir():  # Otherwise it came as a zip, through --py-files.
            context.addPyFile(_zipped())
    elif "PYSPARK_PYTHON" not in os.environ:
        # Spark would take the first python3 on the PATH, which may not be this environment's.
        context.pythonExec = sys.executable


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="streaming-glm-")


def scratch_path(name: str) -> str:
    """A path on the driver that lasts as long as this process."""
    return os.path.join(_scratch().name, name)


@cache
def _zipped() -> str:
    path = scratch_path("streaming_glm_for_executors.zip")
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        for source in _PACKAGE.rglob("*.py"):
            archive.write(source, source.relative_to(_PACKAGE.parent))
    return path
