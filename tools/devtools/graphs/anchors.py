"""Moves with loops of their own, and the patterns that the compiler recognises, or nearly those."""

import math

import numpy as np
from onnx import TensorProto

from devtools.graphs import maps
from devtools.graphs.builder import Builder, Shape, Size, Tensor, fixed, require
from devtools.graphs.views import permute, replaced, reshape


def reduced(b: Builder, kind: str, x: Tensor, axes: list[int], keep: bool = True) -> Tensor:
    require(kind != "ReduceMean" or all(x.shape))
    shape = [
        1 if axis in axes else size for axis, size in enumerate(x.shape) if keep or axis not in axes
    ]
    return b.op(kind, shape, x, axes, keepdims=int(keep))


def reduce(b: Builder, x: Tensor) -> Tensor:
    kind = b.choice(["Sum", "Mean", "Mean", "Max", "Min", "L2", "LogSumExp", "SumSquare"])
    return reduced(
        b, f"Reduce{kind}", x, sorted({b.axis(x) for _ in range(b.randint(1, 3))}), b.chance(0.6)
    )


def softmax(b: Builder, x: Tensor) -> Tensor:
    axis = b.axis(x)
    if b.chance(0.6):
        return b.like(b.choice(["Softmax", "LogSoftmax"]), x, axis=axis)
    powers = b.like("Exp", b.like("Sub", x, reduced(b, "ReduceMax", x, [axis])))
    return b.like(
        "Div",
        powers,
        b.like("Max", reduced(b, "ReduceSum", powers, [axis if b.chance(0.7) else b.axis(x)]), 1e-3)
        if b.chance(0.3)
        else reduced(b, "ReduceSum", powers, [axis]),
    )


def norm(b: Builder, x: Tensor) -> Tensor:
    axis = b.axis(x)
    if b.chance(0.3):
        return b.like(
            "LayerNormalization",
            x,
            b.weight(x.shape[axis:]),
            b.weight(x.shape[axis:]),
            axis=axis,
            epsilon=0.01,
        )

    def mean(y: Tensor) -> Tensor:
        return reduced(
            b,
            "ReduceMean" if b.chance(0.9) else "ReduceSum",
            y,
            [axis if b.chance(0.85) else b.axis(x)],
        )

    centred = (
        b.like("Sub", x, mean(x if b.chance(0.9) else b.operand(x.shape))) if b.chance(0.7) else x
    )
    measured = centred if b.chance(0.85) else x
    squares = b.like("Pow", measured, 2.0) if b.chance(0.5) else b.like("Mul", measured, measured)
    deviation = b.like("Sqrt", b.like("Add", mean(squares), 0.01))
    if b.chance(0.5):
        return b.like("Div", centred, deviation)
    return b.like("Mul", centred, b.like("Reciprocal", deviation))


def by_channel(b: Builder, x: Tensor) -> Tensor:
    require(x.rank > 2 and fixed(x.shape[1]))
    scale, shift, mean = (b.weight(x.shape[1:2]) for _ in range(3))
    if b.chance(0.3):
        return b.like("InstanceNormalization", x, scale, shift, epsilon=0.01)
    variance = b.constant(b.arrays().uniform(0.5, 2, fixed(x.shape[1])), np.float32)
    return b.like("BatchNormalization", x, scale, shift, mean, variance)


def weights(b: Builder, shape: Shape, fan_in: int, axis: int) -> Tensor:
    """At times as bytes, with a scale for each place along `axis`."""
    if b.chance(0.8):
        return b.weight(shape, fan_in)
    sizes = list(map(fixed, shape))
    codes = b.constant(b.arrays().integers(-127, 128, sizes), np.int8)
    scales = (
        b.arrays().uniform(0.5, 1.5, b.choice([[], [sizes[axis]]])) / 64 / math.sqrt(fan_in or 1)
    )
    return b.op("DequantizeLinear", shape, codes, b.constant(scales, np.float32), axis=axis)


def product(b: Builder, x: Tensor) -> Tensor:
    require(x.rank)
    depth, columns = x.shape[-1], b.size()
    if isinstance(depth, int) and b.chance(0.7):
        x = maps.quantize(b, x) if b.chance(0.15) else x
        right = weights(b, [depth, columns], depth, 1)
        # Neighbours that read one tensor are merged.
        if b.chance(0.2):
            b.op("MatMul", [*x.shape[:-1], columns], x, weights(b, [depth, columns], depth, 1))
    else:
        right = b.operand(
            [*(size if b.chance(0.7) else 1 for size in x.shape[:-2]), depth, columns]
        )
    return b.op("MatMul", [*x.shape[:-1], columns], x, right)


def gemm(b: Builder, x: Tensor) -> Tensor:
    require(x.rank == 2)
    flips = b.randint(0, 1), b.randint(0, 1)
    rows, depth = x.shape[:: -1 if flips[0] else 1]
    shape = [rows, b.size()]
    right = b.operand([depth, shape[1]][:: -1 if flips[1] else 1])
    return b.op(
        "Gemm",
        shape,
        x,
        right,
        b.broadcast_to(shape),
        transA=flips[0],
        transB=flips[1],
        alpha=b.choice([1.0, 0.25]),
        beta=b.choice([1.0, -2.0]),
    )


