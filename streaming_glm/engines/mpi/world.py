"""Joins the MPI job, checks that it is one job, and shares each machine's cores fairly."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from threadpoolctl import threadpool_info, threadpool_limits

from streaming_glm.errors import SettingsError

# What launchers tell a process: MPICH and Intel MPI, Open MPI, MVAPICH, and Slurm's srun.
_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


def library() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise SettingsError(
            f"MPI is not available ({str(error).splitlines()[0]}). Run `pip install mpi4py`, and "
            "load your cluster's MPI or run `pip install mpich`."
        ) from None
    return MPI


def world() -> Any:
    mpi = library()
    variable = next((name for name in _SIZES if name in os.environ), None)
    if mpi.COMM_WORLD.size == 1 and variable and (launched := int(os.environ[variable])) > 1:
        raise SettingsError(
            f"{launched} processes were launched ({variable}), but each finds itself alone: the "
            f"launcher belongs to another MPI than mpi4py's {mpi.get_vendor()[0]}. Use that MPI's "
            "own mpiexec (with srun, set --mpi), or rebuild mpi4py for the launcher's."
        )
    return mpi.COMM_WORLD


def cores_for_this_rank(comm: Any) -> int:
    """The cores that it may run on, divided by the ranks of its machine that may use them too."""
    can_tell = hasattr(os, "sched_getaffinity")
    mine = os.sched_getaffinity(0) if can_tell else set(range(os.cpu_count() or 1))
    machine = comm.Split_type(library().COMM_TYPE_SHARED)
    rivals = sum(bool(mine & theirs) for theirs in machine.allgather(mine))
    machine.Free()
    return max(1, len(mine) // rivals)


@contextmanager
def threads_capped(cores: int) -> Iterator[None]:
    """Only ever lowers the counts, so OMP_NUM_THREADS still has its say."""
    arrow_threads = pa.cpu_count()
    limit = min([cores, *(pool["num_threads"] for pool in threadpool_info())])
    pa.set_cpu_count(min(cores, arrow_threads))
    try:
        with threadpool_limits(limit):
            yield
    finally:
        pa.set_cpu_count(arrow_threads)
