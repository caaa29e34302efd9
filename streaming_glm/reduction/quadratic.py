"""A loss as a quadratic in the coefficients: exact for least squares, else a local expansion."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.basis import Basis, Predictor
from streaming_glm.errors import DataError

MOST_TERMS = 4096
# A part with less of the mass moves alone, which halves the work. `centred` mends the drift.
STAYING_SHARE = 0.1


class TooManyTerms(DataError):
    """Full curvature would take too much memory."""


def require_room(terms: int, classes: int = 1) -> None:
    """`terms` counts the intercept."""
    if (terms - 1) * classes > MOST_TERMS:
        raise TooManyTerms(f"The model would have {(terms - 1) * classes:,} terms.")


@dataclass(frozen=True, eq=False)
class Quadratic:
    """value + gradient·δ + δ·curvature·δ / 2, where δ is the step from `anchor`."""

    anchor: Predictor
    mass: float  # the curvature along the intercept: its say in where a merge is centred
    value: float
    gradient: Array
    curvature: Array | None  # None where a pass measured the gradient alone

    @property
    def basis(self) -> Basis:
        return self.anchor.basis

    def scaled(self, factor: float) -> Quadratic:
        curvature = None if self.curvature is None else factor * self.curvature
        mass, value, gradient = factor * self.mass, factor * self.value, factor * self.gradient
        return Quadratic(self.anchor, mass, value, gradient, curvature)

    def on(self, basis: Basis) -> Quadratic:
        """The same function over the terms of another basis."""
        if basis is self.basis:
            return self
        curvature = self.curvature
        is_same = basis.origin.tobytes() == self.basis.origin.tobytes()
        is_same = is_same and basis.terms == self.basis.terms
        if curvature is not None and not is_same:
            # Its rows, then its columns, which by symmetry may stay as the rows.
            curvature = self._carry_rows(self._carry_rows(curvature, basis).T, basis)
        gradient = self.basis.carry_sums(self.gradient, basis)
        return Quadratic(self.anchor.on(basis), self.mass, self.value, gradient, curvature)

    def _carry_rows(self, matrix: Array, basis: Basis) -> Array:
        by_term = np.ascontiguousarray(matrix).reshape(self.basis.terms.size, -1)
        return self.basis.carry_sums(by_term, basis).reshape(-1, matrix.shape[1])

    def at(self, anchor: Predictor) -> Quadratic:
        """The same function about another anchor."""
        if anchor is self.anchor:
            return self
        moved = self.on(anchor.basis)
        if moved.curvature is None:
            return replace(moved, anchor=anchor)
        step = anchor.values - moved.anchor.values
        change = moved.curvature.dot(step.ravel()).reshape(step.shape)
        value = moved.value + float(np.vdot(step, moved.gradient + 0.5 * change))
        return Quadratic(anchor, self.mass, value, moved.gradient + change, moved.curvature)

    def centred(self, roughly: bool = False) -> Quadratic:
        """The same function with its origin at the curvature-weighted mean of the rows."""
        if self.curvature is None or not self.curvature[0, 0] > 0:
            return self
        terms, classes = self.basis.terms, prod(self.gradient.shape[1:])
        totals, squares = self.curvature[0], self.curvature.diagonal()
        if classes > 1:  # all classes count alike, so that their order does not matter
            totals = np.einsum("ctc->t", self.curvature[:classes].reshape(classes, -1, classes))
            squares = squares.reshape(-1, classes).sum(axis=1)
        sums, squares = totals[1 : 1 + terms.numbers], squares[1 : 1 + terms.numbers]
        drift = sums / totals[0]
        if roughly and terms.degree == 1 and not np.count_nonzero(drift * sums > 0.01 * squares):
            return self
        return self.on(Basis(terms, self.basis.origin + drift))

    def levelled(self) -> Quadratic:
        """The same function, with the anchor's intercept near its best value."""
        step = -float(self.gradient[0]) / self.mass if self.mass > 0 else 0.0
        if step * step * self.mass <= 0.01 * self.value:
            return self
        values = self.anchor.values.copy()
        values[0] += step
        return self.at(Predictor(self.basis, values))

    def merge(self, other: Quadratic) -> Quadratic:
        anchor = meeting_point(self, other)
        if self.curvature is not None:
            require_room(*anchor.values.shape)
        a, b = self.at(anchor), other.at(anchor)
        curvature = None if a.curvature is None else a.curvature + b.curvature
        return Quadratic(
            anchor, a.mass + b.mass, a.value + b.value, a.gradient + b.gradient, curvature
        )

    def outline(self) -> Outline:
        return Outline(self.anchor, self.mass, self.curvature is not None)

    def buffer(self, outline: Outline) -> Array:
        moved = self.at(outline.anchor)
        parts: list[Any] = [moved.value, moved.gradient] + (
            [] if moved.curvature is None else [moved.curvature]
        )
        return np.concatenate(parts, axis=None)


@dataclass(frozen=True, eq=False)
class Outline:
    """A quadratic without its sums. Once all parties share one, their buffers simply add."""

    anchor: Predictor
    mass: float
    has_curvature: bool

    def scaled(self, factor: float) -> Outline:
        return replace(self, mass=factor * self.mass)

    def merge(self, other: Outline) -> Outline:
        anchor = meeting_point(self, other)
        if self.has_curvature:
            require_room(*anchor.values.shape)
        return Outline(anchor, self.mass + other.mass, self.has_curvature)

    def empty_buffer(self) -> Array:
        size = self.anchor.values.size
        return np.zeros(1 + size + self.has_curvature * size**2)

    def filled(self, buffer: Array) -> Quadratic:
        size = self.anchor.values.size
        gradient = buffer[1 : 1 + size].reshape(self.anchor.values.shape)
        curvature = buffer[1 + size :].reshape(size, size) if self.has_curvature else None
        return Quadratic(self.anchor, self.mass, float(buffer[0]), gradient, curvature)


def meeting_point(a: Quadratic | Outline, b: Quadratic | Outline) -> Predictor:
    """Near the heavier of the two, so that moving there costs neither any digits."""
    if a.anchor is b.anchor:
        return a.anchor
    if a.mass < b.mass:
        a, b = b, a
    share = b.mass / (a.mass + b.mass) if a.mass else 0.0
    if share < STAYING_SHARE and a.anchor.basis.terms.degree == 1:
        return a.anchor.on(a.anchor.basis.including(b.anchor.basis.terms))
    basis = a.anchor.basis.towards(b.anchor.basis, share)
    return a.anchor.towards(b.anchor.on(basis), share)
