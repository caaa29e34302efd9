"""The two questions that solvers ask of rows: one needs no coefficients, one is asked at some."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streaming_glm.arrays import Array
from streaming_glm.design.basis import Basis, Predictor
from streaming_glm.design.block import Block
from streaming_glm.design.matrix import DesignMatrix, Moments, centre_of, design_of
from streaming_glm.design.terms import Terms
from streaming_glm.families import Family
from streaming_glm.reduction import rowwise
from streaming_glm.reduction.evidence import Evidence, Spread, Sums
from streaming_glm.reduction.quadratic import Quadratic, require_room
from streaming_glm.reduction.scores import Scores, score


@dataclass(frozen=True, eq=False)
class AboutLabels:
    """Expands each row's loss about its own label.

    For least squares that is the loss itself, and no earlier estimate, however wild, can cost it
    digits. For other families it gives Newton's method its start.
    """

    family: Family
    degree: int
    standardize: bool = False
    scored: Predictor | None = None
    # The past's constant anchor, which serves any block that has less mass than `room`.
    flat: Predictor | None = None
    room: float = 0.0
    keeps_blocks = False

    @property
    def is_only_pass(self) -> bool:
        return self.family.is_least_squares

    def __call__(self, block: Block, weight: Array | None) -> tuple[Evidence, Scores | None]:
        assert block.label is not None
        family, label, weights = self.family, block.label, or_ones(weight, block)
        terms = Terms.of(block, self.degree, self.scored.basis.terms if self.scored else None)
        require_room(terms.size)
        guess, found, curvature = label, None, weight
        if not family.is_least_squares:
            guess, found = rowwise.about_labels(family, label)
            curvature = weights * found.fisher
        target = guess if block.offset is None else guess - block.offset
        say = weights if curvature is None else curvature
        mass = float(len(block) if curvature is None else say.sum())
        if self.flat is not None and mass < self.room:
            design = design_of(block, self.flat.basis.including(terms))
            anchor = self.flat.on(design.basis)
        else:
            design = design_of(block, Basis(terms, centre_of(block, weight)))
            anchor = Predictor(design.basis, np.zeros(terms.size))
            anchor.values[0] = target[0] + say.dot(target - target[0]) / mass
        step = anchor.values[0] - target
        slope = step if curvature is None else say * step
        value = 0.5 * float(slope.dot(step))
        if found is not None:
            slope += weights * found.gradient
            value += float(weights.dot(found.loss + found.gradient * step))
        # First, since this plain sweep draws the block into the cache for the next one.
        eta = None if self.scored is None else design.linear_predictor(self.scored)
        gram, gradient, _ = design.moments(curvature, slope)
        total = float(len(block) if weight is None else weight.sum())
        sums = Sums(total, aged_rows(block, weight), float(weights.dot(label)))
        if family.is_least_squares and block.weight is not None:
            sums = sums._replace(likelihood=family.likelihood_term(label, block.weight, guess))
        spread = _spread(block, terms, weights) if self.standardize else None
        evidence = Evidence(sums, Quadratic(anchor, mass, value, gradient, gram), None, spread)
        if eta is None:
            return evidence, None
        own = own_weights(block, weight, weights)
        return evidence, score(family, label, own, eta, family.loss(label, eta))


@dataclass(frozen=True, eq=False)
class AtCoefficients:
    """Expands the loss about `anchor`, or about zero if there is none yet."""

    family: Family
    degree: int
    anchor: Predictor | None
    null_intercept: Any  # a number or one for each class; None leaves out the null model
    curvature: str | None = "observed"  # or "fisher"
    standardize: bool = False
    is_scored: bool = False
    wants_likelihood: bool = False
    is_only_pass = False
    keeps_blocks = False

    def __call__(self, block: Block, weight: Array | None) -> tuple[Evidence, Scores | None]:
        terms = Terms.of(block, self.degree, self.anchor.basis.terms if self.anchor else None)
        basis = self.anchor.basis.including(terms) if self.anchor else Basis.unshifted(terms)
        if self.curvature:
            require_room(basis.terms.size, self.family.outputs)
            if self.anchor is None:
                basis = Basis(terms, centre_of(block, weight))
        design, weights = design_of(block, basis), or_ones(weight, block)
        anchor = (self.anchor or Predictor(basis, self.family.zeros(terms.size))).on(design.basis)
        eta = design.linear_predictor(anchor)
        rows = self._rowwise(block, weights, eta)
        gram = reach = scores = None
        if self.curvature:
            gram, gradient, reach = self._moments(design, rows, weights, eta, basis.origin)
        else:
            gradient = design.sums(rows.gradient)
        if self.is_scored:
            scores = self._scores(block, own_weights(block, weight, weights), eta, rows)
        mass = float(rows.curvature.sum())
        quadratic = Quadratic(anchor, mass, rows.value, gradient, gram)
        spread = _spread(block, basis.terms, weights) if self.standardize else None
        sums = rows.sums
        if weight is not block.weight:
            sums = sums._replace(rows=aged_rows(block, weight))
        return Evidence(sums, quadratic, reach, spread), scores

    def _rowwise(self, block: Block, weight: Array, eta: Array) -> rowwise.Rowwise:
        assert block.label is not None
        family, label = self.family, block.label
        likelihood = family.likelihood_term(label, weight, eta) if self.wants_likelihood else np.nan
        null = rowwise.null_model(family, label, weight, block.offset, self.null_intercept)
        is_fisher = self.curvature == "fisher"
        return rowwise.expand(family, label, weight, eta, is_fisher, likelihood, null)

    def _moments(
        self, design: DesignMatrix, rows: rowwise.Rowwise, weight: Array, eta: Array, origin: Array
    ) -> Moments:
        return design.moments(rows.curvature, rows.gradient, origin)

    def _scores(self, block: Block, weight: Array, eta: Array, rows: rowwise.Rowwise) -> Scores:
        assert block.label is not None
        return score(self.family, block.label, weight, eta, rows.loss)


def or_ones(weight: Array | None, block: Block) -> Array:
    return np.ones(len(block)) if weight is None else weight


def own_weights(block: Block, weight: Array | None, weights: Array) -> Array:
    """The rows' weights before forgetting. `weights` is `weight`, or ones."""
    return weights if weight is block.weight else or_ones(block.weight, block)


def aged_rows(block: Block, weight: Array | None) -> float:
    if weight is None or weight is block.weight:
        return float(len(block))
    return float((weight / or_ones(block.weight, block)).sum())


def _spread(block: Block, terms: Terms, weight: Array) -> Spread:
    design, total = DesignMatrix(block, Basis.unshifted(terms)), float(weight.sum())
    mean = design.sums(weight) / total
    return Spread(total, mean, design.squared_sums(weight, mean))
