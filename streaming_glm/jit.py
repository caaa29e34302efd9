"""How loops are compiled. Importing this costs half a second, so only large work does."""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic


def _compiled(function: Callable[..., Any], fastmath: Any) -> Any:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # there is nowhere to write a cache, so each process compiles anew
        return njit(**options)(function)


# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
REORDERING = ("reassoc", "contract", "nsz")
kernel = partial(_compiled, fastmath=set(REORDERING))
exact_kernel = partial(_compiled, fastmath=False)

# Typed loosely, since callers leave out the first parameter.
instruction: Any = intrinsic


@instruction
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Starts to load this entry of a contiguous array, taken as flat, into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        address = builder.bitcast(builder.gep(data, [arguments[1]]), byte)
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, types.int64), generate


@instruction
def add_four(_: Any, array: Any, index: Any, addends: Any) -> Any:
    """Adds a tuple of four floats to as many entries of a contiguous array, in one instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data, four = context.make_array(array)(context, builder, arguments[0]).data, arguments[2]
        vector = ir.Constant(ir.VectorType(ir.DoubleType(), 4), None)
        for lane in range(4):
            addend = builder.extract_value(four, lane)
            vector = builder.insert_element(vector, addend, ir.IntType(32)(lane))
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.type.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=8), vector), address, align=8)

    return types.void(array, types.int64, types.UniTuple(types.float64, 4)), generate


@instruction
def count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


@instruction
def floats_at(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], ir.DoubleType().as_pointer())

    return types.CPointer(types.float64)(types.int64), generate
