"""A graph as a list of seeded steps, any of which can be left out."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import onnx
from onnx import TensorProto

from devtools.graphs import anchors, layers, maps, patterns, views
from devtools.graphs.builder import SYMBOLS, Builder, Tensor, declare

Move = Callable[[Builder, Tensor], Tensor]
MAX_STEPS, ATTEMPTS = 5, 20


def body_of(b: Builder, x: Tensor) -> onnx.ValueInfoProto:
    """It may hand its operand on, update it in place, or read others from outside."""
    y = b.like("Identity", x)
    for _ in range(b.choice([0, 1, 1, 1, 2])):
        moves = [maps.binary, views.scatter, patterns.softmax, patterns.norm]
        y = b.choice(moves if b.chance(0.7) else list(maps.MOVES))(
            b, y if b.chance(0.8) else b.operand(x.shape)
        )
    return declare(y.name)


def branch(b: Builder, x: Tensor) -> Tensor:
    condition = b.raw("Greater", b.input([]), 0.0)
    first, second = (b.subgraph([], lambda: [body_of(b, x)]) for _ in range(2))
    return b.op("If", x.shape, condition, then_branch=first, else_branch=second)


def loop(b: Builder, x: Tensor) -> Tensor:
    count, carried = b.randint(0, 3), Tensor(b.name("carried"), x.shape)
    goes_on = declare(b.name("goes_on"), TensorProto.BOOL, [])
    inputs = declare(b.name("turn"), TensorProto.INT64, []), goes_on, declare(carried.name)

    def build() -> list[onnx.ValueInfoProto]:
        return [declare(b.raw("Identity", goes_on.name), TensorProto.BOOL, []), body_of(b, carried)]

    return b.op("Loop", x.shape, count, "", x, body=b.subgraph(inputs, build))


def control(b: Builder, x: Tensor) -> Tensor:
    x = maps.unary(b, x) if b.chance(0.6) else x
    y = b.choice([branch, loop])(b, x)
    return b.like("Sub", y, x) if b.chance(0.5) else y


MOVES: dict[Move, int] = {
    **views.MOVES,
    **maps.MOVES,
    **anchors.MOVES,
    **patterns.MOVES,
    **layers.MOVES,
    control: 5,
}


@dataclass(frozen=True)
class Program:
    seed: int
    steps: Sequence[int]
    # The steps whose results are outputs, if not those that the seed chooses.
    outputs: Sequence[int] | None = None

    @staticmethod
    def of(seed: int) -> "Program":
        return Program(seed, range(random.Random(seed).randint(2, MAX_STEPS)))

    def smaller(self) -> list["Program"]:
        if self.outputs is None:
            alone = [
                replace(self, steps=[x for x in self.steps if x <= step], outputs=[step])
                for step in self.steps
            ]
        else:
            alone = []
        fewer = [
            [x for x in self.steps if x != step]
            for step in reversed(self.steps)
            if step not in (self.outputs or ())
        ]
        return alone + [replace(self, steps=steps) for steps in fewer if steps]

    def build(self) -> onnx.ModelProto:
        b = Builder()
        b.seed(self.seed)
        rank = b.choice([1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5])
        while not (latest := b.attempt(lambda: self.first_input(b, rank))):
            pass
        results, extras = {}, []
        for step in self.steps:
            latest = results[step] = self.take(b, step, latest)
            # A pattern's inner value may have another reader.
            if self.outputs is None and b.chance(0.2):
                extras.append(b.choice(b.tensors[-4:]))
        if self.outputs is not None:
            return b.model([results[step] for step in self.outputs])
        read = {name for node in b.nodes for name in node.input}
        return b.model(
            list(dict.fromkeys([*(y for y in results.values() if y.name not in read), *extras]))
        )

    @staticmethod
    def first_input(b: Builder, rank: int) -> Tensor:
        shape = [
            b.choice(SYMBOLS) if b.chance(0.3 if axis == 0 else 0.12) else b.size()
            for axis in range(rank)
        ]
        if rank > 2 and isinstance(shape[0], int):
            shape[0] = b.choice([1, 1, 2, 3])
        return b.input(shape)

    def take(self, b: Builder, step: int, latest: Tensor) -> Tensor:
        for attempt in range(ATTEMPTS):
            b.seed(f"{self.seed} {step} {attempt}")
            (move,) = b.choices(list(MOVES), list(MOVES.values()))
            x = latest if b.chance(0.8) else b.choice(b.tensors)
            if y := b.attempt(lambda move=move, x=x: move(b, x)):  # type: ignore[misc]
                return y
        return b.like("Identity", latest)
