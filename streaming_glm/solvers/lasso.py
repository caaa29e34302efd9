"""Minimises a quadratic plus an L1 norm, by guessing the signs and correcting the guess.

Each guess is one linear solve, so the answer is exact to rounding however correlated the terms
are, where coordinate descent would crawl. A warm start usually needs a single guess.
"""

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.solvers.systems import System

# Among equally good solutions, as with duplicate columns, this tilts the choice to the earliest
# terms. The answer then does not depend on the start, and so not on the order of the rows.
TIE_BREAK = 1e-7


def minimise(system: System, allowed: Array, l1: Array, start: Array) -> Array:
    """Coordinates that are not `allowed` stay zero."""
    unpenalised = system.independent(allowed[l1[allowed] == 0])
    penalised = allowed[l1[allowed] > 0]
    tilted = l1 * (1 + TIE_BREAK * np.sqrt(np.arange(len(l1)) / len(l1)))
    point, signs = np.zeros(len(l1)), np.zeros(len(l1))
    point[unpenalised], point[penalised] = start[unpenalised], start[penalised]
    signs[penalised] = np.sign(start[penalised])
    settled = set()
    for _ in range(100 + 20 * len(l1)):
        point, is_best_for_signs = _improve(system, unpenalised, tilted, point, signs)
        signs[penalised] = np.sign(point[penalised])
        if not is_best_for_signs:
            continue
        gradient = system.gradient(point)
        idle = penalised[signs[penalised] == 0]
        excess = (np.abs(gradient[idle]) - tilted[idle]) / system.scale[idle]
        # Only rounding can lead back to signs that were already settled.
        if not (excess > 0).any() or signs.tobytes() in settled:
            break
        settled.add(signs.tobytes())
        most = min(np.count_nonzero(excess > 0), max(8, np.count_nonzero(signs)))
        entering = idle[np.argsort(-excess)[:most]]
        signs[entering] = -np.sign(gradient[entering])
    free = np.concatenate([unpenalised, np.flatnonzero(signs)])
    exact = system.minimum(free, (l1 * signs)[free])
    return point if exact is None or (exact * signs < 0).any() else exact


def _improve(
    system: System, unpenalised: Array, l1: Array, point: Array, signs: Array
) -> tuple[Array, bool]:
    """A better point with these signs or zeros, and whether it is the best such point."""
    while True:
        free = np.concatenate([unpenalised, np.flatnonzero(signs)])
        tilt = (l1 * signs)[free]
        best = system.minimum(free, tilt)
        if best is None:
            goal = point + system.damped_step(free, system.gradient(point)[free] + tilt)
        else:
            goal = best
        crossing = goal * signs < 0
        if not crossing.any():
            return goal, best is not None or np.allclose(goal, point, rtol=1e-9, atol=0)
        if not (point[crossing] == 0).any():
            break
        signs[crossing & (point == 0)] = 0  # it was about to enter on the wrong side
    shares = point[crossing] / (point - goal)[crossing]
    cautious = point + shares.min() * (goal - point)
    cautious[np.flatnonzero(crossing)[shares.argmin()]] = 0
    cautious[cautious * signs < 0] = 0
    bold = np.where(crossing, 0, goal)
    step = bold - cautious
    change = (system.gradient(cautious) + l1 * signs) @ step + 0.5 * system.curvature_along(step)
    return (bold if change < 0 else cautious), False
