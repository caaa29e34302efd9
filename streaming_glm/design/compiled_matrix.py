"""The design matrix for work that repays loading Numba: its two hot products are compiled."""

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design import loops, polynomial
from streaming_glm.design.basis import Predictor
from streaming_glm.design.combinations import Combinations
from streaming_glm.design.matrix import DesignMatrix, Moments, level_positions
from streaming_glm.design.stacked import Stacked


class CompiledMatrix(DesignMatrix):
    """For dense numbers, with or without categories."""

    def _prepare(self) -> None:
        terms, numbers, self.origin = self.basis.terms, self.block.numbers, self.basis.origin
        if terms.degree > 1:
            numbers = polynomial.expand(self.block.matrix() - self.origin, terms.degree)
            self.origin = np.zeros(numbers.shape[1])
        if isinstance(numbers, np.ndarray):
            is_by_column = numbers.size and numbers.strides[0] < numbers.strides[1]
            numbers = Stacked(list(numbers.T)) if is_by_column else np.require(numbers, float, "C")
        self.numbers = numbers
        self.levels = level_positions(self.block, terms)
        self.of_rows = Combinations.of(self.block).of_rows

    def _cells(self) -> tuple[Array, Array]:
        """The numbers by row, or else the address of each column."""
        if isinstance(self.numbers, Stacked):
            return _NO_ROWS, self.numbers.addresses
        return _read_only(self.numbers), _NO_COLUMNS

    def _product(self, predictor: Predictor) -> Array:
        values = predictor.values
        if values.ndim > 1:
            return super()._product(predictor)
        eta = loops.product(*self._cells(), self.origin, values, self.rows)
        if len(self.levels):
            effects = eta if self.of_rows is None else np.zeros(self.levels.shape[1])
            loops.add_effects(effects, self.levels, np.append(0, values[1:]))
            if self.of_rows is not None:
                loops.add_effects(eta, self.of_rows[None], effects)
        return eta

    def moments(self, weight: Array | None, slope: Array, origin: Array | None = None) -> Moments:
        size, dense = self.basis.terms.size, 1 + len(self.origin)
        gram, (sums, reach) = np.zeros((size, size)), np.zeros((2, size))
        if weight is None:
            weight = np.ones(self.rows if len(self.levels) else 0)  # none stands for ones
        weight = np.require(weight, float, ["C", "W"])
        by_key = by_level = np.zeros((size if len(self.levels) else 0, dense + 1))
        keys = self.levels
        if self.of_rows is not None:
            keys, by_key = self.of_rows[None], np.zeros((self.levels.shape[1], dense + 1))
        arguments = (*self._cells(), self.origin, weight, slope, keys)
        loops.accumulate(*arguments, loops.new_panel(dense), gram, sums, reach, by_key)
        if self.of_rows is not None:
            loops.spread(self.levels, by_key, by_level)
            weight = by_key[:, 0].copy()
        if len(self.levels):
            loops.add_levels(self.levels, weight, by_level, gram, sums, reach)
        return Moments(gram, sums, None if origin is None else reach)


def _read_only(cells: Array) -> Array:
    """One set of flags, so that each loop is compiled once."""
    view = cells.view()
    view.flags.writeable = False
    return view


_NO_ROWS, _NO_COLUMNS = _read_only(np.empty((0, 0))), np.empty(0, np.int64)
