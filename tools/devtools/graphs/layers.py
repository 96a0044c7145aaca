"""Moves of several operations in a row, as networks have them. Chance alone would seldom put these
together, or at sizes for which the layout passes act."""

import math

import numpy as np
from onnx import TensorProto

from devtools.graphs import anchors, maps, patterns, views
from devtools.graphs.builder import MAX_ELEMENTS, Builder, Size, Tensor, fixed, require

BATCHES: list[Size] = [1, 1, 2, 3, "n"]


def affine(b: Builder, x: Tensor) -> Tensor:
    """Arithmetic with constants, which mostly vary along one axis."""
    axis = b.choice([b.axis(x), min(1, x.rank - 1)])
    for _ in range(b.randint(1, 4)):
        x = maps.adjust(b, x, b.choice([[axis], [axis], [axis], [], None, [axis, b.axis(x)]]))
        if x.rank > 1 and b.chance(0.15):
            x = views.transpose(b, x)
    return x


def frame(b: Builder, x: Tensor) -> Tensor:
    """Pads or crops, mostly the axes of an image."""
    first = 2 if b.chance(0.85) else 0
    margins = [
        [
            b.choice([0, 0, 1, 1, 1, 2, 2, 3, -1]) if axis >= first and isinstance(size, int) else 0
            for _ in "ab"
        ]
        for axis, size in enumerate(x.shape)
    ]
    shape = [
        fixed(n) + sum(both) if any(both) else n for n, both in zip(x.shape, margins, strict=True)
    ]
    require(all(isinstance(n, str) or n > 2 for n in x.shape[first:]))
    return b.op("Pad", shape, x, np.transpose(margins).ravel(), b.choice([0.0, 0.0, -1.5]))


def image(b: Builder, x: Tensor) -> Tensor:
    """`x` if it will do, and else a new input."""
    if x.rank > 2 and isinstance(x.shape[1], int) and b.chance(0.7):
        return x
    sides = [b.randint(3, 12) for _ in range(b.choice([1, 2, 2, 2, 3]))]
    return b.input([b.choice(BATCHES), b.size(), *sides])


def convolutional_layer(b: Builder, x: Tensor) -> Tensor:
    """The convolution turns channels last, and that moves on through what follows."""
    x = image(b, x)
    x = anchors.convolve(b, frame(b, x) if b.chance(0.5) else x)
    after = [anchors.pool, anchors.reduce, anchors.by_channel, patterns.group_norm, patterns.norm]
    after += [patterns.softmax, frame, views.concatenate, views.split, views.resize, maps.unary]
    for _ in range(b.randint(1, 2)):
        x = (affine if b.chance(0.35) else b.choice(after))(b, x)
    return x


def dense_layer(b: Builder, x: Tensor) -> Tensor:
    return affine(b, anchors.product(b, x))


def bypass(b: Builder, x: Tensor) -> Tensor:
    """A computed tensor is read again after a step that might have overwritten or absorbed it."""
    x = b.choice([maps.unary, anchors.product, patterns.softmax])(b, x)
    y = b.choice([views.scatter, views.scatter, affine, anchors.accumulate, patterns.norm])(b, x)
    require(y.shape == x.shape)
    return b.op(b.choice(["Sub", "Mul"]), x.shape, *b.sample([x, y], 2))


def small_image(b: Builder, x: Tensor) -> Tensor:
    """With many channels, for Winograd's smaller blocks."""
    x = b.input([b.choice(BATCHES), b.choice([64, 72]), b.randint(5, 9), b.randint(5, 9)])
    return filtered(b, x, b.choice([64, 72]), 3)


def joined(b: Builder, x: Tensor) -> Tensor:
    """Large results of products, which can be written where a Concat wants them."""
    shape: list[Size] = [b.choice(BATCHES), b.randint(60, 90), b.size()]
    columns, axis = b.randint(60, 90), b.randint(1, 2)
    parts = [
        b.choice([maps.unary, affine])(b, dense(b, b.input(shape), columns))
        if b.chance(0.8)
        else b.input([*shape[:2], columns])
        for _ in range(b.randint(2, 3))
    ]
    require(len({part.shape for part in parts}) == 1)
    total = len(parts) * fixed(parts[0].shape[axis])
    return b.op("Concat", views.replaced(parts[0].shape, axis, total), *parts, axis=axis)


def dense(b: Builder, x: Tensor, columns: int) -> Tensor:
    depth = fixed(x.shape[-1])
    return b.op(
        "MatMul", [*x.shape[:-1], columns], x, anchors.weights(b, [depth, columns], depth, 1)
    )


def projections(b: Builder, x: Tensor) -> Tensor:
    """Products of one tensor, which are merged."""
    require(x.rank)
    columns, results = b.size(), []
    for _ in range(b.randint(2, 3)):
        y = dense(b, x, columns)
        if b.chance(0.7):
            bias = b.weight([columns]) if b.chance(0.5) else b.broadcast_to(y.shape)
            y = b.op(b.choice(["Add", "Add", "Add", "Sub"]), y.shape, *b.sample([y, bias], 2))
        results.append(y)
    return b.like("Sum", maps.unary(b, results[0]), *results[1:])


def feed_forward(b: Builder, x: Tensor) -> Tensor:
    x = b.input([b.choice(BATCHES), b.randint(170, 400), b.size()])
    y = dense(b, b.choice([maps.gate, maps.unary])(b, dense(b, x, b.size())), fixed(x.shape[-1]))
    return b.like("Add", x, y)


