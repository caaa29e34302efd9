"""Which model a stream starts from, and the record of the stream that travels in the model.

The record is `provenance["stream"]`; docs/checkpoints.md lists its keys.
"""

from __future__ import annotations

import uuid
from dataclasses import replace
from typing import Any

import numpy as np

from streaming_glm import learning
from streaming_glm.errors import CheckpointError
from streaming_glm.state import State
from streaming_glm.storage.checkpoint import Folder

KEY = "stream"


def record_of(state: State | None) -> dict[str, Any]:
    return {} if state is None else state.provenance.get(KEY, {})


def noting(state: State, **entries: Any) -> State:
    record = {**record_of(state), **entries, "batches": state.n_batches}
    return replace(state, provenance={**state.provenance, KEY: record})


def starting_state(own: State, stored: State | None, folder: Folder | None) -> State:
    """An existing checkpoint wins, unless that would drop what the object itself has learned."""
    if stored is None:
        folders = record_of(own).get("folders", {})
        seed = _signature(own) if own.trained else None
        position = {"query": None, "batch": None, "time": None}
        return noting(own, id=uuid.uuid4().hex, seed=seed, inherited=folders, **position)
    if own.trained and not _descends(own, stored) and not _is_seed(own, stored):
        raise CheckpointError(
            f"The checkpoint {folder} did not start from this model, so going on would drop what "
            "one of them has learned. To resume the checkpoint, use a new, untrained model. To "
            "go on from this model, use a new checkpoint folder, with only new rows as input."
        )
    return learning.adopt(stored, own.settings)


def _descends(own: State, stored: State) -> bool:
    record = record_of(own)
    is_untouched = record.get("batches") == own.n_batches
    return is_untouched and record.get("id") == record_of(stored).get("id")


def _is_seed(own: State, stored: State) -> bool:
    """To rounding and under any penalty, because a notebook that runs again fits its seed again."""
    if not (seed := record_of(stored).get("seed")):
        return False
    mine = _signature(own)
    parts = ("rows", "coefficients") if mine["penalty"] == seed["penalty"] else ("rows",)
    return all(np.allclose(mine[part], seed[part], rtol=1e-6, atol=1e-9) for part in parts)


def _signature(state: State) -> dict[str, list[float]]:
    estimate = state.learned()[1]
    sums, values = estimate.past.sums, estimate.coefficients.values.ravel()
    return {
        "rows": [state.n_rows, estimate.terms.size, float(sums.weight), float(np.sum(sums.label))],
        "penalty": [state.alpha, state.settings.l1_ratio],
        "coefficients": [float(values[0]), float(values @ np.cos(np.arange(len(values))))],
    }
