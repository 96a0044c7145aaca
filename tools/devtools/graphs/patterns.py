"""Softmax, norms and attention as exporters spell them, at times with a wrong axis or operand."""

import math

from devtools.graphs import maps
from devtools.graphs.anchors import reduced
from devtools.graphs.builder import Builder, Tensor, fixed, require
from devtools.graphs.views import permute, replaced, reshape


def softmax(b: Builder, x: Tensor) -> Tensor:
    axis = b.axis(x)

    def mostly_axis() -> list[int]:
        return [axis if b.chance(0.85) else b.axis(x)]

    if b.chance(0.4):
        x = b.like("Sub", x, reduced(b, "ReduceMax", x, mostly_axis())) if b.chance(0.3) else x
        return b.like(b.choice(["Softmax", "LogSoftmax"]), x, axis=axis)
    peak = reduced(b, "ReduceMax", x if b.chance(0.9) else b.operand(x.shape), mostly_axis())
    powers = b.like("Exp", b.like("Sub", x, peak))
    total = reduced(b, "ReduceSum", powers, mostly_axis())
    total = b.like("Max", total, 1e-3) if b.chance(0.15) else total
    powers = powers if b.chance(0.9) else b.like("Exp", x)
    return b.like("Div", maps.adjust(b, powers) if b.chance(0.2) else powers, total)


class Norm:
    """One spelling of a norm."""

    def __init__(self, b: Builder, x: Tensor) -> None:
        self.b, self.x = b, x
        self.axes = sorted({b.axis(x) for _ in range(b.choice([1, 1, 1, 2]))})

    def mostly(self, right: Tensor) -> Tensor:
        """Or another tensor, or the right one with a learned factor or term."""
        b = self.b
        if b.chance(0.75):
            return right
        return b.operand(right.shape) if b.chance(0.3) else maps.adjust(b, right)

    def mean(self, y: Tensor) -> Tensor:
        b = self.b
        axes = self.axes if b.chance(0.88) else [b.axis(y)]
        if y.rank == 2 and y.shape[0] == y.shape[1] and axes == [1] and b.chance(0.3):
            # It is broadcast along the other axis.
            return reshape(b, reduced(b, "ReduceMean", y, axes), [1, y.shape[0]])
        if b.chance(0.8) or not all(isinstance(y.shape[axis], int) for axis in axes):
            return reduced(b, "ReduceMean" if b.chance(0.95) else "ReduceSum", y, axes)
        # One less is the unbiased estimate.
        count = float(math.prod(fixed(y.shape[axis]) for axis in axes) - b.chance(0.3))
        require(count > 0)
        return b.like("Div", reduced(b, "ReduceSum", y, axes), count)

    def square(self, y: Tensor) -> Tensor:
        b = self.b
        if b.chance(0.5):
            return b.like("Pow", y, b.choice([2.0] * 9 + [4.0]))
        return b.like("Mul", y, y if b.chance(0.9) else b.like("Relu", y))

    def inverse_root(self, variance: Tensor) -> Tensor:
        b = self.b
        radicand = b.op("Add", variance.shape, *b.sample([variance, b.choice([0.01, 0.5])], 2))
        if b.chance(0.3):
            return b.like("Pow", radicand, b.choice([-0.5, -0.5, -0.5, -1.0, 0.5]))
        root = b.like("Sqrt", radicand)
        if b.chance(0.5):
            return b.like("Reciprocal", root)
        return b.op("Div", root.shape, b.choice([1.0, 1.0, 2.0]), root)

    def build(self) -> Tensor:
        b, x = self.b, self.x
        centre = self.mean(self.mostly(x))
        y = b.like("Sub", x, centre) if b.chance(0.75) else x
        if b.chance(0.25):
            squares = self.mean(self.square(self.mostly(x)))
            require(squares.shape == centre.shape)
            variance = b.like("Max", b.like("Sub", squares, self.square(centre)), 0.0)
        else:
            variance = self.mean(self.square(y if b.chance(0.85) else x))
        if b.chance(0.35):
            return b.like("Div", self.mostly(y), b.like("Sqrt", b.like("Add", variance, 0.01)))
        factor = self.inverse_root(variance)
        factor = maps.adjust(b, factor) if b.chance(0.25) else factor
        if b.chance(0.6):
            return b.like("Mul", self.mostly(y), factor)
        other = factor if b.chance(0.8) else b.like("Mul", factor, 2.0)
        return b.like(
            b.choice(["Sub", "Sub", "Sub", "Add"]),
            self.mostly(b.like("Mul", x, factor)),
            b.raw("Mul", centre, other),
        )


