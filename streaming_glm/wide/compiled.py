"""Small pieces that the compiled loops share."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from streaming_glm.arrays import Array
from streaming_glm.jit import kernel

AHEAD = 48  # how many entries before its use to prefetch one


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
def count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


# BLAS would wake its threads for these, which costs more than they do when cores are busy.


@kernel
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for at in range(len(a)):
        total += a[at] * b[at]
    return total


@kernel
def weighted_squares(weights: Array, values: Array) -> float:
    total = 0.0
    for at in range(len(values)):
        total += weights[at] * values[at] ** 2
    return total


@kernel
def add_multiple(target: Array, factor: float, values: Array) -> None:
    for at in range(len(target)):
        target[at] += factor * values[at]
