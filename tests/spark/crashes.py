"""Kills the real job, again and again, and compares its model with that of an unbroken run."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
from pytest import approx

from streaming_glm import StreamingGLM
from tests.spark.support import ROOT, child_environment, land, line_of, table, wait_until

POINTS = (
    "after the reduction",
    "during the write",
    "during a write with no rename",
    "before the commit",
)
VICTIMS = ("both processes", "Java", "Python")
ROWS = 200


def launch(*command, **environment):
    """In a process group of its own, so that a kill reaches nothing else."""
    return subprocess.Popen(
        list(map(str, command)),
        cwd=ROOT,
        env=child_environment() | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def end(job):
    with suppress(ProcessLookupError):
        os.killpg(job.pid, signal.SIGKILL)
    job.communicate()


def read_until(job, start):
    lines = []
    for line in job.stdout:
        lines.append(line)
        if line.startswith(start):
            return lines
    raise AssertionError("".join(lines))


class Ordeal:
    """A logistic stream, whose model shows the order of its batches as well as their number."""

    def __init__(self, folder, seed=0):
        self.folder, self.random = folder, random.Random(seed)
        self.flags = ["--input", folder / "in", "--checkpoint", folder / "ck"]
        self.flags += ["--family", "binomial", "--max-files-per-batch", "1"]
        self._unbroken, self._expected = StreamingGLM("binomial"), []
        self._learned = 0

    def kill_at(self, point):
        self._supply()
        job = launch(sys.executable, "-m", "tests.spark.programs.dying_job", point, *self.flags)
        output = job.communicate(timeout=600)[0]
        assert job.returncode == -signal.SIGKILL, output
        self._check()

    def kill_at_random(self, victim):
        self._supply()
        job = launch("spark-submit", "jobs/stream_glm.py", *self.flags)
        try:
            # One time in five, while it recovers from the kill before.
            is_early = self._learned and self.random.random() < 0.2
            read_until(job, "Predicting" if is_early else "batch")
            time.sleep(self.random.uniform(0, 1.5 if is_early else 0.4))
            if victim == "both processes":
                os.killpg(job.pid, signal.SIGKILL)
            else:
                java = psutil.Process(job.pid)
                python = next(p for p in java.children() if _is_python(p))
                (java if victim == "Java" else python).kill()
                job.communicate(timeout=300)
                wait_until(lambda: _is_dead(python))
        finally:
            end(job)
        self._check()

    def finish(self):
        job = launch("spark-submit", "jobs/stream_glm.py", *self.flags, "--available-now")
        output = job.communicate(timeout=600)[0]
        assert job.returncode == 0, output
        self._check()
        assert self._learned == len(self._expected)
        assert all(path.suffix == ".glm" for path in (self.folder / "ck/model").iterdir())
        return self._learned

    def _supply(self):
        while len(self._expected) < self._learned + 12:
            rows = table(ROWS, len(self._expected), "binomial")
            land(self.folder / "in", f"{len(self._expected)}.parquet", rows)
            self._expected.append(line_of(self._unbroken.partial_fit(rows)))

    def _check(self):
        model = StreamingGLM.load(self.folder / "ck")
        batches, extra = divmod(model.n_rows_, ROWS)
        assert extra == 0 and batches >= self._learned
        assert line_of(model) == approx(self._expected[batches - 1], rel=1e-9), model.history_[-3:]
        self._learned = batches


def _is_python(process):
    with suppress(psutil.NoSuchProcess):
        return process.name().startswith("python")


def _is_dead(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
