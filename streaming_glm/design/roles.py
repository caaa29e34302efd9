"""Matches a model's settings, and the features it already has, to the columns of one batch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from streaming_glm.design.columns import (
    OFFSET_ARGUMENT,
    WEIGHT_ARGUMENT,
    Columns,
    Feature,
    features_in,
    name_of,
)
from streaming_glm.errors import DataError
from streaming_glm.settings import Settings

if TYPE_CHECKING:
    import pyarrow as pa


def columns_for(settings: Settings, known: Columns | None, schema: pa.Schema | None) -> Columns:
    """`schema` is None for an unnamed array, whose columns are matched by position."""
    classes = settings.classes.settled if settings.classes else None
    if schema is None:
        features = known.features if known else _of_array(settings)
        return _reused(
            known, Columns(features, "y", "sample_weight", "offset", settings.time, classes)
        )
    names = schema.names
    weight = settings.weight or (WEIGHT_ARGUMENT if WEIGHT_ARGUMENT in names else None)
    offset = settings.offset or (OFFSET_ARGUMENT if OFFSET_ARGUMENT in names else None)
    roles = (settings.label, weight, offset, settings.time)
    if known and not known.is_unnamed:
        return _reused(known, Columns(known.features, *roles, classes))
    choices = settings.features
    if choices is None:
        choices = tuple(name for name in names if name not in roles)
    features = features_in(schema, choices)
    return Columns(_by_position(features, known.width) if known else features, *roles, classes)


def _reused(known: Columns | None, columns: Columns) -> Columns:
    """The known object, if it is equal, since it has already worked out its properties."""
    return known if known is not None and known == columns else columns


def _of_array(settings: Settings) -> tuple[Feature, ...]:
    if settings.features is None:
        return (Feature("x", "matrix", None),)
    kinds = ("number" if isinstance(choice, str) else "category" for choice in settings.features)
    return tuple(map(Feature, map(name_of, settings.features), kinds))


def _by_position(features: tuple[Feature, ...], width: int) -> tuple[Feature, ...]:
    """A frame's features, as the columns of the arrays that a model has learned."""
    kinds = [feature.kind for feature in features]
    if kinds == ["vector"]:
        return (Feature(features[0].name, "vector", width),)
    if kinds != ["number"] * width:
        raise DataError(
            f"The model learned from arrays of {width} columns, but this frame's features are "
            f"{', '.join(feature.name for feature in features[:50])}. Name {width} numeric "
            "columns, or one array column, with features=."
        )
    return features
