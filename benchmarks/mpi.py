"""Speed-up, memory and traffic of jobs/mpi_fit.py."""

import json
import os
import pickle
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import pairwise
from math import ceil, log2
from pathlib import Path
from time import perf_counter

from benchmarks.report import publish

WIDTH, ROUNDS = 50, 5
LATENCY, BANDWIDTH = 50e-6, 1.25e9  # Seconds a message, and bytes a second: 10 Gbit Ethernet.
METHOD = """
A logistic fit of one Parquet file of 50 generated features by `jobs/mpi_fit.py`, with one BLAS and
one Arrow thread a rank.

The first table is the best of five rounds. "Job" is the whole `mpiexec` command. "Fit" leaves out
the start, which no number of ranks can share: Python, MPI and loading the compiled loops. The
halves are the machine's own limit, set by its one memory bus: two unrelated one-rank jobs at once,
each on a file of half the rows. The last two rows are `mpi.fit` on arrays that the ranks hold.

The second is the largest resident memory of either of two ranks. The third counts the collectives
that rank 0 enters, and the bytes of one message in each.

The fourth is a projection, not a measurement. It takes the measured seconds a row, the measured
traffic, and collectives as binary trees (an all-reduce goes up and down) on a network of 50 µs and
10 Gbit/s. It assumes that storage keeps up, and adds the measured time of the solve on rank 0.
"""


class Counted:
    """A communicator that notes each collective's name and message size."""

    def __init__(self, comm):
        self._comm, self.calls, self.bytes = comm, Counter(), Counter()

    def __getattr__(self, name):
        target = getattr(self._comm, name)
        if name not in ("bcast", "allreduce", "Reduce"):
            return target

        def counted(*arguments):
            self.calls[name] += 1
            is_buffer = name == "Reduce"
            self.bytes[name] += (
                arguments[1].nbytes if is_buffer else len(pickle.dumps(arguments[0]))
            )
            return target(*arguments)

        return counted


def on_each_rank(flags):
    """The job itself, with its passes observed."""
    from mpi4py import MPI

    from streaming_glm.cli import mpi_fit
    from streaming_glm.engines.mpi.rows import SharedRows
    from streaming_glm.learning import from_files

    passes, found, reduce, fit = [], {}, SharedRows.reduce, from_files.fit

    def observed_reduce(rows, task):
        team, started = rows._team, perf_counter()
        team.comm = counted = Counted(team.comm)
        summary = reduce(rows, task)
        team.comm = counted._comm
        passes.append((started, perf_counter()))
        found.update(calls=counted.calls, bytes=counted.bytes)
        return summary

    def observed_fit(*arguments):
        started, state = perf_counter(), fit(*arguments)
        found.update(seconds=perf_counter() - started, passes=state.history[-1]["passes"])
        return state

    load_loops()
    SharedRows.reduce, from_files.fit = observed_reduce, observed_fit
    assert mpi_fit.main(flags) == 0
    peaks = MPI.COMM_WORLD.gather(peak_megabytes())
    if peaks:
        # The shortest gap is one in which the unfinished fit was not stored.
        alone = min(later[0] - earlier[1] for earlier, later in pairwise(passes))
        found |= {"pass": passes[-1][1] - passes[-1][0], "alone": alone}
        print(json.dumps({**found, "peak": max(peaks)}))


def load_loops():
    import numpy as np

    from streaming_glm import learning
    from streaming_glm.engines import memory
    from streaming_glm.settings import Settings

    X, settings = np.random.default_rng(0).random((WIDTH, 40_000)).T, Settings("binomial")
    learning.fit(settings, memory.rows_of(settings, X, X[:, 0].round()))


def on_arrays():
    import numpy as np
    from mpi4py import MPI

    from streaming_glm import StreamingGLM, mpi

    comm, seconds = MPI.COMM_WORLD, []
    random, rows = np.random.default_rng(comm.rank), 5_000_000 // comm.size
    X = random.standard_normal((rows, WIDTH))
    y = random.logistic(size=rows) < X @ np.linspace(-0.25, 0.25, WIDTH)
    for _ in range(2):  # The first loads the compiled loops.
        comm.Barrier()
        started, model = perf_counter(), mpi.fit(StreamingGLM("binomial"), X, y)
        seconds.append(perf_counter() - started)
    if not comm.rank:
        print(json.dumps({"seconds": min(seconds), "passes": model.history_[-1]["passes"]}))


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def launched(ranks, *arguments):
    search = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    command = [shutil.which("mpiexec", path=search), "-n", str(ranks), sys.executable]
    return subprocess.Popen(
        [*command, "-m", "benchmarks.mpi", *arguments],
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )


