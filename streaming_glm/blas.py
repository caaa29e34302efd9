"""Control of BLAS's threads. On small or thin matrices, waking them costs more than they save."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import threadpoolctl

# The limit is process-wide, so overlapping callers would restore each other's values.
_in_use = Lock()
# Databricks 15.4 has a threadpoolctl whose only way to set a limit takes milliseconds.
_CAN_LIMIT = hasattr(threadpoolctl, "ThreadpoolController")


def threads() -> int:
    """How many it may use, which OMP_NUM_THREADS and threadpoolctl cap. 1 if that is unknown."""
    return min((library.num_threads for library in _libraries()), default=1) if _CAN_LIMIT else 1


@contextmanager
def on_one_thread(is_wanted: bool = True) -> Iterator[bool]:
    """Yields whether this caller has set the limit."""
    if not (is_wanted and _CAN_LIMIT and _in_use.acquire(blocking=False)):
        yield False
        return
    # threadpoolctl's own `limit` first describes each library, which is slow.
    counts = [(library, count) for library in _libraries() if (count := library.num_threads) > 1]
    try:
        for library, _ in counts:
            library.set_num_threads(1)
        yield True
    finally:
        for library, count in counts:
            library.set_num_threads(count)
        _in_use.release()


@cache
def _libraries() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers
