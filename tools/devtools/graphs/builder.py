"""Builds an ONNX graph of float tensors whose shapes it knows."""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

OPSET = 21
# A name is a dynamic dimension, which a run binds to at most LARGEST_BINDING.
Size = int | str
Shape = Sequence[Size]
SYMBOLS, LARGEST_BINDING = ("n", "m"), 19
# A dynamic dimension that is always bound to 1, so that only the run knows what is broadcast.
UNIT = "unit"
SIZES = 1, 1, 2, 3, 3, 4, 5, 7, 8, 8, 9, 16, 17, 24, 31, 32, 33, 48, 64, 65
MAX_ELEMENTS, MAX_RANK = 200_000, 5


class Tensor(NamedTuple):
    name: str
    shape: tuple[Size, ...]

    @property
    def rank(self) -> int:
        return len(self.shape)


class Unfit(Exception):
    """The move does not suit its operand."""


def require(condition: object) -> None:
    if not condition:
        raise Unfit


def fixed(size: Size) -> int:
    if isinstance(size, str):
        raise Unfit
    return size


def most_elements(shape: Shape) -> int:
    return math.prod(LARGEST_BINDING if isinstance(size, str) else size for size in shape)


class Builder(random.Random):
    """It is the source of random choices too, and is seeded anew for each step."""

    def __init__(self) -> None:
        super().__init__()
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: list[Tensor] = []
        # Every float tensor so far, of which later steps take their operands.
        self.tensors: list[Tensor] = []
        self.names = 0

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def size(self) -> int:
        return self.choice(SIZES)

    def axis(self, x: Tensor) -> int:
        require(x.rank)
        return x.rank - 1 if self.chance(0.4) else self.randrange(x.rank)

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}_{self.names}"

    def input(self, shape: Shape, is_shared: bool = True) -> Tensor:
        require(most_elements(shape) <= MAX_ELEMENTS)
        self.inputs.append(Tensor(self.name("x"), tuple(shape)))
        if is_shared:
            self.tensors.append(self.inputs[-1])
        return self.inputs[-1]

    def constant(self, values: Any, dtype: Any = None) -> str:
        array = np.asarray(values, dtype or (np.float32 if isinstance(values, float) else None))
        self.constants.append(onnx.numpy_helper.from_array(array, self.name("c")))
        return self.constants[-1].name

    def arrays(self) -> np.random.Generator:
        return np.random.default_rng(self.getrandbits(32))

    def weight(self, shape: Shape, fan_in: int = 1) -> Tensor:
        require(most_elements(shape) <= MAX_ELEMENTS)
        values = self.arrays().standard_normal(list(map(fixed, shape))) / math.sqrt(fan_in or 1)
        return Tensor(self.constant(values, np.float32), tuple(shape))

    def operand(self, shape: Shape) -> Tensor:
        """An earlier tensor of that shape, a weight or an input."""
        if (known := [x for x in self.tensors if x.shape == tuple(shape)]) and self.chance(0.6):
            return self.choice(known)
        is_fixed = all(isinstance(size, int) for size in shape)
        return self.weight(shape) if is_fixed and self.chance(0.6) else self.input(shape)

    def broadcast_to(self, shape: Shape) -> Tensor:
        """An operand that broadcasts to `shape`."""
        if self.chance(0.4):
            return self.operand(shape)
        kept = shape[self.randint(0, len(shape)) :]
        return self.operand([size if self.chance(0.5) else 1 for size in kept])

    def node(self, kind: str, *operands: Any, results: int = 1, **attributes: Any) -> list[str]:
        """An operand is a tensor, a name, or the values of a constant."""
        names = [
            x.name if isinstance(x, Tensor) else x if isinstance(x, str) else self.constant(x)
            for x in operands
        ]
        outputs = [self.name(kind) for _ in range(results)]
        self.nodes.append(helper.make_node(kind, names, outputs, outputs[0], **attributes))
        return outputs

    def raw(self, kind: str, *operands: Any, **attributes: Any) -> str:
        """A result that no other step uses."""
        return self.node(kind, *operands, **attributes)[0]

    def share(self, name: str, shape: Shape) -> Tensor:
        require(most_elements(shape) <= MAX_ELEMENTS and len(shape) <= MAX_RANK)
        self.tensors.append(Tensor(name, tuple(shape)))
        return self.tensors[-1]

    def op(self, kind: str, shape: Shape, *operands: Any, **attributes: Any) -> Tensor:
        return self.share(self.raw(kind, *operands, **attributes), shape)

    def like(self, kind: str, x: Tensor, *operands: Any, **attributes: Any) -> Tensor:
        return self.op(kind, x.shape, x, *operands, **attributes)

    def subgraph(
        self, inputs: Sequence[onnx.ValueInfoProto], build: Callable[[], list[onnx.ValueInfoProto]]
    ) -> onnx.GraphProto:
        outer, visible = self.nodes, len(self.tensors)
        self.nodes = []
        try:
            outputs = build()
            return helper.make_graph(self.nodes, self.name("body"), inputs, outputs)
        finally:
            self.nodes = outer
            del self.tensors[visible:]

    def attempt(self, move: Callable[[], Tensor]) -> Tensor | None:
        """Leaves nothing behind if the move is unfit."""
        lists: list[list[Any]] = [self.nodes, self.constants, self.inputs, self.tensors]
        lengths = list(map(len, lists))
        try:
            return move()
        except Unfit:
            for each, length in zip(lists, lengths, strict=True):
                del each[length:]
            return None

    def model(self, outputs: Sequence[Tensor]) -> onnx.ModelProto:
        inputs = [declare(x.name, shape=x.shape) for x in self.inputs]
        graph = helper.make_graph(
            self.nodes, "random", inputs, [declare(y.name) for y in outputs], self.constants
        )
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])


def declare(
    name: str, kind: int = onnx.TensorProto.FLOAT, shape: Shape | None = None
) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, shape)
