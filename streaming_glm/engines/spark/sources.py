"""Opens any Spark source for a job, with no hand-written schema."""

from collections.abc import Mapping
from typing import Any

_FILE_FORMATS = {"csv", "json", "parquet", "orc", "avro", "xml"}
_TEXT_FORMATS = {"csv", "json", "xml"}


def open_stream(session: Any, format: str, path: str | None, options: Mapping[str, str]) -> Any:
    if format == "csv":
        # Left to itself, Spark matches columns by position, whatever a later file's header says.
        options = {"header": "true", "enforceSchema": "false", **options}
    # Spark would pass over, in silence, a file that is a week older than the newest.
    ageless = {"maxFileAge": "100000d"} if path else {}
    reader = session.readStream.format(format).options(**{**ageless, **options})
    if format in _FILE_FORMATS:
        static = session.read.format(format).options(**{"inferSchema": "true", **options})
        schema = static.load(path).schema
        reader = reader.schema(_widened(schema) if format in _TEXT_FORMATS else schema)
    return reader.load(path)


def _widened(schema: Any) -> Any:
    """Whole numbers so far are no promise, and Spark would read a later 1.5 as null."""
    from pyspark.sql.types import DoubleType, IntegralType, StructField, StructType

    return StructType(
        [
            StructField(f.name, DoubleType()) if isinstance(f.dataType, IntegralType) else f
            for f in schema
        ]
    )
