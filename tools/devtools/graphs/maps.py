"""Moves that work on each element alone."""

import math
from collections.abc import Sequence

import numpy as np
from onnx import TensorProto, helper

from devtools.graphs.builder import UNIT, Builder, Tensor, fixed, require

UNARY = "Relu Relu Sigmoid Tanh Neg Abs Erf Softplus LeakyRelu HardSwish Elu Gelu Floor Identity"
INTEGER = "Add Sub Mul Div Mod Min Max BitwiseAnd BitwiseOr BitwiseXor"


def unary(b: Builder, x: Tensor) -> Tensor:
    return b.like(b.choice(UNARY.split()), x)


def binary(b: Builder, x: Tensor) -> Tensor:
    operands = b.sample([x, b.broadcast_to(x.shape)], 2)
    return b.op(b.choice(["Add", "Add", "Mul", "Mul", "Sub", "Max", "Min"]), x.shape, *operands)


def open_broadcast(b: Builder, x: Tensor) -> Tensor:
    axis = b.axis(x)
    require(x.shape[axis] not in (0, 1))
    shape = [UNIT if place == axis else size for place, size in enumerate(x.shape)]
    other = b.raw("Expand", b.input(shape, is_shared=False), b.raw("Shape", x))
    return b.like("Add", x, b.raw("Mul", b.raw("Tanh", other), 2.0))


def with_number(b: Builder, x: Tensor) -> Tensor:
    """With the numbers that simplifications look for."""
    kind, number = (
        b.choice(["Add", "Sub", "Mul", "Div", "Pow"]),
        b.choice([0.0, 1.0, -1.0, 2.0, 0.5, 3.0]),
    )
    require(kind != "Pow" or number in (0, 1, 2, 3))
    require(kind != "Div" or number)
    return (
        b.op("Sub", x.shape, number, x)
        if kind == "Sub" and b.chance(0.5)
        else b.like(kind, x, number)
    )


def adjust(b: Builder, x: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    """Arithmetic, on either side, with a constant that is far from 0 and varies along `axes`."""
    axes = [b.axis(x)] if axes is None else axes
    shape = [n if axis in axes and isinstance(n, int) else 1 for axis, n in enumerate(x.shape)]
    values = b.arrays().uniform(0.5, 2, shape) * b.choice([1, -1])
    operands = [x, b.constant(values, np.float32)][:: b.choice([1, 1, -1])]
    return b.op(b.choice(["Add", "Sub", "Mul", "Div"]), x.shape, *operands)


def divide(b: Builder, x: Tensor) -> Tensor:
    return b.like("Div", x, b.like("Add", b.like("Abs", b.broadcast_to(x.shape)), 0.5))


def power(b: Builder, x: Tensor) -> Tensor:
    exponent = b.choice([-2.0, -1.0, -0.5, 0.25, 0.5, 1.5, 2.0, 2.5, 4.0, 5.0])
    return b.like("Pow", b.like("Add", b.like("Abs", x), 0.5), exponent)


def clip(b: Builder, x: Tensor) -> Tensor:
    return b.like("Clip", x, b.choice(["", 0.0, -0.5]), b.choice([6.0, 0.75]))


def select(b: Builder, x: Tensor) -> Tensor:
    condition = b.raw(
        b.choice(["Less", "Greater"]), b.broadcast_to(x.shape), b.choice([0.123, -0.456])
    )
    return b.op("Where", x.shape, condition, *b.sample([x, b.broadcast_to(x.shape)], 2))


def positions(b: Builder, x: Tensor, axis: int) -> str:
    """A linear function of the place along an axis, which broadcasts to `x`."""
    places = b.raw("Range", 0, b.raw("Gather", b.raw("Shape", x), axis), 1)
    places = b.raw("Reshape", places, [0, *[1] * (x.rank - 1 - axis)])
    for _ in range(b.randint(0, 2)):
        places = b.raw(
            b.choice(["Add", "Sub", "Mul", "Div", "Mod"]), places, b.choice([1, 2, 3, -2])
        )
    return places


def mask(b: Builder, x: Tensor) -> Tensor:
    """By positions, as a causal mask is."""
    require(x.rank > 1)
    axes = [x.rank - 2, x.rank - 1] if b.chance(0.7) else [b.axis(x), b.axis(x)]
    kind = b.choice(["Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"])
    condition = b.raw(kind, *(positions(b, x, axis) for axis in axes))
    return b.op("Where", x.shape, condition, *b.sample([x, b.choice([0.0, -30.0])], 2))


def gate(b: Builder, x: Tensor) -> Tensor:
    """GELU or SiLU, or what would be one but for its other operand."""
    inner = x if b.chance(0.7) else b.operand(x.shape)
    if b.chance(0.5):
        return b.like("Mul", x, b.like("Sigmoid", inner))
    erf = b.like("Erf", b.like("Div", inner, math.sqrt(2)))
    return b.like("Mul", b.like("Mul", x, b.like("Add", erf, 1.0)), 0.5)


def truncate(b: Builder, x: Tensor) -> Tensor:
    dtype = np.dtype(b.choice(["i1", "i4", "i8"]))
    scaled = b.like("Clip", b.like("Mul", x, b.choice([1.0, 9.0])), -100.0, 100.0)
    whole = b.raw("Cast", scaled, to=helper.np_dtype_to_tensor_dtype(dtype))
    for _ in range(b.randint(0, 3) if dtype.itemsize > 1 else 0):
        kind = b.choice(INTEGER.split())
        number = b.choice([0, 1, -1, 2, 3, -4])
        require(number or kind not in ("Div", "Mod"))
        whole = b.raw(kind, whole, b.constant(number, dtype))
    return b.op("Cast", x.shape, whole, to=TensorProto.FLOAT)


def round_trip(b: Builder, x: Tensor) -> Tensor:
    kind = b.choice([TensorProto.DOUBLE, TensorProto.BOOL])
    inner = b.raw("Cast", b.like("Relu", x), to=kind)
    return b.op("Cast", x.shape, inner, to=TensorProto.FLOAT)


def quantize(b: Builder, x: Tensor) -> Tensor:
    dtype, axis = b.choice([np.int8, np.uint8]), b.axis(x)
    shape = [fixed(x.shape[axis])] if b.chance(0.2) else []
    require(all(shape))
    scale = b.constant(b.arrays().uniform(0.01, 0.05, shape), np.float32)
    zero = b.constant(b.arrays().integers(0, b.choice([1, 128]), shape), dtype)
    codes = b.raw("QuantizeLinear", x, scale, zero, axis=axis)
    return b.op("DequantizeLinear", x.shape, codes, scale, zero, axis=axis)


MOVES = {
    unary: 7,
    binary: 9,
    open_broadcast: 1,
    with_number: 3,
    divide: 1,
    power: 1,
    clip: 1,
    select: 2,
    mask: 1,
    gate: 2,
    truncate: 2,
    round_trip: 1,
    quantize: 2,
}
