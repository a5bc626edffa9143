"""Runs of floats that a kernel keeps in vector registers while it loops over something else.

LLVM vectorises innermost loops alone, so a sum over channels would go through memory at each step.
In `for j in abreast(n)`, `lanes(array, j)` is the run that begins at j; it may be added,
multiplied, given to `max` and `put` back. On CUDA, and in plain Python, a run is one float.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

# Its hints count the typing context among a caller's arguments.
intrinsic: Any = extending.intrinsic

# Four runs of sums and one of inputs fill AVX2's sixteen registers.
_WIDTH, _VECTORS = 8, 3
LANES = _WIDTH * _VECTORS
_VECTOR = ir.VectorType(ir.FloatType(), _WIDTH)


def abreast(n: int) -> Iterable[int]:
    """Where runs begin that cover `n`, which is at least `LANES`. The last two may overlap."""
    return range(n)


def lanes(array: Any, index: int) -> Any:
    return array[index]


def put(array: Any, index: int, values: Any) -> None:
    array[index] = values


class _Run(types.Type):
    pass


_RUN = _Run("run")


@register_model(_Run)
class _RunModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Run) -> None:
        super().__init__(manager, kind, ir.ArrayType(_VECTOR, _VECTORS))


def _addresses(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> list[Any]:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    first = builder.bitcast(first, _VECTOR.as_pointer())
    return [builder.gep(first, [index.type(k)]) for k in range(_VECTORS)]


def _vectors(builder: Any, value: Any) -> list[Any]:
    if isinstance(value.type, ir.ArrayType):
        return cgutils.unpack_tuple(builder, value, _VECTORS)
    first = builder.insert_element(_VECTOR(None), value, cgutils.int32_t(0))
    zeros = ir.VectorType(cgutils.int32_t, _WIDTH)(None)
    return [builder.shuffle_vector(first, first, zeros)] * _VECTORS


def _is_row(kind: Any) -> bool:
    return (kind.dtype, kind.ndim, kind.layout) == (types.float32, 1, "C")


@intrinsic
def _load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, array, *arguments)
        return cgutils.pack_array(builder, [builder.load(at, align=4) for at in addresses])

    return (_RUN(array, types.intp), emit) if _is_row(array) else None


@intrinsic
def _store(_: Any, array: Any, index: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, array, *arguments[:2])
        for at, vector in zip(addresses, _vectors(builder, arguments[2]), strict=True):
            builder.store(vector, at, align=4)

    return (types.void(array, types.intp, _RUN), emit) if _is_row(array) else None


def _define(functions: list[Any], instruction: Callable[[Any, Any, Any], Any]) -> None:
    """For two runs, or for a run and a float32."""

    @intrinsic
    def apply(_: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(*(_vectors(builder, each) for each in arguments), strict=True)
            return cgutils.pack_array(builder, [instruction(builder, *pair) for pair in pairs])

        return _RUN(first, second), emit

    def choose(first: Any, second: Any) -> Any:
        if {first, second} - {types.float32} == {_RUN}:
            return lambda first, second: apply(first, second)
        return None

    for function in functions:
        overload(function, strict=False)(choose)


_define([operator.add, operator.iadd], lambda b, x, y: b.fadd(x, y, flags=["contract"]))
_define([operator.mul], lambda b, x, y: b.fmul(x, y, flags=["contract"]))
_define([max], lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
overload(lanes, strict=False)(lambda array, index: lambda array, index: _load(array, index))
overload(put, strict=False)(
    lambda array, index, values: lambda array, index, values: _store(array, index, values)
)


@overload(abreast, strict=False)
def _abreast(n: Any) -> Any:
    def starts(n: int) -> np.ndarray:
        out = np.empty((n + LANES - 1) // LANES if n >= LANES else 0, np.intp)
        for k in range(len(out)):
            out[k] = min(k * LANES, n - LANES)
        return out

    return starts
