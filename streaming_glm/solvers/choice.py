"""Which solver a model's settings call for."""

from streaming_glm.settings import GradientDescent, Settings
from streaming_glm.solvers.gradient_descent import Descent
from streaming_glm.solvers.least_squares import LeastSquares
from streaming_glm.solvers.newton import Newton
from streaming_glm.solvers.solver import Solver


def solver_for(settings: Settings, is_wide: bool = False) -> Solver:
    """`settings` must have a single alpha."""
    if isinstance(settings.solver, GradientDescent):
        return Descent(settings, settings.solver)
    if is_wide:
        from streaming_glm.wide.solver import Diagonal  # late, since it imports Numba

        return Diagonal(settings)
    return LeastSquares(settings) if settings.family.is_least_squares else Newton(settings)
