"""Waits for files that are still being written, so that none is learned in part."""

import logging
import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Event

log = logging.getLogger(__name__)

QUIET_SECONDS = 1.0


def wait_for_writers(paths: Sequence[str], stopping: Event) -> None:
    """Local paths only: an object store shows a file only when it is whole."""
    began, has_spoken = time.monotonic(), False
    last_seen: dict[str, tuple[int, float]] = {}
    while busy := [path for path in paths if _is_busy(path, last_seen)]:
        if not has_spoken and time.monotonic() - began > 5:
            log.warning("Waiting for %s, which is still being written.", busy[0])
            has_spoken = True
        if stopping.wait(0.1):
            raise InterruptedError
        paths = busy


def _is_busy(path: str, last_seen: dict[str, tuple[int, float]]) -> bool:
    try:
        modified = os.stat(path).st_mtime_ns
    except FileNotFoundError:
        return False
    # Also timed by this machine's clock, in case the file's date is in the future.
    if last_seen.get(path, (None,))[0] != modified:
        last_seen[path] = (modified, time.monotonic())
    quiet = max(time.time() - modified / 1e9, time.monotonic() - last_seen[path][1])
    return quiet < QUIET_SECONDS or _is_open_for_writing(path)


def _is_open_for_writing(path: str) -> bool:
    """Linux grants the owner of a file a read lease only while nobody has it open to write."""
    if sys.platform != "linux":
        return False
    import fcntl

    with suppress(OSError), open(path, "rb") as file:
        # A writer that comes during the lease sends a signal, and the usual one would be fatal.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            return True
    return False
