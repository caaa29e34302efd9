"""Which columns a model needs from some files, and as what types."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from streaming_glm.design import labels
from streaming_glm.design.columns import name_of
from streaming_glm.errors import DataError
from streaming_glm.files import cells, libsvm, reading
from streaming_glm.files.listing import File
from streaming_glm.state import State

NA_KEY = "na"


def as_learned(state: State, found: Sequence[File]) -> list[File]:
    """With the model's own markers of a missing value, unless others are given."""
    known = state.provenance.get(NA_KEY)
    return [
        replace(file, options=replace(file.options, na=known)) if file.options.na is None else file
        for file in found
    ]


def to_remember(before: State, found: Sequence[File], schema: pa.Schema) -> dict[str, Any]:
    """What later files must be read with, though they do not show it."""
    if (na := found[0].options.na) is None:
        return libsvm.provenance_of(schema)
    earlier = before.provenance.get(NA_KEY, cells.MISSING if before.trained else ())
    return libsvm.provenance_of(schema) | {NA_KEY: sorted({*earlier, *na})}


def schema_for(state: State, found: Sequence[File], scoring: bool = False) -> pa.Schema | None:
    """The columns to read for this model. None if no file has rows to show them."""
    schema, settings = _columns_for(state, found, scoring), state.settings
    if schema is None or scoring or found[0].format == "parquet":
        return schema
    at = schema.get_field_index(settings.label)
    if settings.classes is not None:
        return schema.set(at, schema[at].with_metadata(labels.WRITTEN))
    is_signed = found[0].format == "libsvm" and settings.family.models_probability
    return schema.set(at, schema[at].with_metadata(libsvm.SIGNED)) if is_signed else schema


def _columns_for(state: State, found: Sequence[File], scoring: bool) -> pa.Schema | None:
    settings, columns = state.settings, state.columns
    roles = [settings.offset]
    if not scoring:
        roles += [settings.label, settings.weight, settings.time]
    role_names = list(dict.fromkeys(role for role in roles if role is not None))
    first_index = state.provenance.get(libsvm.PROVENANCE_KEY)

    if columns is None or columns.is_unnamed:
        choices = settings.features or ()
        names = list(dict.fromkeys([*map(name_of, choices), *role_names]))
        declared = [choice.name for choice in choices if not isinstance(choice, str)]
        if settings.classes is not None and not scoring and found[0].format != "parquet":
            declared.append(settings.label)
        schema = reading.schema(found, names, settings.features is None, declared)
        if schema is None or columns is None or found[0].format != "libsvm":
            return schema
        kinds, widths = {"features": libsvm.VECTOR}, {"features": columns.width}
    else:
        # A model that has learned a column knows its kind better than any one file does.
        types = {"number": cells.NUMBER, "vector": libsvm.VECTOR}
        kinds = {f.name: types.get(f.kind, cells.CATEGORY) for f in columns.features}
        widths = {f.name: f.width or 0 for f in columns.features}
    kinds = dict.fromkeys(role_names, cells.NUMBER) | kinds
    if columns.classes is not None and not scoring:
        kinds[settings.label] = cells.CATEGORY
    return pa.schema(
        libsvm.survey(name, found, widths[name], first_index)
        if kind == libsvm.VECTOR
        else pa.field(name, kind)
        for name, kind in kinds.items()
    )


def required(schema: pa.Schema | None, found: Sequence[File]) -> pa.Schema:
    if schema is None:
        where = found[0].location if len(found) == 1 else f"any of the {len(found)} files"
        raise DataError(f"There are no rows in {where}.")
    return schema
