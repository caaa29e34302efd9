"""A smooth convex quadratic that can be minimised over any subset of its coordinates.

Both forms scale their columns to unit length, so that rank does not depend on units.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import lapack, qr

from streaming_glm.arrays import Array

# A column is redundant if, with the earlier ones, it gives a unit combination whose size (in the
# system's own form) is below TOLERANCE. DAMPING is just enough to factor such columns.
TOLERANCE = 1e-12
DAMPING = 1e-13


class System(ABC):
    scale: Array
    largest_inverse: float

    def __init__(self) -> None:
        self._last: tuple[bytes, Array | None] = (b"-", None)

    @abstractmethod
    def gradient(self, point: Array) -> Array: ...

    @abstractmethod
    def curvature_along(self, step: Array) -> float: ...

    @abstractmethod
    def _triangle(self, free: Array, damping: float) -> Array | None:
        """An upper triangle R, where RᵀR is the scaled curvature of the free coordinates."""

    @abstractmethod
    def _minimum(self, free: Array, inverse: Array, tilt: Array | None) -> Array:
        """The point of the minimum, given R⁻¹."""

    def minimum(self, free: Array, tilt: Array | None = None) -> Array | None:
        """Minimises this plus tilt·β[free], the rest being zero. None if that is not unique."""
        if not len(free):
            return np.zeros(len(self.scale))
        inverse = self._inverse(free)
        return None if inverse is None else self._minimum(free, inverse, tilt)

    def inverse_root(self, free: Array) -> Array:
        """C, where CCᵀ is the inverse curvature of the independent coordinates `free`."""
        root = np.zeros((len(self.scale), len(free)))
        if len(free):
            root[free] = self._inverse(free) / self.scale[free, None]
        return root

    def damped_step(self, free: Array, slope: Array) -> Array:
        """A Newton step that is merely very long in directions without curvature."""
        inverse, step = self._damped_inverse(free), np.zeros(len(self.scale))
        step[free] = -self._divide(free, inverse, slope)
        return step

    def independent(self, free: Array) -> Array:
        """Those of `free` that the ones before them do not determine."""
        while len(free) and self._inverse(free) is None:
            sizes = self._sizes(self._damped_inverse(free))
            free = free[sizes < min(self.largest_inverse, sizes.max())]
        return free

    def _divide(self, free: Array, inverse: Array, slope: Array) -> Array:
        scale = self.scale[free]
        return inverse.dot((slope / scale).dot(inverse)) / scale

    def _inverse(self, free: Array) -> Array | None:
        if self._last[0] != free.tobytes():
            inverse = self._inverted(self._triangle(free, 0.0))
            is_sound = inverse is not None and self._is_sound(inverse)
            self._last = (free.tobytes(), inverse if is_sound else None)
        return self._last[1]

    def _is_sound(self, inverse: Array) -> bool:
        cells = inverse.ravel(order="K")  # the sum of all sizes is quicker, and usually enough
        limit = self.largest_inverse
        return bool(cells.dot(cells) < limit or self._sizes(inverse).max() < limit)

    def _damped_inverse(self, free: Array) -> Array:
        for damping in DAMPING * 4.0 ** np.arange(24):
            if (inverse := self._inverted(self._triangle(free, damping))) is not None:
                return inverse
        raise FloatingPointError("The curvature is not finite.")

    @staticmethod
    def _inverted(triangle: Array | None) -> Array | None:
        if triangle is None:
            return None
        inverse, failed = lapack.dtrtri(triangle, overwrite_c=True)
        return None if failed else inverse

    @staticmethod
    def _sizes(inverse: Array) -> Array:
        return np.einsum("ij,ij->j", inverse, inverse)


class NormalEquations(System):
    """slope·δ + δ·curvature·δ / 2, where δ = β − anchor."""

    largest_inverse = 1 / TOLERANCE

    def __init__(self, anchor: Array, slope: Array, curvature: Array) -> None:
        super().__init__()
        self.anchor, self.slope, self.curvature = anchor, slope, curvature
        diagonal = curvature.diagonal()
        self.scale = np.sqrt(np.where(diagonal > 0.0, diagonal, 1.0))

    def gradient(self, point: Array) -> Array:
        return self.slope + self.curvature.dot(point - self.anchor)

    def curvature_along(self, step: Array) -> float:
        return float(step @ self.curvature @ step)

    def root(self, free: Array) -> tuple[Array, Array]:
        """A and c such that this is ‖Aβ − c‖² / 2 plus a constant, given independent `free`."""
        whiten = self.inverse_root(free).T
        matrix = whiten @ self.curvature
        matrix[:, free] = np.triu(matrix[:, free])
        return matrix, matrix @ self.anchor - whiten @ self.slope

    def _triangle(self, free: Array, damping: float) -> Array | None:
        scale = self.scale[free]
        is_whole = free.tobytes() == np.arange(len(self.scale)).tobytes()
        part = self.curvature if is_whole else self.curvature.take(free, 0).take(free, 1)
        scaled = part / (scale[:, None] * scale)
        if damping:
            scaled.flat[:: len(free) + 1] += damping
        triangle, failed = lapack.dpotrf(scaled.T, overwrite_a=True)
        return None if failed else triangle

    def _minimum(self, free: Array, inverse: Array, tilt: Array | None) -> Array:
        point = np.zeros(len(self.scale))
        point[free] = own = self.anchor[free]
        for _ in ("solve", "refine"):
            slope = self.gradient(point)[free]
            own -= self._divide(free, inverse, slope if tilt is None else slope + tilt)
            point[free] = own
        return point


class LeastSquares(System):
    """‖matrix·β − target‖² / 2: for columns whose normal equations would keep no digits."""

    largest_inverse = 1 / TOLERANCE**2

    def __init__(self, matrix: Array, target: Array) -> None:
        super().__init__()
        self.matrix, self.target = matrix, target
        lengths = np.linalg.norm(matrix, axis=0)
        self.scale = np.where(lengths > 0, lengths, 1.0)

    def gradient(self, point: Array) -> Array:
        return (self.matrix @ point - self.target) @ self.matrix

    def curvature_along(self, step: Array) -> float:
        return float(np.sum((self.matrix @ step) ** 2))

    def _triangle(self, free: Array, damping: float) -> Array | None:
        columns = np.column_stack([self.matrix[:, free] / self.scale[free], self.target])
        if damping:
            columns = np.vstack([columns, damping * np.eye(len(free), len(free) + 1)])
        if len(columns) < len(free):
            return None
        triangle = qr(columns, mode="r", overwrite_a=True, check_finite=False)[0][: len(free)]
        if not damping:
            self._rotated_target = triangle[:, -1]
        return triangle[:, :-1]

    def _minimum(self, free: Array, inverse: Array, tilt: Array | None) -> Array:
        scale = self.scale[free]
        pull = 0.0 if tilt is None else (tilt / scale) @ inverse
        point = np.zeros(len(self.scale))
        point[free] = inverse @ (self._rotated_target - pull) / scale
        return point
