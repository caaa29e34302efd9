"""Limited-memory BFGS directions, which learn how terms overlap from the steps taken so far.

Under L1 a step stays within one orthant and stops at zero, as in OWL-QN (Andrew and Gao 2007).
"""

from collections import deque

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.wide.compiled import add_multiple, dot, weighted_squares
from streaming_glm.wide.objective import Objective, Step

MOST_PAIRS, LEAST_PAIRS, PAIR_BYTES = 10, 2, 2**25


class Directions:
    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.inverse = 1 / (objective.shape.curvature + objective.ridge)
        kept = min(max(PAIR_BYTES // (2 * self.inverse.nbytes), LEAST_PAIRS), MOST_PAIRS)
        self.pairs: deque[tuple[Array, Array]] = deque(maxlen=kept)

    def remember(self, values: Array, goal: Array, change_in_slopes: Array) -> None:
        step = self.objective.between(values, goal)
        change = change_in_slopes + self.objective.ridge * step
        if dot(step, change) > 0:
            self.pairs.append((step, change))

    def aim(self, values: Array, slopes: Array) -> None:
        self.values, self.slopes, l1 = values, slopes, self.objective.l1
        pull = slopes + self.objective.ridge * values
        if l1 is None:
            self.direction = self._solved(np.negative(pull, out=pull), list(self.pairs))
            return
        pull += np.where(values == 0, -np.clip(pull, -l1, l1), np.copysign(l1, values))
        self.orthant = np.sign(np.where(values == 0, -pull, values)) * (l1 > 0)
        is_free = (self.orthant != 0) | (l1 == 0)
        pairs = [(step * is_free, change * is_free) for step, change in self.pairs]
        self.direction = self._solved(-pull, [pair for pair in pairs if dot(*pair) > 0])

    def step(self, share: float) -> Step:
        goal = self.values + share * self.direction
        if self.objective.l1 is not None:
            goal[goal * self.orthant < 0] = 0.0
        return self.objective.step_to(self.values, self.slopes, goal)

    def _solved(self, vector: Array, pairs: list[tuple[Array, Array]]) -> Array:
        products, shares = [dot(step, change) for step, change in pairs], []
        for (step, change), product in zip(pairs[::-1], products[::-1], strict=True):
            shares.append(dot(step, vector) / product)
            add_multiple(vector, -shares[-1], change)
        vector *= self.inverse
        if pairs:
            vector *= products[-1] / weighted_squares(self.inverse, pairs[-1][1])
        for (step, change), product in zip(pairs, products, strict=True):
            add_multiple(vector, shares.pop() - dot(change, vector) / product, step)
        return vector