def run(ranks, path, copies=1):
    flags = ["--input", path, "--label", "flag", "--quiet", "--family", "binomial"]
    flags += ["--features", ",".join(f"x{i}" for i in range(WIDTH))]
    started = perf_counter()
    jobs = [launched(ranks, *flags, "--model", f"{path}.{n}") for n in range(copies)]
    results = [json.loads(job.communicate()[0]) for job in jobs]
    return {**max(results, key=lambda result: result["seconds"]), "job": perf_counter() - started}


def best_of(runs):
    quickest = min(runs, key=lambda result: result["seconds"])
    return quickest | {"job": min(result.get("job", 0) for result in runs)}


def projection(one, two, rows):
    trips = {"bcast": 1, "allreduce": 2, "Reduce": 1}
    level = sum(
        trips[name] * (calls * LATENCY + two["bytes"][name] / BANDWIDTH)
        for name, calls in two["calls"].items()
    )
    overhead = ceil(log2(1000)) * level + two["alone"]
    return [
        {
            "Rows on 1,000 ranks": f"{total:,}",
            "Reducing, ms a pass": 1e3 * (work := one["pass"] / rows * total / 1000),
            "Collectives and solve, ms": 1e3 * overhead,
            "Efficiency": f"{work / (work + overhead):.0%}",
        }
        for total in (10**8, 10**9, 10**10)
    ]


def main():
    from benchmarks import files_data  # Not at the top: the ranks would pay for pandas.

    with tempfile.TemporaryDirectory() as folder:

        def made(rows):
            files_data.generated(path := str(Path(folder, f"{rows}.parquet")), rows, WIDTH)
            return path

        whole, half = made(5_000_000), made(2_500_000)
        setups = {"1 rank": (1, whole), "2 ranks": (2, whole), "2 halves apart": (1, half, 2)}
        rounds = [[run(*setup) for setup in setups.values()] for _ in range(ROUNDS)]
        best = list(map(best_of, zip(*rounds, strict=True)))
        memory = [
            {"Rows": f"{rows:,}", "Peak MB a rank": run(2, made(rows))["peak"]}
            for rows in (2_000_000, 20_000_000)
        ]
    one, two, _ = best
    memory.insert(1, {"Rows": "5,000,000", "Peak MB a rank": two["peak"]})
    speed = [
        {
            "5,000,000 × 50": name,
            "Passes": result["passes"],
            "Job, s": result["job"],
            "Speed-up of the job": one["job"] / result["job"],
            "Fit, s": result["seconds"],
            "Speed-up of the fit": one["seconds"] / result["seconds"],
        }
        for name, result in zip(setups, best, strict=True)
    ]
    rounds = [
        [json.loads(launched(ranks, "arrays").communicate()[0]) for ranks in (1, 2)]
        for _ in range(ROUNDS)
    ]
    held = list(map(best_of, zip(*rounds, strict=True)))
    speed += [
        {
            "5,000,000 × 50": name,
            "Passes": result["passes"],
            "Fit, s": result["seconds"],
            "Speed-up of the fit": held[0]["seconds"] / result["seconds"],
        }
        for name, result in zip(("1 rank, arrays", "2 ranks, arrays"), held, strict=True)
    ]
    traffic = [
        {"Collective": name, "Calls a pass": calls, "Bytes a pass": f"{two['bytes'][name]:,}"}
        for name, calls in two["calls"].items()
    ]
    publish("mpi", "MPI", METHOD, speed, memory, traffic, projection(one, two, 5_000_000))


if __name__ == "__main__":
    if sys.argv[1:] == ["arrays"]:
        on_arrays()
    elif sys.argv[1:]:
        on_each_rank(sys.argv[1:])
    else:
        main()
