"""Predictions. Every row is kept, and one that cannot be scored gets NaN."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.block import Block
from streaming_glm.design.columns import Columns
from streaming_glm.design.matrix import DesignMatrix, rows_per_block
from streaming_glm.design.roles import columns_for
from streaming_glm.design.screening import faults_in, spoiled
from streaming_glm.state import State

if TYPE_CHECKING:
    import pyarrow as pa


def columns_to_score(state: State, schema: pa.Schema | None) -> Columns:
    return columns_for(state.settings, state.learned()[0], schema).for_scoring()


def predict(state: State, batch: pa.RecordBatch) -> Array:
    from streaming_glm.design.arrow import blocks_of

    if not state.trained:
        return np.full(len(batch), np.nan)
    blocks = blocks_of([batch], columns_to_score(state, batch.schema))
    return means(state, linear_predictors(state, blocks))


def unseen_levels(state: State, batch: pa.RecordBatch) -> Counter[str]:
    """How many rows of each category have a level that the model has not learned."""
    from streaming_glm.design.labels import coded, level_of

    (columns, estimate), counts = state.learned(), Counter[str]()
    for feature, known in zip(columns.categorical, estimate.terms.level_positions, strict=True):
        codes, levels = coded(feature.name, batch.column(feature.name))
        is_new = np.array([level_of(level) not in known for level in levels] + [False])
        counts[feature.name] = int(is_new[codes].sum())
    return +counts


def means(state: State, eta: Array) -> Array:
    """One a row or, for the multinomial family, a probability for each class."""
    with np.errstate(all="ignore"):
        return state.settings.family.link.mean(eta)


def probabilities(state: State, eta: Array) -> Array:
    """A classifier's probability for each class."""
    return means(state, eta if eta.ndim == 2 else np.column_stack([-eta, eta]))


def linear_predictors(state: State, blocks: Iterable[Block]) -> Array:
    predictor, settings = state.learned()[1].coefficients.shifted, state.settings
    parts = [np.empty((0, *predictor.values.shape[1:]))]
    with np.errstate(all="ignore"):
        for block in blocks:
            for piece in block.split(rows_per_block(block, settings.degree)):
                eta = DesignMatrix(piece, predictor.basis).linear_predictor(predictor)
                if faults := faults_in(piece, settings.family, settings.degree):
                    eta[spoiled(faults)] = np.nan
                parts.append(eta)
    return np.concatenate(parts)
