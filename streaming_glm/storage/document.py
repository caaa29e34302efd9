"""A state as plain values and arrays. The keys here are the stored format: they never change."""

from __future__ import annotations

from dataclasses import asdict
from datetime import timedelta
from typing import Any

import numpy as np

from streaming_glm import families
from streaming_glm.design.basis import Basis, Coefficients, Predictor
from streaming_glm.design.columns import Categorical, Columns, Feature, Hashed
from streaming_glm.design.terms import Terms
from streaming_glm.forgetting import Clock
from streaming_glm.reduction.evidence import Evidence, Spread, Sums
from streaming_glm.reduction.quadratic import Quadratic
from streaming_glm.reduction.tally import Runs, Tally
from streaming_glm.settings import GradientDescent, Settings
from streaming_glm.state import Estimate, State

Document = dict[str, Any]


def written(state: State) -> Document:
    tally = state.tally
    return {
        "settings": written_settings(state.settings),
        "columns": state.columns and asdict(state.columns),
        "estimate": state.estimate and _written_estimate(state.estimate),
        "tally": {**vars(tally), "faults": [[*key, count] for key, count in tally.faults.items()]},
        "clock": state.clock,
        "batches": state.n_batches,
        "history": state.history,
        "trail": state.trail,
        "provenance": state.provenance,
    }


def read(document: Document) -> State:
    tally, columns = document["tally"], document["columns"]
    faults = {(column, reason): count for column, reason, count in tally["faults"]}
    runs = {column: Runs(*lengths) for column, lengths in tally["runs"].items()}
    if columns:
        features = tuple(Feature(**feature) for feature in columns["features"])
        classes = columns["classes"] and tuple(columns["classes"])
        columns = Columns(**{**columns, "features": features, "classes": classes})
    return State(
        read_settings(document["settings"]),
        columns,
        document["estimate"] and _read_estimate(document["estimate"]),
        Tally(**{**tally, "faults": faults, "runs": runs}),
        document["clock"] and Clock(*document["clock"]),
        document["batches"],
        tuple(document["history"]),
        tuple(document["trail"]),
        document["provenance"],
    )


def written_settings(settings: Settings) -> Document:
    document = dict(vars(settings))
    document["family"] = {"name": settings.family.name, **settings.family.parameters()}
    if settings.half_life_seconds is not None:
        document["half_life"] = {"seconds": settings.half_life_seconds}
    if isinstance(solver := settings.solver, GradientDescent):
        initial = None if solver.initial is None else np.asarray(solver.initial, dtype=float)
        document["solver"] = {**vars(solver), "initial": initial}
    if settings.features is not None:
        document["features"] = [f if isinstance(f, str) else vars(f) for f in settings.features]
    return document


def read_settings(document: Document) -> Settings:
    values = {**document, "family": families.named(**document["family"])}
    if isinstance(document["half_life"], dict):
        values["half_life"] = timedelta(**document["half_life"])
    if isinstance(document["solver"], dict):
        values["solver"] = GradientDescent(**document["solver"])
    if document["features"] is not None:
        values["features"] = [
            f if isinstance(f, str) else Hashed(**f) if "bits" in f else Categorical(**f)
            for f in document["features"]
        ]
    return Settings(**values)


def _written_estimate(estimate: Estimate) -> Document:
    terms, past, quadratic = estimate.terms, estimate.past, estimate.past.quadratic
    shifted = estimate.coefficients.shifted
    return {
        "mode": estimate.mode,
        "terms": {"numbers": terms.numbers, "degree": terms.degree, "levels": terms.levels},
        "coefficients": estimate.coefficients.values,
        "predictor": {"origin": shifted.basis.origin, "values": shifted.values},
        "null_intercept": estimate.null_intercept,
        "exact": estimate.is_exact,
        "converged": estimate.converged,
        "sums": past.sums._asdict(),
        "quadratic": {
            "origin": quadratic.basis.origin,
            "anchor": quadratic.anchor.values,
            "mass": quadratic.mass,
            "value": quadratic.value,
            "gradient": quadratic.gradient,
            "curvature": quadratic.curvature,
        },
        "reach": past.reach,
        "spread": past.spread,
    }


def _read_estimate(document: Document) -> Estimate:
    shape, stored, predictor = document["terms"], document["quadratic"], document["predictor"]
    terms = Terms(shape["numbers"], shape["degree"], tuple(map(tuple, shape["levels"])))
    anchor = Predictor(Basis(terms, stored["origin"]), stored["anchor"])
    sums = (stored[key] for key in ("mass", "value", "gradient", "curvature"))
    spread = document["spread"] and Spread(*document["spread"])
    past = Evidence(Sums(**document["sums"]), Quadratic(anchor, *sums), document["reach"], spread)
    shifted = Predictor(Basis(terms, predictor["origin"]), predictor["values"])
    return Estimate(
        document["mode"],
        Coefficients(shifted, document["coefficients"]),
        past,
        document["null_intercept"],
        document["exact"],
        document["converged"],
    )
