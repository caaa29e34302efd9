"""Gives each core a share of the rows. BLAS's own threads gain nothing on tall, thin blocks."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from itertools import cycle, islice
from os import getpid
from threading import Event, Lock
from typing import Any, TypeVar

import threadpoolctl

Share = TypeVar("Share")
Result = TypeVar("Result")

CELLS_PER_THREAD = 250_000  # with fewer, contending for the interpreter outweighs the gain
ROWS_PER_THREAD, FULL_WIDTH = 4096, 50
MOST_THREADS = 8  # beyond this they mostly wait for the interpreter's lock

# The BLAS limit is process-wide, so overlapping callers would restore each other's values.
_in_use = Lock()
# Databricks 15.4 has a threadpoolctl whose only way to set a limit takes milliseconds.
_CAN_LIMIT = hasattr(threadpoolctl, "ThreadpoolController")


def worth_using(rows: int, columns: int) -> int:
    """Never more than BLAS may use, so that OMP_NUM_THREADS and threadpoolctl cap these too."""
    # Narrow rows count for less: their time goes to short calls, between which threads queue.
    cells = rows * columns * min(columns, FULL_WIDTH) // FULL_WIDTH
    wanted = min(cells // CELLS_PER_THREAD, rows // ROWS_PER_THREAD, MOST_THREADS)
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
    lanes: Sequence[Callable[[Share], Result]], shares: Iterator[Share], is_thin: bool
) -> Generator[Result, None, None]:
    """Each lane's thread in turn makes the next share, then works on it. Results keep the order."""

    def work(lane: Callable[[Share], Result], turn: Event, next_turn: Event) -> list[Result]:
        turn.wait()
        try:
            taken = list(islice(shares, 1))
        finally:
            next_turn.set()
        return list(map(lane, taken))

    with blas_limited(is_thin or len(lanes) > 1) as is_alone:
        if len(lanes) == 1 or not is_alone:
            yield from (lane(share) for lane, share in zip(cycle(lanes), shares))
            return
        running: deque[Future[list[Result]]] = deque()
        (turn := Event()).set()
        try:
            for lane in cycle(lanes):
                is_full = len(running) == len(lanes)
                done = running.popleft().result() if is_full else []
                if is_full and not done:
                    return
                running.append(_pool(getpid()).submit(work, lane, turn, turn := Event()))
                yield from done
        finally:
            wait(running)


@cache
def _blas() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="streaming_glm")
