"""What one update minimises over a batch's terms: the past, the batch's loss and the penalty.

A step has an entry for each term. The first moves the level, η at the mean row, and the others
leave the level alone.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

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


@dataclass(frozen=True, eq=False)
class Objective:
    past: Past
    shape: Shape
    ridge: Array
    l1: Array | None

    def value(self, values: Array, loss: float) -> float:
        value = loss + self.past.rise(values) + 0.5 * weighted_squares(self.ridge, values)
        return value if self.l1 is None else value + dot(self.l1, np.abs(values))

    def diagonal_step(self, values: Array, slopes: Array, share: float) -> Step:
        """Each term's best step if no other moved, with all curvature divided by `share`."""
        shape = self.shape
        goal = _goals(values, slopes, shape.curvature, self.ridge, share)
        if self.l1 is not None:
            threshold = share * self.l1 / (shape.curvature + self.ridge)
            goal -= np.clip(goal, -threshold, threshold)
        return self.step_to(values, slopes, goal)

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

    def slopes_after(self, values: Array, slopes: Array, goal: Array, share: float) -> Array:
        """What `diagonal_step` expects them to be at its goal."""
        return _slopes_after(values, slopes, goal, self.shape.curvature, self.ridge, share)


@kernel
def _goals(values: Array, slopes: Array, curvature: Array, ridge: Array, share: float) -> Array:
    goals = np.empty(len(values))  # loops vectorise where Numba's array expressions do not
    for at in range(len(values)):
        pull = slopes[at] + ridge[at] * values[at]
        goals[at] = values[at] - share * pull / (curvature[at] + ridge[at])
    return goals


@kernel
def _slopes_after(
    values: Array, slopes: Array, goal: Array, curvature: Array, ridge: Array, share: float
) -> Array:
    after = np.empty(len(values))
    for at in range(len(values)):
        stiffness = (curvature[at] + ridge[at]) * (1 / share) - ridge[at]
        after[at] = slopes[at] + stiffness * (goal[at] - values[at])
    return after


@kernel
def _outcome(
    values: Array, slopes: Array, goal: Array, ridge: Array, means: Array, sizes: Array
) -> tuple[float, float, float]:
    fall, drift, reach = 0.0, 0.0, np.int64(0)
    for at in range(len(values)):
        step = goal[at] - values[at]
        fall -= step * (slopes[at] + ridge[at] * values[at])
        drift += step * means[at]
        # Squares are in the same order as their bits, whose maximum vectorises.
        reach = max(reach, np.float64(abs(step * step * sizes[at])).view(np.int64))
    return fall, drift, np.sqrt(np.int64(reach).view(np.float64))
