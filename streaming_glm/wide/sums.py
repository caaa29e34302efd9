"""Sums for each term of a batch. A share of the rows sends only those of its own terms."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel


class Part(NamedTuple):
    places: Array | None  # None for every term
    sums: Array


@dataclass(frozen=True, eq=False)
class TermSums:
    """With no parts, it is the outline of itself."""

    shape: tuple[int, int]  # the batch's terms, and how many of `Layout.sums` each has
    mass: float  # Σ curvature
    noise: float  # Σ gradient², which is what chance alone makes of the square of a term's slope
    parts: tuple[Part, ...] = ()

    def merge(self, other: TermSums) -> TermSums:
        mass, noise = self.mass + other.mass, self.noise + other.noise
        merged = TermSums(self.shape, mass, noise, self.parts + other.parts)
        # Adding up costs as much as all the terms, so it waits until the parts are as large.
        if sum(len(part.sums) for part in merged.parts) < 2 * self.shape[0]:
            return merged
        return merged.filled(merged.total())

    def scaled(self, factor: float) -> TermSums:
        parts = tuple(Part(places, factor * sums) for places, sums in self.parts)
        return TermSums(self.shape, factor * self.mass, factor**2 * self.noise, parts)

    def total(self) -> Array:
        if len(self.parts) == 1 and self.parts[0].places is None:
            return self.parts[0].sums
        total = np.zeros(self.shape)
        for places, sums in self.parts:
            if places is None:
                total += sums
            else:
                _add(total, places, sums)
        return total

    def outline(self) -> TermSums:
        return replace(self, parts=())

    def empty_buffer(self) -> Array:
        return np.zeros(self.shape).ravel()

    def buffer(self, outline: TermSums) -> Array:
        return self.total().ravel()

    def filled(self, buffer: Array) -> TermSums:
        return replace(self, parts=(Part(None, buffer.reshape(self.shape)),))


@kernel
def _add(total: Array, places: Array, sums: Array) -> None:
    for at in range(len(places)):
        for column in range(sums.shape[1]):
            total[places[at], column] += sums[at, column]
