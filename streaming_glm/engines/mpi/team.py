"""The ranks as a team: rank 0 gives each order, and all ranks carry it out together.

Only rank 0 decides what comes next, so ranks cannot fall out of step through rounding. A rank
never leaves an order by raising: its error travels as a value, and all ranks then raise it.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from streaming_glm.engines.files import FileRows, Watcher
from streaming_glm.engines.mpi import world
from streaming_glm.errors import StreamingGLMError
from streaming_glm.files import File, Part, divide
from streaming_glm.reduction.summary import Summary
from streaming_glm.reduction.task import Task
from streaming_glm.settings import Settings

T = TypeVar("T")


class RankError(StreamingGLMError):
    """One rank met an error that is not this package's own, such as running out of memory."""


class _Alarmed(Exception):
    """Another rank has failed, so the rest of this pass would be wasted."""


@contextmanager
def team_of(comm: Any = None) -> Iterator[Team]:
    # A copy, so that our messages never meet the caller's.
    own = (world.world() if comm is None else comm).Dup()
    try:
        with world.threads_capped(world.cores_for_this_rank(own)):
            yield Team(own)
    finally:
        own.Free()


class Team:
    def __init__(self, comm: Any) -> None:
        self.comm, self.mpi = comm, world.library()
        self.rows: Any = None  # This rank's share.
        self._labels: Any = None  # Its labels alone, in which a classifier finds its classes.
        self.watcher: Watcher = lambda rows: None

    def run(self, program: Callable[[], T]) -> T:
        """Runs the program on rank 0 while the others serve it. All get its result or its error."""
        if self.comm.rank == 0:
            try:
                result = program()
            except BaseException as error:
                self.comm.bcast((None, None, self._portable(error)))
                raise
            self.comm.bcast((None, result, None))
            return result
        while True:
            order, argument, failure = self.comm.bcast(None)
            if failure is not None:
                raise failure
            if order is None:
                return argument
            with suppress(StreamingGLMError):  # Rank 0 has it too, and decides what follows.
                self._carry_out(order, argument)

    def order(self, method: Callable[[Team, Any], T], argument: Any = None) -> T:
        self.comm.bcast((method, argument, None))
        return self._carry_out(method, argument)

    def agreed(self, step: Callable[[], T]) -> T:
        """Every rank takes the step. If any fails, all raise the first such rank's error."""
        try:
            result, failure = step(), None
        except Exception as error:
            failure = self._portable(error)
        if failure := self.comm.allreduce(failure, _first):
            raise failure
        return result

    def take_labels(self, settings: Settings) -> pa.Schema | None:
        self._labels = self.agreed(lambda: self.rows.labels_as_frame(settings))
        return self.comm.allreduce(self._labels.schema(), _first)

    def reduce(self, work: tuple[Task, bool]) -> Summary:
        """Small outlines merge in rank order. Gradients and curvature then add as flat buffers."""
        task, of_labels = work
        try:
            summary = (self._labels if of_labels else self.rows).reduce(task)
        except _Alarmed:
            summary = Summary()
        except Exception as error:
            summary = Summary(failure=self._portable(error))
        alarms = []
        if summary.failure:
            alarms = [self.comm.Isend(b"", rank) for rank in range(self.comm.size)]
        outline = self.comm.allreduce(summary.outline(), Summary.merge)
        if outline.failure:
            for _ in range(self.comm.allreduce(bool(alarms))):
                self.comm.Recv(bytearray())
            self.mpi.Request.Waitall(alarms)
            return outline
        buffer = self.agreed(lambda: np.ascontiguousarray(summary.buffer(outline), np.float64))
        if self.comm.rank:
            self.comm.Reduce(buffer, None)
            return outline
        self.comm.Reduce(self.mpi.IN_PLACE, buffer)
        return outline.filled(buffer)

    def share_out(self, found: Sequence[File], schema: pa.Schema) -> None:
        self.comm.bcast((Team._take_share, schema, None))
        self._take_share(schema, divide(found, self.comm.size))

    def entries(self, _: None) -> dict[str, list[Any]]:
        gathered = self.comm.gather(self.agreed(self.rows.entries)) or []
        return {location: entry for part in gathered for location, entry in part.items()}

    def _carry_out(self, method: Callable[[Team, Any], T], argument: Any) -> T:
        try:
            return method(self, argument)
        except StreamingGLMError:
            raise
        except BaseException:
            # Halfway through a collective there is no way to tell the others, who would hang.
            traceback.print_exc()
            self.comm.Abort(1)
            raise

    def _take_share(self, schema: pa.Schema, shares: list[list[Part]] | None = None) -> None:
        self.rows = FileRows(self.comm.scatter(shares), schema, self.between_batches)

    def between_batches(self, rows: int) -> None:
        self.watcher(rows * self.comm.size)
        if self.comm.Iprobe():
            raise _Alarmed

    def _portable(self, error: BaseException) -> StreamingGLMError:
        if isinstance(error, StreamingGLMError):
            return error
        return RankError(f"Rank {self.comm.rank} failed with {type(error).__name__}: {error}")


def _first(earlier: T | None, later: T | None) -> T | None:
    return later if earlier is None else earlier
