"""The bounded record of how learning went."""

from typing import Any

from streaming_glm.reduction.scores import Scores
from streaming_glm.reduction.tally import Tally
from streaming_glm.state import State

KEPT_BATCHES = 500
TRAIL_POINTS = 64
TRAIL_TERMS = 30

Records = tuple[dict[str, Any], ...]


def with_batch(
    state: State, tally: Tally, scores: Scores | None, passes: int, seconds: float
) -> Records:
    record = {
        "batch": state.n_batches,
        "rows": tally.learned,
        "skipped": tally.skipped,
        "skipped_by": {f"{column}: {reason}": n for (column, reason), n in tally.faults.items()},
        "passes": passes,
        "seconds": seconds,
        **(scores.metrics() if scores else {}),
    }
    return (*state.history[1 - KEPT_BATCHES :], record)


def with_coefficients(state: State) -> Records:
    """The trail, which spans the whole stream by growing sparser as the stream grows."""
    batch = state.n_batches - 1
    stride = 1 << (batch // TRAIL_POINTS).bit_length()
    if batch % stride or state.estimate is None or state.columns is None:
        return state.trail
    named = state.estimate.landmarks(state.columns, TRAIL_TERMS)
    point = {"batch": batch, "rows": state.n_rows, "alpha": state.alpha, "coefficients": named}
    return (*(earlier for earlier in state.trail if earlier["batch"] % stride == 0), point)
