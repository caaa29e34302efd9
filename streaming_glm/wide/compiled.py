"""Small pieces that the compiled loops share."""

from collections.abc import Callable

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel

AHEAD = 96  # how many entries before its use to prefetch one
LINE = 8  # floats in a line of the cache


def aligned(make: Callable[[int], Array], rows: int, columns: int) -> Array:
    """NumPy's own start within a line, so that every other row of four would lie across two."""
    flat = make(rows * columns + LINE)
    skipped = -flat.__array_interface__["data"][0] // flat.itemsize % LINE
    return flat[skipped : skipped + rows * columns].reshape(rows, columns)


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
