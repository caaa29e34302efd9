"""All that the solvers know of some rows. Everything in it is linear in the rows' weights."""

from __future__ import annotations

from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple

from streaming_glm.arrays import Array
from streaming_glm.design.terms import Terms


class Sums(NamedTuple):
    weight: Any = 0.0
    rows: Any = 0.0  # each counted by what forgetting has left of it
    label: Any = 0.0  # Σ w·y
    loss: Any = 0.0  # at the coefficients of the pass
    outside: Any = 0.0  # rows whose η gave no valid mean
    pull: Any = 0.0  # Σ |gradient|
    eta_size: Any = 0.0  # Σ curvature·|η|
    pearson: Any = 0.0
    likelihood: Any = 0.0  # see Family.likelihood_term; NaN if some rows went without
    null_loss: Any = 0.0  # these three are of the intercept-only model
    null_gradient: Any = 0.0
    null_curvature: Any = 0.0

    def merge(self, other: Sums) -> Sums:
        return Sums(*map(add, self, other))

    def with_null_model_of(self, other: Sums) -> Sums:
        return Sums(*self[:-3], *other[-3:])

    def scaled(self, factor: float) -> Sums:
        return self if factor == 1 else Sums(*(factor * value for value in self))


class Spread(NamedTuple):
    """A weighted mean, and the sum of squares about it."""

    weight: float
    mean: Any
    squares: Any

    def merge(self, other: Spread) -> Spread:
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight if weight else 0.0
        between = gap * gap * self.weight * share
        return Spread(weight, self.mean + share * gap, self.squares + other.squares + between)

    def scaled(self, factor: float) -> Spread:
        return Spread(factor * self.weight, self.mean, factor * self.squares)

    def widened(self, terms: Terms, wider: Terms) -> Spread:
        return Spread(self.weight, terms.widen(self.mean, wider), terms.widen(self.squares, wider))


@dataclass(frozen=True, eq=False)
class Evidence:
    sums: Sums
    quadratic: Any  # a Quadratic, or anything that merges and scales as one does
    reach: Array | None = None  # Σ curvature·|term|, which gives each term a scale
    spread: Spread | None = None  # of the user's own terms, for `standardize`

    @property
    def terms(self) -> Terms:
        return self.quadratic.anchor.basis.terms

    def scaled(self, factor: float) -> Evidence:
        if factor == 1:
            return self
        return Evidence(
            self.sums.scaled(factor),
            self.quadratic.scaled(factor),
            None if self.reach is None else factor * self.reach,
            self.spread and self.spread.scaled(factor),
        )

    def merge(self, other: Evidence) -> Evidence:
        quadratic = self.quadratic.merge(other.quadratic)
        reach = spread = None
        if self.reach is not None and other.reach is not None:
            terms = quadratic.anchor.basis.terms
            reach = self.terms.widen(self.reach, terms) + other.terms.widen(other.reach, terms)
        if self.spread and other.spread:
            terms = quadratic.anchor.basis.terms
            mine = self.spread.widened(self.terms, terms)
            spread = mine.merge(other.spread.widened(other.terms, terms))
        return Evidence(self.sums.merge(other.sums), quadratic, reach, spread)


def merged(a: Any, b: Any) -> Any:
    """a.merge(b), where None is the identity."""
    return b if a is None else a if b is None else a.merge(b)
