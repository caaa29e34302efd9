"""A state as plain values and arrays. The keys here are the stored format: they never change."""

from __future__ import annotations

import re
from dataclasses import asdict
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from streaming_glm import families
from streaming_glm.design.basis import Basis, Coefficients, Predictor
from streaming_glm.design.columns import Categorical, Columns, Feature, Hashed
from streaming_glm.design.labels import as_text, from_text
from streaming_glm.design.terms import Terms
from streaming_glm.reduction.evidence import Evidence, Spread, Sums
from streaming_glm.reduction.quadratic import Quadratic
from streaming_glm.reduction.tally import Runs, Tally
from streaming_glm.settings import Classes, GradientDescent, Settings
from streaming_glm.solvers.forgetting import Clock
from streaming_glm.state import Contest, Estimate, State

Document = dict[str, Any]


def written(state: State) -> Document:
    tally = state.tally
    return {
        "settings": written_settings(state.settings),
        "columns": state.columns and _written_columns(state.columns),
        "estimate": state.estimate and _written_estimate(state.estimate),
        "contest": state.contest and _written_contest(state.contest),
        "tally": {**vars(tally), "faults": [[*key, count] for key, count in tally.faults.items()]},
        "clock": state.clock,
        "batches": state.n_batches,
        "history": state.history,
        "trail": state.trail,
        "provenance": state.provenance,
    }


def _written_columns(columns: Columns) -> dict[str, Any]:
    roles = {role: getattr(columns, role) for role in ("label", "weight", "offset", "time")}
    return {"features": list(map(asdict, columns.features)), **roles, "classes": None}


def read(document: Document) -> State:
    tally, columns = document["tally"], document["columns"]
    settings = read_settings(document["settings"])
    faults = {(column, reason): count for column, reason, count in tally["faults"]}
    runs = {column: Runs(*lengths) for column, lengths in tally["runs"].items()}
    if columns:
        features = tuple(Feature(**feature) for feature in columns["features"])
        classes = settings.classes and settings.classes.settled
        columns = Columns(**{**columns, "features": features, "classes": classes})
        if (document["estimate"] or {}).get("width", columns.width) != columns.width:
            raise ValueError("its width does not match its columns")  # compiled loops trust it
    return State(
        settings,
        columns,
        document["estimate"] and _read_estimate(document["estimate"]),
        document["contest"] and _read_contest(document["contest"]),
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
    if (classes := settings.classes) is not None:
        weights = classes.weights
        if isinstance(weights, dict):
            weights = {"labels": _written_labels(list(weights)), "weights": list(weights.values())}
        document["classes"] = {
            "labels": _written_labels(classes.labels),
            "weights": weights,
            "settled": _written_labels(classes.settled),
            "factors": classes.factors,
        }
    return document


def read_settings(document: Document) -> Settings:
    family = document["family"]
    is_multinomial = family["name"] == "multinomial"
    values = dict(document)
    values["family"] = (
        families.Multinomial(family["outputs"]) if is_multinomial else families.named(**family)
    )
    if (classes := document["classes"]) is not None:
        weights = classes["weights"]
        if isinstance(weights, dict):
            weights = dict(zip(_read_labels(weights["labels"]), weights["weights"], strict=True))
        labels, settled = (_read_labels(classes[key]) for key in ("labels", "settled"))
        factors = classes["factors"] and tuple(classes["factors"])
        values["classes"] = Classes(labels, weights, settled, factors)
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


def _written_labels(labels: Any) -> Document | None:
    if labels is None:
        return None
    array = pa.array(labels, None if labels else pa.string())
    return {"type": str(array.type), "texts": as_text(array)}


def _read_labels(document: Document | None) -> Any:
    if document is None:
        return None
    return tuple(from_text(document["texts"], _type_named(document["type"])))


def _type_named(name: str) -> pa.DataType:
    if decimal := re.fullmatch(r"decimal128\((\d+), (\d+)\)", name):
        return pa.decimal128(*map(int, decimal.groups()))
    if zoned := re.fullmatch(r"timestamp\[(\w+), tz=(.+)]", name):
        return pa.timestamp(*zoned.groups())
    return pa.type_for_alias(name)


def _written_contest(contest: Contest) -> Document:
    basis = contest.predictors.basis
    predictors = {"origin": basis.origin, "values": contest.predictors.values}
    return {**vars(contest), "predictors": predictors, "terms": _written_terms(basis.terms)}


def _read_contest(document: Document) -> Contest:
    stored, terms = document["predictors"], _read_terms(document.pop("terms"))
    predictors = Predictor(Basis(terms, stored["origin"]), stored["values"])
    return Contest(**{**document, "predictors": predictors})


def _written_terms(terms: Terms) -> Document:
    return {"numbers": terms.numbers, "degree": terms.degree, "levels": terms.levels}


def _read_terms(document: Document) -> Terms:
    return Terms(document["numbers"], document["degree"], tuple(map(tuple, document["levels"])))


def _written_estimate(estimate: Estimate) -> Document:
    if estimate.mode == "diagonal":
        from streaming_glm.wide import document as wide

        return wide.written(estimate)
    past, quadratic = estimate.past, estimate.past.quadratic
    shifted = estimate.coefficients.shifted
    return {
        "mode": estimate.mode,
        "terms": _written_terms(estimate.terms),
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
    if document["mode"] == "diagonal":
        from streaming_glm.wide import document as wide

        return wide.read(document)
    terms = _read_terms(document["terms"])
    stored, predictor = document["quadratic"], document["predictor"]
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
