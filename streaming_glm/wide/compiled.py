"""Small pieces that the compiled loops share."""

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel

AHEAD = 48  # how many entries before its use to prefetch one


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
