"""The one thing that travels from the rows to the driver."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.columns import Columns
from streaming_glm.errors import DataError, StreamingGLMError
from streaming_glm.reduction.evidence import Evidence, merged
from streaming_glm.reduction.scores import Scores
from streaming_glm.reduction.tally import Tally
from streaming_glm.reduction.times import Times


@dataclass(frozen=True, eq=False)
class Summary:
    """`Summary()` is the identity of `merge`."""

    tally: Tally = Tally()
    columns: Columns | None = None  # with the widths that the rows showed
    evidence: Evidence | None = None  # weighted as of `times.latest`, if there are times
    scores: Scores | None = None
    times: Times | None = None
    # Carried rather than raised, so that it reaches the user whole and strands no other worker.
    failure: StreamingGLMError | None = None

    def merge(self, later: Summary) -> Summary:
        """The order matters only to the count of spoiled rows in a row."""
        if self.failure or not (later.tally.seen or later.failure):
            return self
        if later.failure or not self.tally.seen:
            return later
        times = merged(self.times, later.times)
        try:
            columns = _agreed(self.columns, later.columns)
            evidence = merged(self._evidence_as_of(times), later._evidence_as_of(times))
        except DataError as error:
            return Summary(failure=error)
        scores = merged(self.scores, later.scores)
        return Summary(self.tally.merge(later.tally), columns, evidence, scores, times)

    def outline(self) -> Summary:
        """This summary without its gradient and curvature. Outlines merge as summaries do."""
        if self.evidence is None:
            return self
        return self._with_quadratic(self.evidence.quadratic.outline())

    def buffer(self, outline: Summary) -> Array:
        """This summary's part of the gradient and curvature that the merged outline lacks."""
        if outline.evidence is None:
            return np.zeros(0)
        evidence = self._evidence_as_of(outline.times)
        if evidence is None:
            return outline.evidence.quadratic.empty_buffer()
        return evidence.quadratic.buffer(outline.evidence.quadratic)

    def filled(self, buffer: Array) -> Summary:
        """This outline, made whole by the sum of the buffers."""
        if self.evidence is None:
            return self
        return self._with_quadratic(self.evidence.quadratic.filled(buffer))

    def _with_quadratic(self, quadratic: object) -> Summary:
        return replace(self, evidence=self.evidence and replace(self.evidence, quadratic=quadratic))

    def _evidence_as_of(self, times: Times | None) -> Evidence | None:
        if self.evidence is None or self.times is None or times is None:
            return self.evidence
        return self.evidence.scaled(float(times.decay(self.times.latest, times.latest)))


def in_all(summaries: Iterable[Summary]) -> Summary:
    """Merges them in order. An error in making one becomes the failure, and ends the merge."""
    total = None
    try:
        for summary in summaries:
            if total is None:
                total = summary
            else:
                with np.errstate(all="ignore"):
                    total = total.merge(summary)
            if total.failure:
                break
    except StreamingGLMError as error:
        return Summary(failure=error)
    return total or Summary()


def _agreed(a: Columns | None, b: Columns | None) -> Columns | None:
    if a is None or b is None or a is b:
        return a or b
    for mine, theirs in zip(a.features, b.features, strict=True):
        if mine.width != theirs.width:
            raise DataError(
                f"Column {mine.name!r} holds vectors of {mine.width} and of {theirs.width} "
                "entries. Give them all one length."
            )
    return a
