"""Keeps a second process off a file or folder on a local disk."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

PATIENCE_SECONDS = 3  # A job that was just stopped or killed may still be going down.


@contextmanager
def locked(path: str, refusal: Exception) -> Iterator[None]:
    """The lock dies with its process, so a crash leaves none behind."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(path, os.O_RDONLY)
    deadline = time.monotonic() + PATIENCE_SECONDS
    try:
        while True:
            with suppress(OSError):  # Some mounts have no locks.
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    if time.monotonic() > deadline:
                        raise refusal from None
                    time.sleep(0.02)
                    continue
            break
        yield
    finally:
        with suppress(OSError):  # A forked child would otherwise keep it.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)
