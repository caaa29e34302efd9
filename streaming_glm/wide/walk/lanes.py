"""Eight floats that a kernel works on at once, with + − · /, >, `min` and `max`.

The compiler vectorises a loop over a row's few terms badly, since it first tests its length and
then finishes it one term at a time. LLVM fits these vectors to whatever the processor has.

Arrays must be contiguous, and are taken as flat. Group g of one is its eight entries, or records,
from the 8g-th on. Places are 32-bit numbers of a table's records. Nothing checks an index.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from streaming_glm.jit import REORDERING, instruction

LANES = 8
FIELDS = 4  # of a record

Lanes = Any  # for annotations

_VECTOR, _RECORD = (ir.VectorType(ir.DoubleType(), size) for size in (LANES, FIELDS))
_WORD = ir.IntType(32)


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_lanes = _LanesType("lanes")
_fields = types.UniTuple(_lanes, FIELDS)


def _built(signature: Any, build: Callable[..., Any]) -> Any:
    """An instruction's definition. `build` gets the builder, then each array as its address."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        def plain(kind: Any, value: Any) -> Any:
            is_array = isinstance(kind, types.Array)
            return context.make_array(kind)(context, builder, value).data if is_array else value

        return build(builder, *map(plain, signature.args, arguments))

    return signature, generate


def _address(builder: Any, array: Any, index: Any, item: Any) -> Any:
    return builder.gep(builder.bitcast(array, item.as_pointer()), [index])


def _picked(builder: Any, vectors: list[Any], positions: Sequence[int]) -> Any:
    """These positions of the vectors, laid end to end."""
    while len(vectors) > 2:
        every = range(2 * vectors[0].type.count)
        pairs = (vectors[at : at + 2] for at in range(0, len(vectors), 2))
        vectors = [_picked(builder, pair, every) for pair in pairs]
    chosen = ir.VectorType(_WORD, len(positions))(list(positions))
    return builder.shuffle_vector(vectors[0], vectors[-1], chosen)


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _WORD(0))
    return _picked(builder, [first], [0] * LANES)


def _if_above(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _define(function: Any, build: Callable[[Any, Any, Any], Any]) -> None:
    """Lets `function` take two sets of lanes, or one and a number."""

    @instruction
    def apply(_: Any, a: Any, b: Any) -> Any:
        kinds = (kind if kind == _lanes else types.float64 for kind in (a, b))
        return _built(_lanes(*kinds), lambda to, a, b: build(to, _spread(to, a), _spread(to, b)))

    # Numba requires both signatures to be the same, annotations included.
    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if _lanes in (a, b) else None)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=REORDERING))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=REORDERING))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=REORDERING))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
# A comparison gives 1 or 0. Where `a` is NaN, `min` and `max` give `b`.
_define(operator.gt, lambda builder, a, b: _if_above(builder, a, b, _VECTOR(1.0), _VECTOR(None)))
_define(max, lambda builder, a, b: _if_above(builder, a, b, a, b))
_define(min, lambda builder, a, b: _if_above(builder, b, a, a, b))


@instruction
def zeros(_: Any) -> Any:
    return _built(_lanes(), lambda builder: _VECTOR(None))


@instruction
def total(_: Any, lanes: Any) -> Any:
    def build(builder: Any, vector: Any) -> Any:
        while half := vector.type.count // 2:
            low, high = (_picked(builder, [vector], range(at, at + half)) for at in (0, half))
            vector = builder.fadd(low, high)
        return builder.extract_element(vector, _WORD(0))

    return _built(types.float64(_lanes), build)


@instruction
def load(_: Any, array: Any, group: Any) -> Any:
    def build(builder: Any, array: Any, group: Any) -> Any:
        return builder.load(_address(builder, array, group, _VECTOR), align=8)

    return _built(_lanes(array, types.int64), build)


@instruction
def store(_: Any, array: Any, group: Any, lanes: Any) -> Any:
    def build(builder: Any, array: Any, group: Any, lanes: Any) -> None:
        builder.store(lanes, _address(builder, array, group, _VECTOR), align=8)

    return _built(types.void(array, types.int64, _lanes), build)


@instruction
def copy_few(_: Any, source: Any, at: Any, count: Any, plus: Any, target: Any, group: Any) -> Any:
    """Fills a group with `count` entries, each plus a number, and then zeros. It reads eight."""

    def build(to: Any, source: Any, at: Any, count: Any, plus: Any, *place: Any) -> None:
        first, kept = to.gep(source, [at]), ir.VectorType(plus.type, LANES)
        eight = ir.VectorType(first.type.pointee, LANES)
        found = to.load(to.bitcast(first, eight.as_pointer()), align=1)
        found = (to.fadd if kept == _VECTOR else to.add)(to.trunc(found, kept), _spread(to, plus))
        lane = _VECTOR(list(map(float, range(LANES))))
        found = _if_above(to, _spread(to, count), lane, found, kept(None))
        to.store(found, _address(to, place[0], place[1], kept), align=1)

    kinds = source, types.int64, types.float64, target.dtype, target, types.int64
    return _built(types.void(*kinds), build)


def _records(builder: Any, table: Any, places: Any, group: Any) -> list[Any]:
    """The addresses of the records at one group of places."""
    eight = _address(builder, places, group, ir.ArrayType(_WORD, LANES))
    own = (builder.load(builder.gep(eight, [_WORD(0), _WORD(lane)])) for lane in range(LANES))
    return [_address(builder, table, builder.zext(at, group.type), _RECORD) for at in own]


@instruction
def fetch(_: Any, table: Any, places: Any, group: Any, copies: Any) -> Any:
    """Each field of the records at a group of places.

    Unless `copies` is None, the records also go to their group of it, past the cache. It must start
    where a line of the cache does.
    """

    def build(builder: Any, table: Any, places: Any, group: Any, target: Any) -> Any:
        found = [builder.load(at, align=8) for at in _records(builder, table, places, group)]
        if copies != types.none:
            joined = _picked(builder, found, range(FIELDS * LANES))
            written = builder.store(joined, _address(builder, target, group, joined.type), align=64)
            written.set_metadata("nontemporal", builder.module.add_metadata([_WORD(1)]))
        fields = ir.ArrayType(_VECTOR, FIELDS)(None)
        for at in range(FIELDS):
            field = _picked(builder, found, range(at, FIELDS * LANES, FIELDS))
            fields = builder.insert_value(fields, field, at)
        return fields

    return _built(_fields(table, places, types.int64, copies), build)


@instruction
def add(_: Any, table: Any, places: Any, group: Any, fields: Any) -> Any:
    """Adds to each field of the records at a group of places, which may repeat."""

    def build(builder: Any, table: Any, places: Any, group: Any, fields: Any) -> None:
        addends = [builder.extract_value(fields, at) for at in range(FIELDS)]
        for lane, at in enumerate(_records(builder, table, places, group)):
            addend = _picked(builder, addends, range(lane, FIELDS * LANES, LANES))
            builder.store(builder.fadd(builder.load(at, align=8), addend), at, align=8)

    return _built(types.void(table, places, types.int64, _fields), build)