class Window:
    def __init__(self, b: Builder, x: Tensor, dilates: bool) -> None:
        require(x.rank > 2)
        count, side = x.rank - 2, b.choice([1, 1, 2, 3, 3, 3, 5])
        self.sides = [side if b.chance(0.85) else b.randint(1, 4) for _ in range(count)]
        strides = [b.choice([1, 1, 1, 2, 3])] * count
        dilations = [2 if dilates and b.chance(0.15) else 1] * count
        pads = [side // 2 if b.chance(0.75) else b.randrange(side) for side in self.sides * 2]
        self.attributes = {
            "kernel_shape": self.sides,
            "strides": strides,
            "pads": pads,
            "dilations": dilations,
        }
        self.sizes: list[Size] = []
        for axis, size in enumerate(x.shape[2:]):
            growth = pads[axis] + pads[count + axis] - dilations[axis] * (self.sides[axis] - 1)
            if growth != 0 or strides[axis] != 1:
                require(fixed(size) + growth > 0)
                size = (fixed(size) + growth - 1) // strides[axis] + 1
            require(x.shape[2 + axis])
            self.sizes.append(size)


def convolve(b: Builder, x: Tensor) -> Tensor:
    window, channels = Window(b, x, dilates=True), fixed(x.shape[1])
    require(channels)
    groups = b.choice(
        [1, 1, channels, b.choice([n for n in range(1, channels + 1) if channels % n == 0])]
    )
    filters = groups * (b.size() if groups == 1 else b.choice([1, 1, 2, channels // groups]))
    shape = [filters, channels // groups, *window.sides]
    x = maps.quantize(b, x) if b.chance(0.1) else x
    operands = [
        weights(b, shape, math.prod(shape[1:]), 0),
        *([b.weight([filters])] if b.chance(0.6) else []),
    ]
    return b.op(
        "Conv",
        [x.shape[0], filters, *window.sizes],
        x,
        *operands,
        group=groups,
        **window.attributes,
    )


def spread(b: Builder, x: Tensor) -> Tensor:
    require(x.rank > 2 and all(x.shape))
    side, stride, filters, count = b.randint(1, 4), b.randint(1, 2), b.randint(1, 9), x.rank - 2
    sizes = [(fixed(size) - 1) * stride + side for size in x.shape[2:]]
    kernel = b.weight([x.shape[1], filters, *[side] * count], fixed(x.shape[1]))
    return b.op("ConvTranspose", [x.shape[0], filters, *sizes], x, kernel, strides=[stride] * count)


def pool(b: Builder, x: Tensor) -> Tensor:
    window = Window(b, x, dilates=False)
    require(x.shape[1])
    kind, more = b.choice(
        [("MaxPool", {}), ("AveragePool", {"count_include_pad": b.randint(0, 1)})]
    )
    return b.op(kind, [*x.shape[:2], *window.sizes], x, **window.attributes, **more)


def attend(b: Builder, x: Tensor) -> Tensor:
    require(x.rank > 1)
    if x.rank == 3 and isinstance(width := x.shape[2], int) and width % 4 == 0:
        x = permute(b, reshape(b, x, [*x.shape[:2], 4, width // 4]), [0, 2, 1, 3])
    heads, keys = x.shape[:-2], b.choice([x.shape[-2], b.size()])
    key = permute(
        b, b.operand([*heads, keys, x.shape[-1]]), [*range(len(heads)), x.rank - 1, x.rank - 2]
    )
    scores = b.op("MatMul", [*x.shape[:-1], keys], x, key)
    for _ in range(b.randint(0, 3)):
        scores = b.choice([maps.with_number, maps.binary, maps.select, maps.unary])(b, scores)
    scores = b.like("Softmax", scores, axis=-1 if b.chance(0.85) else -2)
    scores = scores if b.chance(0.85) else maps.binary(b, scores)
    value = b.operand([*heads, keys, b.choice([x.shape[-1], b.size()])])
    return b.op("MatMul", [*x.shape[:-1], value.shape[-1]], scores, value)


def accumulate(b: Builder, x: Tensor) -> Tensor:
    return b.like("CumSum", x, b.axis(x), exclusive=b.randint(0, 1), reverse=b.randint(0, 1))


def rank(b: Builder, x: Tensor) -> Tensor:
    axis = b.axis(x)
    require(fixed(x.shape[axis]))
    count = b.randint(1, fixed(x.shape[axis]))
    shape = replaced(x.shape, axis, count)
    values, _ = b.node("TopK", x, [count], results=2, axis=axis, largest=b.randint(0, 1))
    return b.share(values, shape)


def choose(b: Builder, x: Tensor) -> Tensor:
    """By an input, which has no ties."""
    axis = b.axis(x)
    require(x.shape[axis])
    places = b.raw("ArgMax", b.input(x.shape), axis=axis)
    if b.chance(0.3):
        return b.op("Cast", replaced(x.shape, axis, 1), places, to=TensorProto.FLOAT)
    return b.op("GatherElements", replaced(x.shape, axis, 1), x, places, axis=axis)


MOVES = {
    reduce: 4,
    softmax: 3,
    norm: 4,
    by_channel: 2,
    product: 8,
    gemm: 3,
    convolve: 10,
    spread: 1,
    pool: 3,
    attend: 4,
    accumulate: 1,
    rank: 1,
    choose: 1,
}
