"""Settles a classifier's classes and their weights, from its settings or its first rows."""

from dataclasses import replace
from itertools import compress
from typing import Any

import pyarrow as pa

from streaming_glm.design.columns import WEIGHT_ARGUMENT, Columns, Feature
from streaming_glm.design.labels import (
    WRITTEN,
    as_written,
    check_classes,
    class_positions,
    from_text,
)
from streaming_glm.engines import Rows
from streaming_glm.errors import DataError, SettingsError
from streaming_glm.families import Binomial, Gaussian, Multinomial
from streaming_glm.reduction.census import Census
from streaming_glm.reduction.task import Task
from streaming_glm.settings import Settings

MOST_CLASSES = 256


def settled(settings: Settings, rows: Rows, is_stream: bool) -> Settings | None:
    """Settings with the classes, their weights and the family. None if no row has a label."""
    asked = settings.classes
    if asked is None or asked.settled:
        return settings
    if asked.weights == "balanced" and is_stream:
        raise SettingsError(
            'class_weight="balanced" needs every row at once. On a stream, give a dict of weights.'
        )
    labels, totals = asked.labels, {}
    if labels is None or asked.weights == "balanced":
        totals = _totals(settings, rows)
        if not totals:
            return None
    if labels is None:
        labels = _inferred(list(totals), is_stream)
    if len(labels) > MOST_CLASSES:
        raise DataError(
            f"The label has {len(labels):,} classes, and the limit is {MOST_CLASSES}. Group them, "
            "or use StreamingGLM if it is an amount."
        )
    check_classes(labels)
    weights = asked.weights
    if weights == "balanced":
        places, _ = class_positions(settings.label, pa.array(list(totals)), labels)
        sums = {
            label: sum(compress(totals.values(), places == at)) for at, label in enumerate(labels)
        }
        share = sum(sums.values()) / max(sum(map(bool, sums.values())), 1)
        weights = {label: share / total for label, total in sums.items() if total}
    elif weights and (unknown := [label for label in weights if label not in labels]):
        raise SettingsError(f"class_weight names {unknown}, but the classes are {list(labels)}.")
    factors = None if weights is None else tuple(float(weights.get(label, 1)) for label in labels)
    family = Binomial() if len(labels) == 2 else Multinomial(len(labels))
    return replace(settings, family=family, classes=replace(asked, settled=labels, factors=factors))


def _totals(settings: Settings, rows: Rows) -> dict[Any, float]:
    """The weight of each label, found by reading the label as a category."""
    rows = rows.labels_as_frame(settings) if rows.schema() is None else rows  # type: ignore[attr-defined]
    schema = rows.schema()
    assert schema is not None
    weight = settings.weight or (WEIGHT_ARGUMENT if WEIGHT_ARGUMENT in schema.names else None)
    columns = Columns((Feature(settings.label, "category", 0),), weight=weight, keeps_spelling=True)
    columns.require(schema.names)
    summary = rows.reduce(Task(columns, Census(Gaussian())))
    if summary.failure:
        raise summary.failure
    if summary.evidence is None:
        return {}
    field, found = schema.field(settings.label), summary.evidence
    kind = getattr(field.type, "value_type", field.type)
    labels = from_text(found.terms.levels[0], kind)
    labels = as_written(labels) if field.metadata == WRITTEN else labels
    totals = dict.fromkeys(labels, 0.0)
    for label, total in zip(labels, found.quadratic.gradient[1:].tolist(), strict=True):
        totals[label] += total
    return totals


def _inferred(labels: list[Any], is_stream: bool) -> tuple[Any, ...]:
    if any(isinstance(label, float) and not label.is_integer() for label in labels):
        raise DataError(
            "Unknown label type: the labels are continuous or infinite, not classes. Use "
            "StreamingGLM, whose binomial family takes proportions."
        )
    if len(labels) > 1:
        return tuple(sorted(labels))
    if is_stream and labels[0] in (0, 1):
        return tuple(map(type(labels[0]), (0, 1)))
    raise DataError(f"The rows hold only one class, {labels[0]!r}. List them all with classes=.")
