"""The user's penalty and the learned prior, on some of a wide model's terms."""

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.columns import Columns
from streaming_glm.settings import Settings
from streaming_glm.solvers.penalty import term_weights
from streaming_glm.wide.keys import Keys
from streaming_glm.wide.objective import Objective
from streaming_glm.wide.past import Past
from streaming_glm.wide.prior import Prior
from streaming_glm.wide.shape import Shape


class Penalty:
    def __init__(
        self,
        settings: Settings,
        columns: Columns,
        known: Keys,
        keys: Array,
        weight: float,
        weight_moments: Array | None,
    ) -> None:
        """`weight` and, with `standardize`, its moments are those of past and batch together."""
        self.l1, self.ridge, shares = None, None, None
        if settings.penalty_weights is not None:
            shares = term_weights(settings, columns, known.terms)[known.positions(keys)]
        if not settings.alpha:
            return
        strength = np.full(len(keys), settings.alpha * weight)
        strength[0] = 0.0
        if shares is not None:
            strength *= shares
        variance = 1.0
        if weight_moments is not None:
            squares, mean = weight_moments / weight
            variance = np.maximum(squares - mean**2, 0.0)
        if settings.l1_ratio > 0:
            self.l1 = strength * (settings.l1_ratio * np.sqrt(variance))
        self.ridge = strength * ((1 - settings.l1_ratio) * variance)

    def objective(self, past: Past, shape: Shape, prior: Prior | None) -> Objective:
        """The prior only tops up a ridge penalty that is weaker."""
        ridge = self.ridge
        if prior is not None:
            ridge = prior.ridge(shape) if ridge is None else np.maximum(prior.ridge(shape), ridge)
        assert ridge is not None
        return Objective(past, shape, ridge, self.l1)
