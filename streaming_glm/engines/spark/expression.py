"""A model's prediction as one Spark SQL expression, which runs with no Python at all."""

from __future__ import annotations

from typing import Any

from streaming_glm.design import polynomial
from streaming_glm.design.columns import Columns, Feature
from streaming_glm.design.labels import TRUTHS
from streaming_glm.design.screening import LARGEST
from streaming_glm.engines.spark.packing import NUMERIC_TYPES
from streaming_glm.families.links import LARGEST_EXPONENT, Link
from streaming_glm.state import State

# Past this, Spark spends longer on compiling the expression than Python does on the rows.
MOST_TERMS = 512
_LEVEL_TYPES = {"string", "long", "integer", "short", "byte", "boolean"}


class _BeyondSql(Exception):
    pass


def scored(state: State, frame: Any, columns: Columns, name: str, probability: str) -> Any | None:
    """The frame and its predictions, or None if the model or a column's type needs Python."""
    from pyspark.sql.functions import array, expr, when

    try:
        builder = _Builder(state, frame, columns)
        eta = builder.linear_predictor()
        mean = _mean(link := state.settings.family.link, "`<eta>`")
    except _BeyondSql:
        return None
    # In steps, so that Spark works out each vector, and η, once a row.
    stage = frame.withColumns(builder.arrays) if builder.arrays else frame
    stage = stage.withColumn("<eta>", expr(eta))
    added = {name: expr(mean)}
    if columns.classes is not None:
        first, second = (expr(_mean(link, text)) for text in ("(-`<eta>`)", "`<eta>`"))
        added[name] = when(second > first, columns.classes[1]).when(
            second <= first, columns.classes[0]
        )
        if type(columns.classes[0]) is int:
            added[name] = added[name].cast("long")
        added[probability] = when(second.isNotNull(), array(first, second))
    return stage.withColumns(added).drop("<eta>", *builder.arrays)


class _Builder:
    def __init__(self, state: State, frame: Any, columns: Columns) -> None:
        estimate = state.learned()[1]
        self.predictor, self.columns = estimate.coefficients.shifted, columns
        self.terms = self.predictor.basis.terms
        is_plain = self.predictor.values.ndim == 1 and estimate.mode in ("full", "gradient")
        if self.terms.size > MOST_TERMS or not is_plain:
            raise _BeyondSql
        names = frame.columns
        folded = [name.lower() for name in names]
        # Spark's parser expands `${…}`, and cannot tell `x` from `X`.
        if any("${" in name or folded.count(name.lower()) > 1 for name in columns.needed):
            raise _BeyondSql
        self.types = {field.name: field.dataType for field in frame.schema}
        self.arrays: dict[str, Any] = {}
        self.guards: list[str] = []

    def linear_predictor(self) -> str:
        numbers = [text for feature in self.columns.numeric for text in self._numbers(feature)]
        origin, values = self.predictor.basis.origin, self.predictor.values
        shifted = [f"({text} - {_literal(at)})" for text, at in zip(numbers, origin, strict=True)]
        parts = [
            " * ".join([_literal(value), *(shifted[factor] for factor in factors)])
            for value, factors in zip(
                values, polynomial.monomials(len(numbers), self.terms.degree), strict=False
            )
        ]
        pairs = zip(self.columns.categorical, self.terms.level_positions, strict=True)
        parts += [self._category(feature.name, positions) for feature, positions in pairs]
        if self.columns.offset:
            parts.append(self._number(self.columns.offset))
        eta = _sum(parts)
        return f"if({' AND '.join(self.guards)}, {eta}, NULL)" if self.guards else eta

    def _numbers(self, feature: Feature) -> list[str]:
        if feature.kind == "number":
            return [self._number(feature.name)]
        kind, array = self.types[feature.name], _quoted(feature.name)
        if feature.kind == "vector" and kind.typeName() == "vectorudt":
            array = self._dense(array)
        elif kind.typeName() != "array" or kind.elementType.typeName() not in NUMERIC_TYPES:
            raise _BeyondSql
        if feature.kind != "vector":
            raise _BeyondSql
        self.guards.append(f"size({array}) = {feature.width}")
        return [f"double(get({array}, {at}))" for at in range(feature.width or 0)]

    def _dense(self, vector: str) -> str:
        from pyspark.ml.functions import vector_to_array
        from pyspark.sql.functions import col, when

        name = f"<array {len(self.arrays)}>"
        self.arrays[name] = when(col(vector).isNotNull(), vector_to_array(col(vector)))
        return _quoted(name)

    def _number(self, name: str) -> str:
        if self.types[name].typeName() not in NUMERIC_TYPES:
            raise _BeyondSql
        return f"double({_quoted(name)})"

    def _category(self, name: str, positions: dict[str, int]) -> str:
        if self.types[name].typeName() not in _LEVEL_TYPES:
            raise _BeyondSql
        spellings = {text: positions[word] for text, word in TRUTHS.items() if word in positions}
        # In hexadecimal, a level can only ever be text. One that was never seen adds nothing.
        entries = ", ".join(
            f"string(X'{level.encode().hex()}'), {_literal(self.predictor.values[at])}"
            for level, at in (positions | spellings).items()
        )
        self.guards.append(f"{_quoted(name)} IS NOT NULL")
        return f"coalesce(try_element_at(map({entries}), string({_quoted(name)})), 0D)"


def _mean(link: Link, eta: str) -> str:
    def bounded_exp(text: str) -> str:
        return f"exp(greatest(least({text}, {LARGEST_EXPONENT}D), -{LARGEST_EXPONENT}D))"

    formulas = {
        "identity": eta,
        "log": bounded_exp(eta),
        "logit": f"1D / (1D + {bounded_exp(f'-{eta}')})",
        "cloglog": f"-expm1(-{bounded_exp(eta)})",
    }
    if link.name in formulas:
        mean = formulas[link.name]
    elif link.power:
        mean = f"nanvl(pow({eta}, {_literal(1 / link.power)}), NULL)"
    else:
        raise _BeyondSql
    # A NaN or an infinity in any column shows in η. Spark puts NaN above every number.
    return f"if(abs({eta}) <= {_literal(LARGEST)}, {mean}, NULL)"


def _sum(parts: list[str]) -> str:
    """Balanced, because Spark walks an expression by recursion."""
    middle = len(parts) // 2
    return f"({_sum(parts[:middle])} + {_sum(parts[middle:])})" if middle else parts[0]


def _literal(value: float) -> str:
    return f"{float(value)!r}D"


def _quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"
