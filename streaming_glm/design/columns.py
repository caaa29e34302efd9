"""Which column plays which role, and what kind of feature each one is."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from streaming_glm.errors import DataError, SettingsError
from streaming_glm.lazy import lazy

if TYPE_CHECKING:
    import pyarrow as pa

MOST_BITS = 24

# The names under which arrays passed beside a frame join it.
WEIGHT_ARGUMENT = "<sample_weight>"
OFFSET_ARGUMENT = "<offset>"


@dataclass(frozen=True)
class Categorical:
    """Stands for a column name, and has the column's values read as levels."""

    name: str


@dataclass(frozen=True)
class Hashed:
    """Stands for a column name, and spreads the column's values over 2**bits terms."""

    name: str
    bits: int = 20

    def __post_init__(self) -> None:
        if self.bits not in range(1, MOST_BITS + 1):
            raise SettingsError(f"Hashed bits must be from 1 to {MOST_BITS}, not {self.bits!r}.")


FeatureChoice = str | Categorical | Hashed


@dataclass(frozen=True)
class Feature:
    name: str
    kind: str  # "number", "vector", "hashed", "category", or "matrix" for an unnamed array
    width: int | None = 1  # None for a vector until rows show it; 0 for a category

    def number_name(self, index: int) -> str:
        if (self.kind, self.name) == ("number", "intercept"):
            return "`intercept`"  # not the model's own
        patterns = {"number": "{0}", "vector": "{0}[{1}]", "hashed": "{0}#{1}", "matrix": "{0}{1}"}
        return patterns[self.kind].format(self.name, index)


@dataclass(frozen=True)
class Columns:
    features: tuple[Feature, ...]
    label: str | None = None
    weight: str | None = None
    offset: str | None = None
    time: str | None = None
    classes: tuple[Any, ...] | None = None  # if set, the label is read as a position among these
    keeps_spelling: bool = False  # of levels such as "True", while the classes are being found

    @property
    def reading(self) -> str | None:
        """A key for decoded blocks. Within a batch, only the search for classes reads otherwise."""
        return self.label

    @lazy
    def needed(self) -> list[str]:
        roles = (self.label, self.weight, self.offset, self.time)
        names = [feature.name for feature in self.features]
        return list(dict.fromkeys(names + [name for name in roles if name is not None]))

    @lazy
    def numbers(self) -> list[str]:
        return [feature.name for feature in self.features if feature.kind == "number"]

    @lazy
    def numeric(self) -> tuple[Feature, ...]:
        return tuple(feature for feature in self.features if feature.kind != "category")

    @lazy
    def categorical(self) -> tuple[Feature, ...]:
        return tuple(feature for feature in self.features if feature.kind == "category")

    @lazy
    def starts(self) -> list[int]:
        """Where each numeric feature starts among a row's numbers, and last where they end."""
        return [0, *accumulate(feature.width or 0 for feature in self.numeric)]

    @lazy
    def width(self) -> int:
        return self.starts[-1]

    @property
    def is_unnamed(self) -> bool:
        return bool(self.features) and self.features[0].kind == "matrix"

    def number_name(self, position: int) -> str:
        at = bisect_right(self.starts, position) - 1
        return self.numeric[at].number_name(position - self.starts[at])

    def for_scoring(self) -> Columns:
        return replace(self, label=None, weight=None, time=None)

    def require(self, present: Sequence[str]) -> None:
        distinct = set(present)
        if missing := [name for name in self.needed if name not in distinct]:
            raise missing_columns(missing, present)
        if len(distinct) < len(present):
            for name in self.needed:
                if list(present).count(name) > 1:
                    raise DataError(f"Two columns are called {name!r}. Rename or drop one.")


def missing_columns(missing: Iterable[str], present: Sequence[str]) -> DataError:
    shown = [name for name in present if name not in (WEIGHT_ARGUMENT, OFFSET_ARGUMENT)]
    listing = ", ".join(map(repr, shown[:100])) + (", …" if len(shown) > 100 else "")
    return DataError(
        f"There is no column {' or '.join(map(repr, missing))}. The columns are: {listing}. "
        "Name the label and the features after them, or rename the data's columns."
    )


def name_of(choice: FeatureChoice) -> str:
    return choice if isinstance(choice, str) else choice.name


def features_in(schema: pa.Schema, choices: Sequence[FeatureChoice]) -> tuple[Feature, ...]:
    types = dict(zip(schema.names, schema.types, strict=True))
    if missing := [name_of(choice) for choice in choices if name_of(choice) not in types]:
        raise missing_columns(missing, schema.names)
    return tuple(_feature(choice, types[name_of(choice)]) for choice in choices)


def _feature(choice: FeatureChoice, arrow_type: pa.DataType) -> Feature:
    from pyarrow import types

    if isinstance(choice, Hashed):
        return Feature(choice.name, "hashed", 2**choice.bits)
    if isinstance(choice, Categorical) or is_text(arrow_type) or types.is_dictionary(arrow_type):
        return Feature(name_of(choice), "category", 0)
    if is_list(arrow_type) or is_ml_vector(arrow_type):
        return Feature(choice, "vector", None)
    if types.is_primitive(arrow_type) or types.is_decimal(arrow_type) or types.is_null(arrow_type):
        return Feature(choice, "number")
    raise DataError(
        f"Column {choice!r} has the type {arrow_type}, which cannot be a feature. Convert it to a "
        "number, a string or an array, or list the features without it."
    )


def is_text(arrow_type: pa.DataType) -> bool:
    return str(arrow_type) in ("string", "large_string", "string_view")


def is_list(arrow_type: pa.DataType) -> bool:
    return str(arrow_type).startswith(("list<", "large_list<", "fixed_size_list<"))


def is_ml_vector(arrow_type: pa.DataType) -> bool:
    names = [arrow_type.field(index).name for index in range(arrow_type.num_fields)]
    return names == ["type", "size", "indices", "values"]
