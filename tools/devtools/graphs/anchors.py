"""Moves with loops of their own."""

import math

import numpy as np
from onnx import TensorProto

from devtools.graphs import maps
from devtools.graphs.builder import Builder, Shape, Size, Tensor, fixed, require
from devtools.graphs.views import replaced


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


def by_channel(b: Builder, x: Tensor) -> Tensor:
    require(x.rank > 2 and fixed(x.shape[1]))
    scale, shift, mean = (b.weight(x.shape[1:2]) for _ in range(3))
    if b.chance(0.3):
        return b.like("InstanceNormalization", x, scale, shift, epsilon=0.01)
    variance = b.constant(b.arrays().uniform(0.5, 2, fixed(x.shape[1])), np.float32)
    return b.like("BatchNormalization", x, scale, shift, mean, variance)


def weights(b: Builder, shape: Shape, fan_in: int, axis: int, quantized: bool = False) -> Tensor:
    """At times as bytes, with a scale for each place along `axis`, or else along another."""
    if not quantized and b.chance(0.8):
        return b.weight(shape, fan_in)
    sizes = list(map(fixed, shape))
    codes = b.constant(b.arrays().integers(-127, 128, sizes), np.int8)
    axis = axis if b.chance(0.85) else b.randrange(len(sizes))
    each = b.choice([[], [sizes[axis]]])
    scales = b.constant(
        b.arrays().uniform(0.5, 1.5, each) / 64 / math.sqrt(fan_in or 1), np.float32
    )
    zeros = b.constant(b.arrays().integers(-9, 9, each) * b.chance(0.4), np.int8)
    return b.op("DequantizeLinear", shape, codes, scales, zeros, axis=axis)


def product(b: Builder, x: Tensor, quantized: bool = False) -> Tensor:
    require(x.rank)
    depth, columns = x.shape[-1], b.size()
    if isinstance(depth, int) and (quantized or b.chance(0.7)):
        x = maps.quantize(b, x) if quantized or b.chance(0.15) else x
        right = weights(b, [depth, columns], depth, 1, quantized)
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
    """Mostly the same along every axis."""

    def __init__(self, b: Builder, x: Tensor, side: int | None = None) -> None:
        require(x.rank > 2 and all(x.shape[2:]))

        def along_axes(choices: list[int]) -> list[int]:
            usual = b.choice(choices)
            return [usual if b.chance(0.75) else b.choice(choices) for _ in x.shape[2:]]

        self.sides = along_axes([side] if side else [1, 1, 2, 3, 3, 3, 4, 5])
        strides, dilations = along_axes([1] * 6 + [2, 2, 3]), along_axes([1] * 5 + [2])
        pads = [n // 2 if b.chance(0.7) else b.randrange(n) for n in self.sides * 2]
        self.sizes: list[Size] = []
        for axis, size in enumerate(x.shape[2:]):
            reach, ends = self.sides[axis] - 1, slice(axis, None, len(strides))
            if isinstance(size, str):
                strides[axis], dilations[axis], pads[ends] = 1, 1, [reach // 2, reach - reach // 2]
            else:
                room = size + sum(pads[ends]) - dilations[axis] * reach
                require(room > 0)
                size = (room - 1) // strides[axis] + 1
            self.sizes.append(size)
        self.attributes = {
            "kernel_shape": self.sides,
            "strides": strides,
            "pads": pads,
            "dilations": dilations,
        }


def convolve(b: Builder, x: Tensor, quantized: bool = False) -> Tensor:
    window, channels = Window(b, x), fixed(x.shape[1])
    require(channels)
    groups = b.choice(
        [1, 1, channels, b.choice([n for n in range(1, channels + 1) if channels % n == 0])]
    )
    filters = groups * (b.size() if groups == 1 else b.choice([1, 1, 2, channels // groups]))
    shape = [filters, channels // groups, *window.sides]
    x = maps.quantize(b, x) if quantized or b.chance(0.1) else x
    operands = [
        weights(b, shape, math.prod(shape[1:]), 0, quantized),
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
    window = Window(b, x)
    # Of a window that has only padding, ONNX does not say what the result is.
    for size, dilation in zip(x.shape[2:], window.attributes["dilations"], strict=True):
        require(dilation == 1 or fixed(size) >= dilation)
    require(x.shape[1])
    kind, more = b.choice(
        [("MaxPool", {}), ("AveragePool", {"count_include_pad": b.randint(0, 1)})]
    )
    return b.op(kind, [*x.shape[:2], *window.sizes], x, **window.attributes, **more)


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
    by_channel: 2,
    product: 6,
    gemm: 3,
    convolve: 6,
    spread: 1,
    pool: 3,
    accumulate: 1,
    rank: 1,
    choose: 1,
}
