"""What one curvature value a term cannot do."""

from streaming_glm.design import polynomial
from streaming_glm.design.columns import Columns
from streaming_glm.errors import SettingsError
from streaming_glm.reduction.quadratic import MOST_TERMS
from streaming_glm.settings import Settings

SOLVER = f"the diagonal solver, which takes over above {MOST_TERMS:,} terms,"


def require_support(settings: Settings, columns: Columns) -> None:
    if settings.degree > 1:
        count = polynomial.count(columns.width, settings.degree)
        size = f" on {columns.width:,} columns gives {count:,} terms, and" if count else ":"
        raise SettingsError(
            f"degree={settings.degree}{size} {SOLVER} takes no powers. Lower the degree, or use "
            "fewer columns."
        )
    if settings.tikhonov is not None:
        raise SettingsError(
            f"tikhonov ties terms together, but {SOLVER} keeps them apart. Use penalty_weights, "
            "or fewer terms."
        )
    if settings.family.outputs > 1:
        raise SettingsError(
            f"There are {settings.family.outputs} classes, but {SOLVER} takes two. Fit one model "
            "for each class against the rest, or use fewer terms."
        )
