"""Gives each core a share of the rows. BLAS's own threads gain nothing on tall, thin blocks."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from itertools import cycle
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


@contextmanager
def blas_limited(is_wanted: bool = True) -> Iterator[bool]:
    """Keeps BLAS to one thread, as waking more costs milliseconds. Yields whether it does."""
    if not (is_wanted and _CAN_LIMIT and _in_use.acquire(blocking=False)):
        yield False
        return
    try:
        with _blas().limit(limits=1):
            yield True
    finally:
        _in_use.release()


def mapped(
    function: Callable[[Share], Result], shares: Sequence[Share], is_thin: bool = False
) -> list[Result]:
    """A thread for each share, the caller's among them."""
    if len(shares) == 1 and not is_thin:
        return [function(shares[0])]
    with blas_limited() as is_alone:
        others = (_pool(getpid()).map if is_alone else map)(function, shares[1:])
        return [function(shares[0]), *others]


def dealt(
    lanes: Sequence[Callable[[Share], Result]], shares: Iterable[Share], is_thin: bool
) -> Generator[Result, None, None]:
    """Deals shares to the lanes in turn, while the caller's thread makes the next one."""
    running: deque[Future[Result]] = deque()
    with blas_limited(is_thin or len(lanes) > 1) as is_alone:
        try:
            for lane, share in zip(cycle(lanes), shares):
                if len(lanes) == 1 or not is_alone:
                    yield lane(share)
                    continue
                done = [running.popleft().result()] if len(running) == len(lanes) else []
                running.append(_pool(getpid()).submit(lane, share))
                yield from done
            while running:
                yield running.popleft().result()
        finally:
            wait(running)


@cache
def _blas() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(MOST_THREADS - 1, thread_name_prefix="streaming_glm")
