"""Terms measured from an origin, and the exact change from one origin to another.

Products of raw columns lose their digits when a mean is large beside its spread. So every sum
is taken over terms of (x − origin), and sums over different origins are translated, never
subtracted. The user's own terms are those whose origin is zero.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design import polynomial
from streaming_glm.design.terms import Terms


@dataclass(frozen=True, eq=False)
class Basis:
    terms: Terms
    origin: Array

    @classmethod
    def unshifted(cls, terms: Terms) -> Basis:
        return cls(terms, np.zeros(terms.numbers))

    def including(self, terms: Terms) -> Basis:
        union = self.terms.union(terms)
        return self if union is self.terms else Basis(union, self.origin)

    def towards(self, other: Basis, share: float) -> Basis:
        """The basis with the terms of both, `share` of the way to the other's origin."""
        if other.origin is self.origin:
            return self.including(other.terms)
        origin = self.origin + share * (other.origin - self.origin)
        return Basis(self.terms.union(other.terms), origin)

    def carry_sums(self, sums: Array, target: Basis) -> Array:
        """Σ term·something, with a row for each term, as sums over the target's terms."""
        sums = self.terms.widen(sums, target.terms)
        if target.origin is self.origin:
            return sums
        shift, end = self.origin - target.origin, self.terms.starts[0]
        carried = sums.copy()
        if self.terms.degree == 1:
            carried[1:end] += shift * sums[0] if sums.ndim == 1 else shift[:, None] * sums[0]
        else:
            matrix = polynomial.translation(shift, self.terms.degree)
            carried[:end] = (matrix @ sums[:end].reshape(end, -1)).reshape(sums[:end].shape)
        return carried

    def carry_coefficients(self, values: Array, target: Basis) -> Array:
        """The coefficients of the target's terms that give the same linear predictor."""
        values = self.terms.widen(values, target.terms)
        if target.origin is self.origin:
            return values
        shift, end = target.origin - self.origin, self.terms.starts[0]
        carried = values.copy()
        if self.terms.degree == 1:
            carried[0] += shift.dot(values[1:end])
        else:
            carried[:end] = polynomial.translation(shift, self.terms.degree).T @ values[:end]
        return carried


@dataclass(frozen=True, eq=False)
class Predictor:
    """A linear predictor: a coefficient for each term of a basis (and each class, if many)."""

    basis: Basis
    values: Array

    def on(self, basis: Basis) -> Predictor:
        if basis is self.basis:
            return self
        return Predictor(basis, self.basis.carry_coefficients(self.values, basis))

    def towards(self, other: Predictor, share: float) -> Predictor:
        """`share` of the way to `other`, on its basis."""
        values = self.on(other.basis).values
        return Predictor(other.basis, values + share * (other.values - values))


@dataclass(frozen=True, eq=False)
class Coefficients:
    """One model in two forms, since each would lose something if derived from the other."""

    shifted: Predictor  # accurate predictions far from zero
    values: Array  # of the user's own terms, with exact zeros

    def including(self, terms: Terms) -> Coefficients:
        basis = self.shifted.basis
        wider = basis.including(terms)
        return Coefficients(self.shifted.on(wider), basis.terms.widen(self.values, wider.terms))

    def towards(self, other: Coefficients, share: float) -> Coefficients:
        values = self.shifted.basis.terms.widen(self.values, other.shifted.basis.terms)
        shifted = self.shifted.towards(other.shifted, share)
        return Coefficients(shifted, values + share * (other.values - values))
