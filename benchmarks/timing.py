"""Times contenders in turn, so that a slow moment on the machine falls on all alike."""

import tracemalloc
from time import perf_counter


def best_seconds(contenders, rounds=5):
    """Each function's least time, after one untimed call, and what it returned."""
    results = {name: function() for name, function in contenders.items()}
    seconds = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, function in contenders.items():
            started = perf_counter()
            function()
            seconds[name] = min(seconds[name], perf_counter() - started)
    return seconds, results


def peak_megabytes(function):
    """What Python and NumPy allocate beyond the input."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def times(ratio, target=None):
    """A ratio, marked if it is below its target."""
    return f"{ratio:.2f}x" + (f" (missed {target}x)" if target and ratio < target else "")
