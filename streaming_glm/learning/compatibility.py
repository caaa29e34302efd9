"""Which settings may change once a model has learned."""

from dataclasses import replace

import numpy as np

from streaming_glm.design.columns import name_of
from streaming_glm.errors import SettingsError
from streaming_glm.settings import GradientDescent, Settings
from streaming_glm.state import State

COLUMN_SETTINGS = ("features", "label", "weight", "offset")


def continued(state: State, settings: Settings) -> Settings:
    """`settings`, with what the model's first rows settled, if the stored sums still fit them."""
    stored, columns = state.settings, state.learned()[0]
    if settings.classes and stored.classes and settings.classes.fits(stored.classes):
        classes = replace(stored.classes, labels=settings.classes.labels)
        settings = replace(settings, family=stored.family, classes=classes)
    old, new = _fixed(stored), _fixed(settings)
    if columns.is_unnamed:  # arrays have no column names to keep to
        new = {name: value for name, value in new.items() if name not in COLUMN_SETTINGS}
    elif settings.features is None:
        del new["features"]
    elif stored.features is None:
        old["features"] = [feature.name for feature in columns.features]
        new["features"] = list(map(name_of, settings.features))
    for name, value in new.items():
        if value != old[name]:
            raise SettingsError(
                f"The model has learned with {name} = {old[name]!r} and cannot go on with "
                f"{value!r}. Restore the setting, or start a new model (on Spark, with a new "
                "checkpoint)."
            )
    return settings


def has_same_penalty(a: Settings, b: Settings) -> bool:
    names = ("alpha", "l1_ratio", "tikhonov", "penalty_weights")
    return all(np.array_equal(getattr(a, name), getattr(b, name)) for name in names)


def _fixed(settings: Settings) -> dict[str, object]:
    """The settings that give the stored sums their meaning."""
    classes, is_descent = settings.classes, isinstance(settings.solver, GradientDescent)
    names = ("family", "degree", "fit_intercept", "standardize", "time", *COLUMN_SETTINGS)
    return {
        "class_weight": classes and classes.weights,
        "classes": classes and (classes.settled or classes.labels or "those of the first batch"),
        **{name: getattr(settings, name) for name in names},
        "solver": "GradientDescent" if is_descent else "auto",
    }
