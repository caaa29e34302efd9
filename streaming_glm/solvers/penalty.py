"""The penalty as arrays over the user's own terms, the intercept's entry being zero."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.columns import Columns
from streaming_glm.design.terms import Terms
from streaming_glm.errors import SettingsError
from streaming_glm.reduction.evidence import Evidence
from streaming_glm.settings import Settings


@dataclass(frozen=True, eq=False)
class Penalty:
    """l1·|β| + ‖root·β‖² / 2. A `root` of one dimension stands for a diagonal matrix."""

    l1: Array | None = None
    root: Array | None = None

    @classmethod
    def of(
        cls, settings: Settings, columns: Columns, evidence: Evidence, strength: float
    ) -> Penalty:
        """`strength` is alpha for a mean loss, and alpha times the weight for a summed one."""
        if not strength and settings.penalty_weights is None and settings.tikhonov is None:
            return cls()
        terms, ratio = evidence.terms, settings.l1_ratio
        weights = term_weights(settings, columns, terms)
        tikhonov = None if settings.tikhonov is None else _tikhonov(settings.tikhonov, terms)
        if not strength:
            return cls()
        scale = 1.0
        if settings.standardize and evidence.spread:
            scale = np.sqrt(np.maximum(evidence.spread.squares, 0) / evidence.spread.weight)
        l1 = strength * ratio * weights * scale if ratio > 0 else None
        root = np.sqrt(strength * (1 - ratio) * weights) * scale if ratio < 1 else None
        penalty = cls(l1, root if tikhonov is None or root is None else tikhonov * root)
        return penalty._for_each(settings.family.outputs)

    def _for_each(self, classes: int) -> Penalty:
        if classes == 1:
            return self
        return Penalty(
            *(
                None if part is None else for_each_class(part, classes)
                for part in (self.l1, self.root)
            )
        )

    @property
    def is_none(self) -> bool:
        return self.l1 is None and self.root is None

    def value(self, coefficients: Array) -> float:
        coefficients = coefficients.ravel()
        l1 = 0.0 if self.l1 is None else float(self.l1 @ np.abs(coefficients))
        return l1 + 0.5 * float(coefficients @ self.ridge_gradient(coefficients))

    def ridge_gradient(self, coefficients: Array) -> Array:
        if self.root is None:
            return np.zeros_like(coefficients)
        if self.root.ndim == 1:
            return self.root**2 * coefficients
        return self.root.T @ (self.root @ coefficients)


def for_each_class(matrix: Array, classes: int) -> Array:
    """A matrix over terms, or its diagonal, as one over the classes of each term in turn."""
    return np.repeat(matrix, classes) if matrix.ndim == 1 else np.kron(matrix, np.eye(classes))


def term_weights(settings: Settings, columns: Columns, terms: Terms) -> Array:
    weights, given = np.ones(terms.size), settings.penalty_weights
    weights[0] = 0
    if given is None:
        return weights
    if not isinstance(given, dict):
        if not terms.levels and len(given) == terms.size - 1:
            return np.append(0, given)
        if len(given) != len(columns.features) or terms.degree > 1:
            count = len(columns.features) if terms.levels else terms.size - 1
            raise SettingsError(
                f"penalty_weights has {len(given)} entries where the model needs {count}. Give "
                "that many, or a dict from the names of terms or columns to their weights."
            )
        given = dict(zip((feature.name for feature in columns.features), given, strict=True))
    names = terms.names(columns)
    wide = [feature.name for feature in columns.features if feature.kind != "number"]
    for name, weight in sorted(given.items(), key=lambda item: item[0] not in wide):
        own = (f"{name}[", f"{name}#") if name in wide else ()
        spellings = (name, f"`{name}`")
        matches = [
            at
            for at, term in enumerate(names)
            if at and (term in spellings or term.startswith(own))
        ]
        is_late_level = name.startswith(tuple(f"{f.name}[" for f in columns.categorical))
        if not matches and not is_late_level:
            raise SettingsError(
                f"penalty_weights names {name!r}, which is no term or column of the model. "
                f"The terms are: {', '.join(names[1:50])}."
            )
        weights[matches] = weight
    return weights


def _tikhonov(matrix: Array, terms: Terms) -> Array:
    """The user's matrix over the numeric terms, and the identity over the levels."""
    numeric, levels = terms.starts[0] - 1, terms.size - terms.starts[0]
    if matrix.shape[1] != numeric:
        raise SettingsError(
            f"tikhonov has {matrix.shape[1]} columns, but the model has {numeric} numeric terms. "
            "Give it a column for each, and none for the intercept."
        )
    whole = np.zeros((len(matrix) + levels, terms.size))
    whole[: len(matrix), 1 : 1 + numeric] = matrix
    whole[len(matrix) :, 1 + numeric :] = np.eye(levels)
    return whole
