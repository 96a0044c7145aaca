"""Moves that rearrange a tensor's elements."""

import math

import numpy as np

from devtools.graphs.builder import Builder, Shape, Size, Tensor, fixed, require


def replaced(shape: Shape, axis: int, *sizes: Size) -> list[Size]:
    return [*shape[:axis], *sizes, *shape[axis + 1 :]]


def permute(b: Builder, x: Tensor, order: list[int]) -> Tensor:
    return b.op("Transpose", [x.shape[axis] for axis in order], x, perm=order)


def reshape(b: Builder, x: Tensor, shape: Shape) -> Tensor:
    """Dynamic sizes come from shape arithmetic, as in an export."""
    if all(isinstance(size, int) for size in shape):
        return b.op("Reshape", shape, x, np.array(shape, np.int64), allowzero=1)
    sizes = b.raw("Shape", x)
    parts = [
        [size] if isinstance(size, int) else b.raw("Gather", sizes, [x.shape.index(size)])
        for size in shape
    ]
    return b.op("Reshape", shape, x, b.raw("Concat", *parts, axis=0), allowzero=1)


def transpose(b: Builder, x: Tensor) -> Tensor:
    require(x.rank > 1)
    return permute(b, x, b.sample(range(x.rank), x.rank))


def regroup(b: Builder, x: Tensor) -> Tensor:
    """Deals the elements of one or two axes out to up to three."""
    axis = b.axis(x)
    end = min(axis + b.randint(1, 2), x.rank)
    rest, sizes = math.prod(map(fixed, x.shape[axis:end])), []
    for _ in range(b.randint(0, 2)):
        sizes.append(b.choice([n for n in range(1, 66) if rest % n == 0]))
        rest //= sizes[-1]
    return reshape(b, x, [*x.shape[:axis], *sizes, rest, *x.shape[end:]])


def squeeze(b: Builder, x: Tensor) -> Tensor:
    if 1 in x.shape and b.chance(0.6):
        return b.op("Squeeze", replaced(x.shape, x.shape.index(1)), x, [x.shape.index(1)])
    axis = b.randint(0, x.rank)
    return b.op("Unsqueeze", [*x.shape[:axis], 1, *x.shape[axis:]], x, [axis])


def cut(b: Builder, x: Tensor) -> Tensor:
    axis = b.axis(x)
    if isinstance(size := x.shape[axis], str):
        return b.like("Slice", x, [-1], [-(2**62)], [axis], [-1])
    step = b.choice([1, 1, 1, 2, 3, -1, -2])
    start, end = sorted((b.randint(0, size), b.randint(0, size)), reverse=step < 0)
    count = len(range(size)[start:end:step])
    require(count or b.chance(0.2))
    return b.op("Slice", replaced(x.shape, axis, count), x, [start], [end], [axis], [step])


def pad(b: Builder, x: Tensor) -> Tensor:
    axis, mode = b.axis(x), b.choice(["constant", "constant", "edge", "reflect", "wrap"])
    size = fixed(x.shape[axis])
    require(size > 1)
    pads = [b.randint(0, min(3, size - 1)) for _ in range(2)]
    shape = replaced(x.shape, axis, size + sum(pads))
    return b.op("Pad", shape, x, pads, b.choice([0.0, 0.0, 1.5]), [axis], mode=mode)


def repeat(b: Builder, x: Tensor) -> Tensor:
    axis, count = b.axis(x), b.randint(2, 4)
    shape, counts = (
        replaced(x.shape, axis, fixed(x.shape[axis]) * count),
        replaced([1] * x.rank, axis, count),
    )
    return b.op("Expand" if x.shape[axis] == 1 else "Tile", shape, x, counts)


def concatenate(b: Builder, x: Tensor) -> Tensor:
    axis = b.axis(x)
    sizes = [x.shape[axis] if b.chance(0.6) else b.size() for _ in range(b.randint(1, 3))]
    if b.chance(0.05):
        sizes *= 20
    parts = [x, *(b.operand(replaced(x.shape, axis, size)) for size in sizes)]
    b.shuffle(parts)
    total = sum(fixed(part.shape[axis]) for part in parts)
    return b.op("Concat", replaced(x.shape, axis, total), *parts, axis=axis)


