"""Times contenders in turn, so that a slow moment on the machine falls on all alike."""

import subprocess
import sys
import tracemalloc
from pathlib import Path
from time import perf_counter

import psutil

# A small parent, since a child's peak memory is never reported as less than its parent's.
WATCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def best_seconds(contenders, rounds=5, turn=0):
    """Each function's least time, after one untimed call, and what it returned.

    A function is repeated until it has had `turn` seconds of each round. That outlasts the threads
    of the one before it, which spin for a while and would decide a race of milliseconds.
    """
    results = {name: function() for name, function in contenders.items()}
    seconds = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, function in contenders.items():
            spent = 0
            while spent <= turn:
                started = perf_counter()
                function()
                spent += (took := perf_counter() - started)
                seconds[name] = min(seconds[name], took)
    return seconds, results


def in_new_process(command):
    """Its seconds, and its peak resident memory in MB."""
    *_, seconds, kibibytes = subprocess.check_output(
        [sys.executable, "-c", WATCHER, *command]
    ).split()
    return float(seconds), int(kibibytes) * 1024 / 1e6


def peak_megabytes(function):
    """What Python and NumPy allocate beyond the input."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def peak_across_workers(function):
    """Its result, and MB: this process's growth and its Python descendants' peaks. For Linux."""
    own = psutil.Process()

    def workers():
        return [child for child in own.children(recursive=True) if "python" in child.name()]

    def peak(process):
        status = Path(f"/proc/{process.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])

    for process in (own, *workers()):
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets its peak
    before = peak(own)
    result = function()
    return result, (sum(map(peak, (own, *workers()))) - before) / 1e6


def times(ratio, target=None, most=None):
    """A ratio, marked if it is below its target or above its limit."""
    is_missed = (target and ratio < target) or (most and ratio > most)
    return f"{ratio:.2f}x" + (f" (missed {target or most}x)" if is_missed else "")
