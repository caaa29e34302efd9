"""Turns Ctrl-C and SIGTERM into a request to stop, and keeps a second job off a checkpoint."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any

from streaming_glm.errors import CheckpointError

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def on_signals(stopping: Event) -> Iterator[None]:
    def handle(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one ends the job at once.
        stopping.set()

    before = {number: signal.signal(number, handle) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def on_signals_to_java(stopping: Event, context: Any) -> None:
    """spark-submit is a JVM, which would exit on a signal and take this program's output along."""
    from pyspark.java_gateway import ensure_callback_server_started

    ensure_callback_server_started(context._gateway)
    java = context._jvm.sun.misc
    for number in _SIGNALS:
        java.Signal.handle(java.Signal(number.name.removeprefix("SIG")), _InJava(stopping))


class _InJava:
    def __init__(self, stopping: Event) -> None:
        self._stopping = stopping

    def handle(self, signal: object) -> None:
        self._stopping.set()

    class Java:
        implements = ["sun.misc.SignalHandler"]


@contextmanager
def alone_on(folder: str) -> Iterator[None]:
    """A lock that dies with its process. Where there is none, Spark's own logs catch the rival."""
    import fcntl

    os.makedirs(folder, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + 3  # A job that was just killed may still be going down.
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() < deadline:
                    time.sleep(0.1)
                    continue
                raise CheckpointError(
                    f"Another job is using the checkpoint {folder}. Stop it, or choose another."
                ) from None
            except OSError:
                pass
            break
        yield
    finally:
        os.close(descriptor)