def split(b: Builder, x: Tensor) -> Tensor:
    axis = b.axis(x)
    size = fixed(x.shape[axis])
    require(size > 1)
    first = b.choice([size // 2, b.randint(1, size - 1)])
    names = b.node("Split", x, [first, size - first], results=2, axis=axis)
    b.share(names[1], replaced(x.shape, axis, size - first))
    return b.share(names[0], replaced(x.shape, axis, first))


def gather(b: Builder, x: Tensor) -> Tensor:
    axis = b.axis(x)
    size, sizes = fixed(x.shape[axis]), [b.randint(1, 5) for _ in range(b.randint(0, 2))]
    require(size)
    indices = b.arrays().integers(-size, size, sizes)
    if sizes and b.chance(0.5):
        # Evenly spaced ones are a view, unless they pass zero.
        steps = b.choice([1, 1, 2, -1]) * np.arange(math.prod(sizes)).reshape(sizes)
        indices = np.clip(b.randint(-size, size - 1) + steps, -size, size - 1)
    return b.op("Gather", replaced(x.shape, axis, *sizes), x, indices, axis=axis)


def gather_by_position(b: Builder, x: Tensor) -> Tensor:
    """Reverses or rotates an axis, with indices from a Range."""
    axis = b.axis(x)
    size = b.raw("Gather", b.raw("Shape", x), axis)
    places = b.raw("Range", 0, size, 1)
    match b.randrange(4):
        case 0:
            places = b.raw("Sub", -1, places)
        case 1:
            places = b.raw("Sub", places, 1)
        case 2:
            places = b.raw("Mod", b.raw("Add", places, b.randint(1, 9)), b.raw("Max", size, 1))
        case _:
            places = b.raw("Max", b.raw("Sub", places, b.randint(1, 3)), 0)
    return b.like("Gather", x, places, axis=axis)


def shuffle_pixels(b: Builder, x: Tensor) -> Tensor:
    require(x.rank == 4 and fixed(x.shape[1]) % 4 == 0)
    shape = [x.shape[0], fixed(x.shape[1]) // 4, *(2 * fixed(size) for size in x.shape[2:])]
    return b.op("DepthToSpace", shape, x, blocksize=2, mode=b.choice(["DCR", "CRD"]))


def scatter(b: Builder, x: Tensor) -> Tensor:
    require(x.rank and fixed(x.shape[0]))
    rows = b.sample(range(fixed(x.shape[0])), b.randint(1, min(fixed(x.shape[0]), 9)))
    updates = b.operand([len(rows), *x.shape[1:]])
    reduction = b.choice(["none", "none", "add", "max"])
    return b.like("ScatterND", x, [[row] for row in rows], updates, reduction=reduction)


def triangle(b: Builder, x: Tensor) -> Tensor:
    require(x.rank > 1)
    return b.like("Trilu", x, b.randint(-2, 2), upper=b.randint(0, 1))


def resize(b: Builder, x: Tensor) -> Tensor:
    require(x.rank == 4)
    sizes = [fixed(size) * b.choice([1, 2, 2, 3]) for size in x.shape[2:]]
    require(min(map(fixed, x.shape[2:])) > 1)
    mode, corners = b.choice(
        [("nearest", "asymmetric"), ("linear", "half_pixel"), ("linear", "align_corners")]
    )
    scales = b.constant(
        [1, 1, *(n / fixed(x.shape[2 + i]) for i, n in enumerate(sizes))], np.float32
    )
    return b.op(
        "Resize",
        [*x.shape[:2], *sizes],
        x,
        "",
        scales,
        mode=mode,
        nearest_mode="floor",
        coordinate_transformation_mode=corners,
    )


MOVES = {
    transpose: 6,
    regroup: 5,
    squeeze: 2,
    cut: 4,
    pad: 3,
    repeat: 2,
    concatenate: 4,
    split: 2,
    gather: 2,
    gather_by_position: 1,
    shuffle_pixels: 1,
    scatter: 1,
    triangle: 1,
    resize: 1,
}
