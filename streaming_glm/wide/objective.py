"""What one update minimises over a batch's terms: the past, the batch's loss and the penalty.

A step has an entry for each term. The first moves the level, η at the mean row, and the others
leave the level alone.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel
from streaming_glm.wide.compiled import dot, weighted_squares
from streaming_glm.wide.past import Past
from streaming_glm.wide.shape import Shape


class Step(NamedTuple):
    goal: Array
    fall: float  # of the objective, to first order
    reach: float  # the largest change in η that one term brings to a typical row of its own

    def best_share(self, rise: float) -> float:
        """Of this step, by the parabola through both its ends, given the objective's rise."""
        bend = 2 * (rise + self.fall)
        return self.fall / bend if bend > 0 else np.inf if bend <= 0 else 0.0


@dataclass(frozen=True, eq=False)
class Objective:
    past: Past
    shape: Shape
    ridge: Array
    l1: Array | None

    def value(self, values: Array, loss: float) -> float:
        value = loss + self.past.rise(values) + 0.5 * weighted_squares(self.ridge, values)
        return value if self.l1 is None else value + dot(self.l1, np.abs(values))

    def step_to(self, values: Array, slopes: Array, goal: Array) -> Step:
        """`goal[0]` comes as the intercept plus the change in level, and is made the intercept."""
        shape = self.shape
        fall, drift, reach = _outcome(values, slopes, goal, self.ridge, shape.mean, shape.size)
        if self.l1 is not None:
            fall += dot(self.l1, np.abs(values) - np.abs(goal))
        goal[0] -= drift
        return Step(goal, fall, reach)

    def between(self, values: Array, goal: Array) -> Array:
        """The step from one to the other."""
        step = goal - values
        step[0] += dot(self.shape.mean, step)
        return step


@kernel
def larger(bits: Any, square: float) -> Any:
    """Squares are in the same order as their bits, whose maximum vectorises."""
    return max(bits, np.float64(abs(square)).view(np.int64))


@kernel
def rooted(bits: int) -> float:
    return np.sqrt(np.int64(bits).view(np.float64))


@kernel
def _outcome(
    values: Array, slopes: Array, goal: Array, ridge: Array, means: Array, sizes: Array
) -> tuple[float, float, float]:
    fall, drift, reach = 0.0, 0.0, np.int64(0)
    for at in range(len(values)):
        step = goal[at] - values[at]
        fall -= step * (slopes[at] + ridge[at] * values[at])
        drift += step * means[at]
        reach = larger(reach, step * step * sizes[at])
    return fall, drift, rooted(reach)
