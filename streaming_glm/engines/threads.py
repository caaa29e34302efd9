"""Gives each core a share of the rows. BLAS's own threads gain nothing on tall, thin blocks."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import cycle, islice
from os import getpid
from threading import Event
from typing import TypeVar

from streaming_glm import blas

Share = TypeVar("Share")
Result = TypeVar("Result")

CELLS_PER_THREAD = 250_000  # with fewer, contending for the interpreter outweighs the gain
ROWS_PER_THREAD, FULL_WIDTH = 4096, 50
THIN = 256  # beyond this many terms, BLAS makes good use of its own threads
MOST_THREADS = 8  # beyond this they mostly wait for the interpreter's lock


def worth_using(rows: int, columns: int) -> int:
    """Never more than BLAS may use, so that OMP_NUM_THREADS and threadpoolctl cap these too."""
    # Narrow rows count for less: their time goes to short calls, between which threads queue.
    cells = rows * columns * min(columns, FULL_WIDTH) // FULL_WIDTH
    wanted = min(cells // CELLS_PER_THREAD, rows // ROWS_PER_THREAD, MOST_THREADS)
    return 1 if wanted < 2 else min(wanted, blas.threads())


def mapped(
    function: Callable[[Share], Result], shares: Sequence[Share], is_thin: bool = False
) -> list[Result]:
    """A thread for each share, the caller's among them."""
    if len(shares) == 1 and not is_thin:
        return [function(shares[0])]
    with blas.on_one_thread() as is_alone:
        others = (_pool(getpid()).map if is_alone and len(shares) > 1 else map)(
            function, shares[1:]
        )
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

    with blas.on_one_thread(is_thin or len(lanes) > 1) as is_alone:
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
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="streaming_glm")
