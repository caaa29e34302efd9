import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

JOB = Path(__file__).parents[2] / "jobs" / "mpi_fit.py"


def command(ranks, *arguments):
    search = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    launcher = shutil.which("mpiexec", path=search) or pytest.skip("mpiexec is not installed")
    return [launcher, "-n", str(ranks), sys.executable, *map(str, arguments)]


def mpiexec(ranks, *arguments):
    return subprocess.run(
        command(ranks, *arguments),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=180,
    )