def norm(b: Builder, x: Tensor) -> Tensor:
    if b.chance(0.8):
        return Norm(b, x).build()
    axis = b.axis(x)
    gain, shift = (b.weight(x.shape[axis:]) for _ in range(2))
    return b.like("LayerNormalization", x, gain, shift, axis=axis, epsilon=0.01)


def square_norm(b: Builder, x: Tensor) -> Tensor:
    """Here a wrong axis has the right size."""
    return b.choice([norm, norm, softmax])(b, b.input([b.size()] * 2))


def group_norm(b: Builder, x: Tensor) -> Tensor:
    require(x.rank > 2 and all(x.shape))
    channels = fixed(x.shape[1])
    groups = b.choice([n for n in range(1, channels + 1) if channels % n == 0])
    rest = math.prod(map(fixed, x.shape[1:])) // groups
    y = reshape(b, x, [x.shape[0], groups, rest])
    y = b.like("InstanceNormalization", y, b.weight([groups]), b.weight([groups]), epsilon=0.01)
    return reshape(b, y, x.shape)


def scale(b: Builder, x: Tensor) -> Tensor:
    """By a number, or by one that only the run knows."""
    return (
        b.like(b.choice(["Mul", "Div"]), x, b.choice([0.25, 2.0, -1.5]))
        if b.chance(0.7)
        else b.like("Mul", x, b.input([]))
    )


def bias(b: Builder, x: Tensor) -> Tensor:
    return b.op(
        b.choice(["Add", "Add", "Sub"]), x.shape, *b.sample([x, b.broadcast_to(x.shape)], 2)
    )


def soft_cap(b: Builder, x: Tensor) -> Tensor:
    return b.like("Mul", b.like("Tanh", b.like("Div", x, 3.0)), b.choice([3.0, 3.0, -2.0]))


def floor(b: Builder, x: Tensor) -> Tensor:
    return b.like("Max", x, b.choice([-3e38, -3e38, -0.5]))


def without_nan(b: Builder, x: Tensor) -> Tensor:
    return b.op("Where", x.shape, b.raw("IsNaN", x), 0.0, x)


def attend(b: Builder, x: Tensor) -> Tensor:
    require(x.rank > 1)
    if x.rank == 3 and isinstance(width := x.shape[2], int) and width % 4 == 0:
        x = permute(b, reshape(b, x, [*x.shape[:2], 4, width // 4]), [0, 2, 1, 3])
    heads, keys = x.shape[:-2], b.choice([x.shape[-2], b.size()])
    shared = replaced(heads, len(heads) - 1, 1) if heads and b.chance(0.2) else heads
    order = [*range(len(heads)), x.rank - 1, x.rank - 2]
    key = permute(b, b.operand([*shared, keys, x.shape[-1]]), order)
    x, key = (scale(b, y) if b.chance(0.2) else y for y in (x, key))
    if b.chance(0.85):
        scores = b.op("MatMul", [*x.shape[:-1], keys], x, key)
    else:
        flipped = b.op(
            "MatMul", [*heads, keys, x.shape[-2]], *(permute(b, y, order) for y in (key, x))
        )
        scores = permute(b, flipped, order)
    usual = [scale, scale, bias, bias, floor, maps.select, maps.mask, soft_cap]
    for _ in range(b.randint(0, 4)):
        scores = b.choice(usual if b.chance(0.85) else list(maps.MOVES))(b, scores)
    whole = scores.shape
    if scores.rank == 4 and b.chance(0.3):
        scores = reshape(b, scores, [fixed(whole[0]) * fixed(whole[1]), *whole[2:]])
    scores = b.like("Softmax", scores, axis=-1 if b.chance(0.85) else -2)
    scores = scores if scores.shape == whole else reshape(b, scores, whole)
    if b.chance(0.3):
        scores = b.choice([maps.binary, maps.select, without_nan, without_nan])(b, scores)
    value = b.operand([*shared, keys, b.choice([x.shape[-1], b.size()])])
    if b.chance(0.8):
        return b.op("MatMul", [*x.shape[:-1], value.shape[-1]], scores, value)
    operands = (permute(b, y, order) for y in (value, scores))
    return b.op("MatMul", [*heads, value.shape[-1], x.shape[-2]], *operands)


MOVES = {softmax: 3, norm: 5, square_norm: 2, group_norm: 1, attend: 6}
