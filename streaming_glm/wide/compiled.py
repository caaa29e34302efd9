"""Compiles the loops that NumPy could only do in several sweeps."""

from collections.abc import Callable
from typing import Any

from numba import njit

from streaming_glm.arrays import Array

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Callable[..., Any]) -> Any:
    try:
        return njit(cache=True, **OPTIONS)(function)
    except RuntimeError:  # there is nowhere to write a cache, so each process compiles anew
        return njit(**OPTIONS)(function)


# BLAS would wake its threads for these, which costs more than they do when cores are busy.


@kernel
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for at in range(len(a)):
        total += a[at] * b[at]
    return total


@kernel
def weighted_squares(weights: Array, values: Array) -> float:
    total = 0.0
    for at in range(len(values)):
        total += weights[at] * values[at] ** 2
    return total


@kernel
def add_multiple(target: Array, factor: float, values: Array) -> None:
    for at in range(len(target)):
        target[at] += factor * values[at]
