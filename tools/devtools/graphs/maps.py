"""Moves that work on each element alone."""

import math

import numpy as np
from onnx import TensorProto

from devtools.graphs.builder import Builder, Tensor, fixed, require

UNARY = "Relu Relu Sigmoid Tanh Neg Abs Erf Softplus LeakyRelu HardSwish Elu Gelu Floor Identity"


def unary(b: Builder, x: Tensor) -> Tensor:
    return b.like(b.choice(UNARY.split()), x)


def binary(b: Builder, x: Tensor) -> Tensor:
    operands = b.sample([x, b.broadcast_to(x.shape)], 2)
    return b.op(b.choice(["Add", "Add", "Mul", "Mul", "Sub", "Max", "Min"]), x.shape, *operands)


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


def divide(b: Builder, x: Tensor) -> Tensor:
    return b.like("Div", x, b.like("Add", b.like("Abs", b.broadcast_to(x.shape)), 0.5))


def clip(b: Builder, x: Tensor) -> Tensor:
    return b.like("Clip", x, b.choice(["", 0.0, -0.5]), b.choice([6.0, 0.75]))


def select(b: Builder, x: Tensor) -> Tensor:
    condition = b.raw(
        b.choice(["Less", "Greater"]), b.broadcast_to(x.shape), b.choice([0.123, -0.456])
    )
    return b.op("Where", x.shape, condition, *b.sample([x, b.broadcast_to(x.shape)], 2))


def gate(b: Builder, x: Tensor) -> Tensor:
    """GELU or SiLU, or what would be one but for its other operand."""
    inner = x if b.chance(0.7) else b.operand(x.shape)
    if b.chance(0.5):
        return b.like("Mul", x, b.like("Sigmoid", inner))
    erf = b.like("Erf", b.like("Div", inner, math.sqrt(2)))
    return b.like("Mul", b.like("Mul", x, b.like("Add", erf, 1.0)), 0.5)


def truncate(b: Builder, x: Tensor) -> Tensor:
    whole = b.raw(
        "Cast",
        b.like("Clip", x, -100.0, 100.0),
        to=b.choice([TensorProto.INT8, TensorProto.INT32, TensorProto.INT64]),
    )
    return b.op("Cast", x.shape, whole, to=TensorProto.FLOAT)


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
    with_number: 3,
    divide: 1,
    clip: 1,
    select: 2,
    gate: 2,
    truncate: 1,
    quantize: 2,
}
