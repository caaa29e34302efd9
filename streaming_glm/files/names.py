"""Matches the column names that a model asks for to those that a file has."""

import unicodedata
from collections.abc import Sequence

from streaming_glm.errors import DataError


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def loose(name: str) -> str:
    return tidy(name).casefold()


def locate(names: Sequence[str], columns: Sequence[str], where: str) -> list[int]:
    """Each name's position. Case and padding count only where they tell two columns apart."""
    exact: dict[str, list[int]] = {}
    similar: dict[str, list[int]] = {}
    for position, column in enumerate(columns):
        exact.setdefault(column, []).append(position)
        similar.setdefault(loose(column), []).append(position)
    # A model with both `x` and `X` must not be given one column for the two.
    taken = {exact[name][0] for name in names if name in exact}
    positions = []
    for name in names:
        matches = exact.get(name) or [p for p in similar.get(loose(name), []) if p not in taken]
        if not matches:
            listed = ", ".join(repr(column[:40]) for column in columns[:40])
            more = f" and {len(columns) - 40:,} more" if len(columns) > 40 else ""
            raise DataError(f"{where} has no column {name!r}. Its columns are {listed}{more}.")
        if len(matches) > 1:
            raise DataError(f"{where} has {len(matches)} columns named {name!r}. Rename one.")
        positions.append(matches[0])
        taken.add(matches[0])
    return positions