def filtered(b: Builder, x: Tensor, filters: int, side: int, groups: int = 1) -> Tensor:
    window, shape = anchors.Window(b, x, side), [filters, fixed(x.shape[1]) // groups, side, side]
    operands = x, b.weight(shape, math.prod(shape[1:])), b.weight([filters])
    # Branches and shortcuts need an image of the same size.
    if b.chance(0.6):
        y = b.op(
            "Conv",
            views.replaced(x.shape, 1, filters),
            *operands,
            group=groups,
            pads=[side // 2] * 4,
        )
    else:
        y = b.op(
            "Conv",
            [x.shape[0], filters, *window.sizes],
            *operands,
            group=groups,
            **window.attributes,
        )
    return b.choice([maps.unary, maps.clip, maps.binary])(b, y) if b.chance(0.7) else y


def image_block(b: Builder, x: Tensor) -> Tensor:
    """Large enough for Winograd, for chains, and for parts that are written in place."""
    widths = [8, 16, 24, 32, 33, 40]
    sides: list[Size] = [b.randint(14, 45) if b.chance(0.85) else "m" for _ in range(2)]
    x = first = b.input([b.choice([1, 1, 2]), b.choice(widths), *sides])
    for _ in range(b.randint(1, 3)):
        channels = fixed(x.shape[1])
        match b.choice(["pointwise", "depthwise", "dense"] * 2 + ["pool", "branches"]):
            case "pointwise":
                x = filtered(b, x, b.choice(widths), 1)
            case "depthwise":
                x = filtered(b, x, channels, b.choice([3, 3, 5]), groups=channels)
            case "dense":
                x = filtered(b, x, b.choice([24, 32, 48]), 3, math.gcd(channels, b.randint(1, 2)))
            case "pool":
                x = anchors.pool(b, x)
            case _:
                parts = [x, *(filtered(b, x, b.choice(widths), side) for side in (1, 3))]
                parts = b.sample(parts, b.randint(2, 3))
                require(len({part.shape[2:] for part in parts}) == 1)
                total = sum(fixed(part.shape[1]) for part in parts)
                x = b.op("Concat", views.replaced(parts[0].shape, 1, total), *parts, axis=1)
        if b.chance(0.2):
            x = b.choice([views.gather_by_position, views.cut, frame])(b, x)
    return b.like("Add", x, first) if x.shape == first.shape else x


def recurrent(b: Builder, x: Tensor) -> Tensor:
    require(x.rank == 3 and all(isinstance(size, int) and size for size in x.shape))
    kind, gates = b.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction, ways = b.choice([("forward", 1), ("reverse", 1), ("bidirectional", 2)])
    hidden = b.size()
    matrices = [b.weight([ways, gates * hidden, n], n) for n in (fixed(x.shape[2]), hidden)]
    biases, shape = b.weight([ways, 2 * gates * hidden]), [x.shape[0], ways, x.shape[1], hidden]
    return b.op(kind, shape, x, *matrices, biases, hidden_size=hidden, direction=direction)


def experts(b: Builder, x: Tensor) -> Tensor:
    """Each matrix of a batch chooses its weights."""
    require(x.rank == 3)
    count, depth, columns = b.randint(2, 4), fixed(x.shape[2]), b.size()
    choices = b.raw("ArgMax", b.input([x.shape[0], count]), axis=1, keepdims=0)
    chosen = b.raw("Gather", b.weight([count, depth, columns], depth), choices)
    return b.op("MatMul", [*x.shape[:2], columns], x, chosen)


def long_line(b: Builder, x: Tensor) -> Tensor:
    """Few results from many elements, which devices split among their workers."""
    if b.chance(0.2):
        return anchors.accumulate(b, b.input([b.randint(70_000, MAX_ELEMENTS)]))
    x = b.input([b.choice(BATCHES), b.choice([1024, 2048, 4096, 4099, 9000])])
    moves = [anchors.accumulate, anchors.reduce, patterns.softmax, patterns.norm]
    return dense(b, x, b.randint(1, 9)) if b.chance(0.4) else b.choice(moves)(b, x)


def requantized(b: Builder, x: Tensor) -> Tensor:
    move, x = (anchors.convolve, image(b, x)) if b.chance(0.5) else (anchors.product, x)
    y = move(b, x, quantized=True)
    return maps.quantize(b, b.like("Relu", y) if b.chance(0.5) else y)


def dynamically_quantized(b: Builder, x: Tensor) -> Tensor:
    require(x.rank > 1 and all(x.shape))
    shape = [*x.shape[:-1], columns := b.size()]
    codes, scale, zero = b.node("DynamicQuantizeLinear", x, results=3)
    # With larger ones, the oracle's sums of two products saturate on AVX2.
    weights = b.constant(b.arrays().integers(-63, 64, [fixed(x.shape[-1]), columns]), np.int8)
    middle = b.constant(b.arrays().integers(-3, 4, b.choice([[], [columns]])), np.int8)
    sums = b.raw("MatMulInteger", codes, weights, zero, middle)
    factor = b.raw("Mul", scale, b.weight(b.choice([[], [columns]]), 64**2))
    return b.op("Mul", shape, b.raw("Cast", sums, to=TensorProto.FLOAT), factor)


MOVES = {
    affine: 1,
    convolutional_layer: 8,
    dense_layer: 3,
    bypass: 3,
    joined: 1,
    projections: 3,
    feed_forward: 1,
    image_block: 3,
    recurrent: 2,
    experts: 2,
    small_image: 1,
    long_line: 2,
    requantized: 3,
    dynamically_quantized: 1,
}
