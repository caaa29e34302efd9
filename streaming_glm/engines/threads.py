"""Gives each core a share of the rows. BLAS's own threads gain nothing on tall, thin blocks."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from os import getpid
from threading import Lock
from typing import Any, TypeVar

import threadpoolctl

Share = TypeVar("Share")
Result = TypeVar("Result")

CELLS_PER_THREAD = 600_000  # with fewer, contending for the interpreter outweighs the gain
ROWS_PER_THREAD = 4096
MOST_THREADS = 8  # beyond this they mostly wait for the interpreter's lock

# The BLAS limit is process-wide, so overlapping callers would restore each other's values.
_in_use = Lock()
# Databricks 15.4 has a threadpoolctl whose only way to set a limit takes milliseconds.
_CAN_LIMIT = hasattr(threadpoolctl, "ThreadpoolController")


def worth_using(rows: int, columns: int) -> int:
    """Never more than BLAS may use, so that OMP_NUM_THREADS and threadpoolctl cap these too."""
    wanted = min(rows * (columns + 10) // CELLS_PER_THREAD, rows // ROWS_PER_THREAD, MOST_THREADS)
    if wanted < 2 or not _CAN_LIMIT:
        return 1
    return min(wanted, min((library.num_threads for library in _blas().lib_controllers), default=1))


def mapped(
    function: Callable[[Share], Result], shares: Sequence[Share], is_thin: bool = False
) -> list[Result]:
    """`is_thin` keeps BLAS to one thread even for one share: waking more costs milliseconds."""
    is_plain = len(shares) == 1 and not (is_thin and _CAN_LIMIT)
    if is_plain or not _in_use.acquire(blocking=False):
        return list(map(function, shares))
    try:
        with _blas().limit(limits=1):
            others = _pool(getpid()).map(function, shares[1:])
            return [function(shares[0]), *others]
    finally:
        _in_use.release()


@cache
def _blas() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(MOST_THREADS - 1, thread_name_prefix="streaming_glm")
