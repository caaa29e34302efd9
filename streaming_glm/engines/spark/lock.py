"""Keeps a second job off a checkpoint on a local disk. Elsewhere Spark's own log catches it."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from streaming_glm.engines.spark.place import Place
from streaming_glm.errors import CheckpointError

PATIENCE_SECONDS = 3  # A job that was just stopped or killed may still be going down.


@contextmanager
def alone_on(place: Place) -> Iterator[None]:
    """The lock dies with its process, so a crash leaves none behind."""
    if sys.platform == "win32" or not place.is_on_disk:
        yield
        return
    import fcntl

    os.makedirs(place.for_python, exist_ok=True)
    descriptor = os.open(place.for_python, os.O_RDONLY)
    deadline = time.monotonic() + PATIENCE_SECONDS
    try:
        while True:
            with suppress(OSError):  # Some mounts have no locks.
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    if time.monotonic() > deadline:
                        raise CheckpointError(
                            f"Another job is using the checkpoint {place.for_python}. Stop it, or "
                            "choose another folder."
                        ) from None
                    time.sleep(0.02)
                    continue
            break
        yield
    finally:
        with suppress(OSError):  # A forked child would otherwise keep it.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)
