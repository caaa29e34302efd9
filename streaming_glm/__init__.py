"""Generalized linear models that learn from a stream."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streaming_glm.classifier import StreamingLogisticRegression
    from streaming_glm.design.columns import Categorical, Hashed
    from streaming_glm.estimator import StreamingGLM
    from streaming_glm.settings import GradientDescent

__all__ = [
    "Categorical",
    "GradientDescent",
    "Hashed",
    "StreamingGLM",
    "StreamingLogisticRegression",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())

_HOMES = {
    "Categorical": "design.columns",
    "GradientDescent": "settings",
    "Hashed": "design.columns",
    "StreamingGLM": "estimator",
    "StreamingLogisticRegression": "classifier",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that Spark workers and `--help` do not pay for scikit-learn.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
