"""Turns Ctrl-C and SIGTERM into a request to stop."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any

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
