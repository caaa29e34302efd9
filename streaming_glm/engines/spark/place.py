"""Turns a user's path into one that Spark and Python both read as the same place."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from streaming_glm.engines.spark.cluster import is_local, on_databricks
from streaming_glm.errors import CheckpointError


@dataclass(frozen=True)
class Place:
    for_python: str
    for_spark: str

    @property
    def is_on_disk(self) -> bool:
        return self.for_spark.startswith("file:")


def place_of(location: str | os.PathLike[str], context: Any | None = None) -> Place:
    given = os.fspath(location)
    uri = urlsplit(given)
    if not given:
        raise CheckpointError("The path is empty. Give a folder.")
    if uri.scheme == "file":
        return _on_disk(unquote(uri.path))
    if uri.scheme == "dbfs":
        path = given.removeprefix("dbfs:")
        mounted = path if path.startswith("/Volumes/") else f"/dbfs/{path.lstrip('/')}"
        return Place(mounted, given)
    if "://" in given:
        # Hadoop takes credentials and endpoints from its configuration, and not from the URI.
        is_s3 = uri.scheme in ("s3", "s3a")
        scheme = "s3a" if is_s3 and not on_databricks() else uri.scheme
        host = uri.netloc.rpartition("@")[2] if is_s3 else uri.netloc
        for_python = f"s3://{given.partition('://')[2]}" if is_s3 else given
        return Place(for_python, f"{scheme}://{host}{uri.path.rstrip('/')}")
    if on_databricks() and given.startswith(("/Volumes/", "/dbfs/")):
        return Place(given, f"dbfs:{given.removeprefix('/dbfs').rstrip('/')}")
    if on_databricks() or (context is not None and _has_another_default(context)):
        raise CheckpointError(
            f"Spark and Python would read {given} as two different places on this cluster. Give a "
            "/Volumes path or a URI such as s3://…, or file:///… for the driver's own disk."
        )
    return _on_disk(given)


def _on_disk(path: str) -> Place:
    absolute = os.path.abspath(os.path.expanduser(path))
    return Place(absolute, f"file://{absolute}")  # Hadoop takes the text as it is, not escaped.


def _has_another_default(context: Any) -> bool:
    if is_local(context):
        return False
    return not context._jsc.hadoopConfiguration().get("fs.defaultFS", "file:").startswith("file:")
