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

WIDTH = 50
LATENCY, BANDWIDTH = 50e-6, 1.25e9  # Seconds a message, and bytes a second: 10 Gbit Ethernet.
METHOD = """
A logistic fit of one Parquet file of 50 generated features by `jobs/mpi_fit.py`, with one BLAS and
one Arrow thread a rank.

The first table is the best of three runs. "Job" is the whole `mpiexec` command; "Fit" leaves out
starting Python and MPI. Its last row is the machine's own limit: two unrelated one-rank jobs at
once, each on a file of half the rows, with no communication at all.

The second is the largest resident memory of either of two ranks. It takes one step up, where a
rank has enough rows to repay loading the compiled loops. The third counts the collectives that
rank 0 enters, and the bytes of one message in each.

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

    SharedRows.reduce, from_files.fit = observed_reduce, observed_fit
    assert mpi_fit.main(flags) == 0
    peaks = MPI.COMM_WORLD.gather(peak_megabytes())
    if peaks:
        # The shortest gap is one in which the unfinished fit was not stored.
        alone = min(later[0] - earlier[1] for earlier, later in pairwise(passes))
        found |= {"pass": passes[-1][1] - passes[-1][0], "alone": alone}
        print(json.dumps({**found, "peak": max(peaks)}))


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def run(ranks, path, copies=1):
    search = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    command = [shutil.which("mpiexec", path=search), "-n", str(ranks), sys.executable]
    command += ["-m", "benchmarks.mpi", "--input", path, "--label", "flag", "--quiet"]
    command += ["--family", "binomial", "--features", ",".join(f"x{i}" for i in range(WIDTH))]
    options = {"env": {**os.environ, "OMP_NUM_THREADS": "1"}, "stdin": subprocess.DEVNULL}
    started = perf_counter()
    jobs = [
        subprocess.Popen([*command, "--model", f"{path}.{n}"], stdout=subprocess.PIPE, **options)
        for n in range(copies)
    ]
    results = [json.loads(job.communicate()[0]) for job in jobs]
    return {**max(results, key=lambda result: result["seconds"]), "job": perf_counter() - started}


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
        rounds = [[run(*setup) for setup in setups.values()] for _ in range(3)]
        best = [min(runs, key=lambda result: result["job"]) for runs in zip(*rounds, strict=True)]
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
            "Speed-up": one["job"] / result["job"],
            "Fit, s": result["seconds"],
            "Speed-up of the fit": one["seconds"] / result["seconds"],
        }
        for name, result in zip(setups, best, strict=True)
    ]
    traffic = [
        {"Collective": name, "Calls a pass": calls, "Bytes a pass": f"{two['bytes'][name]:,}"}
        for name, calls in two["calls"].items()
    ]
    publish("mpi", "MPI", METHOD, speed, memory, traffic, projection(one, two, 5_000_000))


if __name__ == "__main__":
    on_each_rank(sys.argv[1:]) if sys.argv[1:] else main()
