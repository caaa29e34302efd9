"""The coefficients that minimise a quadratic plus a penalty."""

from __future__ import annotations

import numpy as np

from streaming_glm import blas
from streaming_glm.arrays import Array
from streaming_glm.design import polynomial
from streaming_glm.design.basis import Basis, Coefficients, Predictor
from streaming_glm.lazy import lazy
from streaming_glm.reduction.quadratic import Quadratic
from streaming_glm.solvers import lasso
from streaming_glm.solvers.penalty import Penalty, for_each_class
from streaming_glm.solvers.systems import LeastSquares, NormalEquations, System

# A column that varies by less than this share of its size varies only by rounding.
ROUNDING = 1e-15
SIZES_FOR_ONE_THREAD = range(64, 1500)  # below, BLAS keeps to one by itself


class Problem:
    """Which terms a quadratic determines, and their best values."""

    def __init__(
        self, quadratic: Quadratic, penalty: Penalty, fit_intercept: bool, all_levels: bool = False
    ) -> None:
        self.all_levels = all_levels or not penalty.is_none
        assert quadratic.curvature is not None
        self.quadratic, self.penalty, self.fit_intercept = quadratic, penalty, fit_intercept
        self.basis, self.terms = quadratic.basis, quadratic.basis.terms
        self.curvature, self.shape = quadratic.curvature, quadratic.gradient.shape
        self.classes = quadratic.gradient.size // self.terms.size
        # Shifting changes the intercept and mixes the powers. Unless a constraint or a penalty
        # refers to those, the shifted terms can be solved for directly.
        self.is_shifted = fit_intercept and (self.terms.degree == 1 or penalty.is_none)

    def solve(self, start: Coefficients | None = None) -> Coefficients:
        if len(self.curvature) not in SIZES_FOR_ONE_THREAD:
            return self._solve(start)
        with blas.on_one_thread():
            return self._solve(start)

    def _solve(self, start: Coefficients | None) -> Coefficients:
        if self.penalty.l1 is None:
            point = self.system.minimum(self.determined)
            assert point is not None
        else:
            guess = np.zeros(self.shape)
            if start is not None:
                guess[:] = start.shifted.basis.terms.widen(start.values, self.terms)
                guess[0] = start.shifted.on(self.basis).values[0]
            point = lasso.minimise(self.system, self.allowed, self.penalty.l1, guess.ravel())
        shifted = point if self.is_shifted else self._shifted_from_solved @ point
        predictor = Predictor(self.basis, self._balanced(shifted.reshape(self.shape)))
        return Coefficients(predictor, self.to_user_terms(point))

    def freedom(self, solved: Coefficients) -> float:
        """The effective number of coefficients."""
        free, root = self.allowed, self.penalty.root
        if self.penalty.l1 is not None:
            free = free[solved.values.ravel()[free] != 0]
        free = self.system.independent(free)
        if root is None:
            return len(free)
        inverse = self.system.inverse_root(free)
        held = root[:, None] * inverse if root.ndim == 1 else root @ inverse
        return len(free) - float(np.vdot(held, held))

    @lazy
    def determined(self) -> Array:
        """The coefficients that are not redundant."""
        return self.system.independent(self.allowed)

    @lazy
    def allowed(self) -> Array:
        if self.is_shifted and (self.penalty.root is None or self.penalty.root.ndim == 1):
            is_allowed = self._varies()
        else:
            is_allowed = np.ones(self.terms.size, dtype=bool)
        if self.terms.levels and not self.all_levels:
            is_allowed[self.terms.references(self.fit_intercept)] = False
        is_allowed[0] = self.fit_intercept
        return (is_allowed.repeat(self.classes) if self.classes > 1 else is_allowed).nonzero()[0]

    @lazy
    def system(self) -> System:
        anchor, slope = self.quadratic.anchor.values.ravel(), self.quadratic.gradient.ravel()
        root = self.penalty.root
        if self.is_shifted:
            curvature = self.curvature
            if root is not None:
                curvature = curvature + (np.diag(root**2) if root.ndim == 1 else root.T @ root)
                slope = slope + self.penalty.ridge_gradient(anchor)
            return NormalEquations(anchor, slope, curvature)
        shifted = NormalEquations(anchor, slope, self.curvature)
        varying = self._varies().repeat(self.classes).nonzero()[0]
        matrix, target = shifted.root(shifted.independent(varying))
        matrix = matrix @ self._shifted_from_solved
        if root is not None:
            matrix = np.vstack([matrix, np.diag(root) if root.ndim == 1 else root])
        return LeastSquares(matrix, np.append(target, np.zeros(len(matrix) - len(target))))

    def to_user_terms(self, solved: Array) -> Array:
        """From the system's coordinates, along the first axis."""
        is_plain = solved.shape == self.shape
        values = solved if is_plain else solved.reshape(self.terms.size, -1)
        if self.fit_intercept:
            shifted = solved if self.is_shifted else self._shifted_from_solved @ solved
            user = Basis.unshifted(self.terms)
            carried = self.basis.carry_coefficients(shifted.reshape(values.shape), user)
            values = carried if self.is_shifted else np.concatenate([carried[:1], values[1:]])
        return self._balanced(values.reshape(self.shape + solved.shape[1:]))

    def _balanced(self, values: Array) -> Array:
        """Adding one number to every class changes nothing, so free coefficients sum to zero."""
        if self.classes == 1:
            return values
        balanced = values - values.mean(axis=1, keepdims=True)
        return balanced if self.penalty.is_none else np.concatenate([balanced[:1], values[1:]])

    @lazy
    def _shifted_from_solved(self) -> Array:
        matrix = Basis.unshifted(self.terms).carry_coefficients(np.eye(self.terms.size), self.basis)
        if self.fit_intercept:
            matrix[0, 1:] = 0  # a free intercept can stay shifted, which keeps more digits
        return for_each_class(matrix, self.classes)

    def _varies(self) -> Array:
        squares, origin = self.curvature.diagonal(), self.basis.origin
        if self.classes > 1:
            squares = squares.reshape(self.shape).sum(axis=1)
        varies = squares > 1e-250
        is_steady = squares[1 : 1 + len(origin)] <= squares[0] * ROUNDING**2 * np.square(origin)
        if np.count_nonzero(is_steady):
            is_live = polynomial.expand(1.0 - is_steady[None], self.terms.degree)[0] > 0
            varies[1 : self.terms.starts[0]] &= is_live
        return varies
