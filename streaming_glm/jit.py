"""How loops are compiled. Importing this costs half a second, so only large work does."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def _compiled(function: Callable[..., Any], fastmath: Any) -> Any:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # there is nowhere to write a cache, so each process compiles anew
        return njit(**options)(function)


# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
kernel = partial(_compiled, fastmath={"reassoc", "contract", "nsz"})
exact_kernel = partial(_compiled, fastmath=False)
