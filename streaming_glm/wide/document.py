"""A wide estimate as plain values and arrays. The keys are the stored format: they stay."""

from typing import Any

import numpy as np

from streaming_glm.reduction.evidence import Sums
from streaming_glm.state import Estimate
from streaming_glm.wide.estimate import Memory, WideEstimate
from streaming_glm.wide.keys import Keys
from streaming_glm.wide.prior import Prior
from streaming_glm.wide.store import MASS, WEIGHT_TOTAL
from streaming_glm.wide.table import Table
from streaming_glm.wide.walk.rule import Rule


def written(estimate: Estimate) -> dict[str, Any]:
    assert isinstance(estimate, WideEstimate)
    memory = estimate.memory
    _, keys, fields, scale = memory.table.stored()
    return {
        "mode": estimate.mode,
        "width": memory.keys.width,
        "levels": [list(levels) for levels in memory.keys.levels],
        "keys": keys,
        "fields": fields,
        "scale": scale,
        "origin": list(memory.origin.items()),
        "prior": {"strengths": memory.prior.strengths, "first": memory.prior.first},
        "sums": memory.sums._asdict(),
        "noise": memory.noise,
        "null_intercept": memory.null_intercept,
        "followed": memory.followed.tolist(),
        "unsettled": memory.unsettled,
        "share": memory.share,
        **({"rule": memory.rule._asdict(), "respite": memory.respite} if memory.rule else {}),
        "exact": estimate.is_exact,
        "converged": estimate.converged,
    }


def read(document: dict[str, Any]) -> Estimate:
    keys, fields = Keys.of_levels(document["width"], document["levels"]), document["fields"]
    seen, followed = document["keys"].astype(np.int32), np.array(document["followed"], np.int32)
    origin, rule = dict(document["origin"]), document.get("rule")
    # The compiled loops trust these.
    used = np.concatenate([seen, followed, np.array(list(origin), dtype=np.int32) + 1])
    counts = [MASS + 1] if rule else [MASS + 1, WEIGHT_TOTAL + 1]
    is_shaped = fields.shape in [(count, len(seen)) for count in counts]
    if not (is_shaped and 0 <= used.min() <= used.max() < keys.count):
        raise ValueError("its keys do not match its terms")
    memory = Memory(
        keys,
        Table.restored(keys.count, seen, fields, document["scale"]),
        origin,
        Prior(**document["prior"]),
        Sums(**document["sums"]),
        document["noise"],
        document["null_intercept"],
        followed,
        document["unsettled"],
        document["share"],
        rule and Rule(**{name: float(value) for name, value in rule.items()}),
        document["respite"] if rule else 0.0,
    )
    return WideEstimate(memory, document["exact"], document["converged"])
