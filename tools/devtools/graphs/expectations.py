"""What ONNX Runtime makes of a graph, and how far a right answer may be from that."""

import copy
import random
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import onnx

from devtools.compare import Tensor
from devtools.graphs.builder import LARGEST_BINDING, OPSET, SYMBOLS, UNIT, declare
from devtools.oracle import unoptimised_session

# Inputs and weights are moved by this share of their size, which is a hundred roundings.
NUDGE, NUDGES = 1e-5, 4
# Of an element, and of the largest in its tensor.
RELATIVE, OF_LARGEST = 1e-3, 1e-4

SIGMOID = onnx.parser.parse_function(f"""
    <domain: "oracle", opset_import: ["" : {OPSET}]> Sigmoid (x) => (y) {{
        one = Constant<value_float = 1.0>()
        n = Neg(x)  e = Exp(n)  s = Add(e, one)  y = Div(one, s)
    }}""")


class Run(NamedTuple):
    feeds: dict[str, Tensor]
    expected: list[Tensor]
    # How far each element may be off.
    slack: list[Tensor]


def use_exact_sigmoid(graph: onnx.GraphProto) -> None:
    """ONNX Runtime's own is 0 from -18 down, which a cast to bool shows."""
    for node in graph.node:
        if node.op_type == SIGMOID.name:
            node.domain = SIGMOID.domain
        for attribute in node.attribute:
            if attribute.HasField("g"):
                use_exact_sigmoid(attribute.g)


class Oracle:
    def __init__(self, model: onnx.ModelProto) -> None:
        arrays = {x.name: onnx.numpy_helper.to_array(x) for x in model.graph.initializer}
        # Not the round numbers, which are exponents, bounds and the like.
        self.weights = {n: x for n, x in arrays.items() if x.dtype == "f" and (x % 0.25).any()}
        self.outputs = [y.name for y in model.graph.output]
        # What follows a division by zero depends on the zero's sign, which a sum leaves open.
        quotients = {node.output[0] for node in model.graph.node if node.op_type == "Div"}

        opened = copy.deepcopy(model)
        opened.graph.input.extend(declare(name, shape=x.shape) for name, x in self.weights.items())
        opened.graph.output.extend(
            onnx.ValueInfoProto(name=name) for name in sorted(quotients - {*self.outputs})
        )
        use_exact_sigmoid(opened.graph)
        opened.functions.append(SIGMOID)
        opened.opset_import.add(domain=SIGMOID.domain, version=1)
        self.session = unoptimised_session(opened)
        self.shapes = {x.name: x.shape for x in self.session.get_inputs()}

    def consult(self, sizes: dict[str, int], seed: int) -> Run | None:
        """None if there is no finite answer."""
        rng = np.random.default_rng(seed)
        feeds = {
            name: np.asarray(rng.standard_normal([sizes.get(n, n) for n in shape]), np.float32)
            for name, shape in self.shapes.items()
        }
        try:
            results = self.session.run(None, feeds)
        except Exception:
            return None
        if not all(np.isfinite(y).all() for y in results):
            return None
        expected = results[: len(self.outputs)]
        slack = [
            2 * move + RELATIVE * abs(y) + OF_LARGEST * abs(y).max(initial=0.1)
            for move, y in zip(
                self.moves(feeds | self.weights, expected, rng), expected, strict=True
            )
        ]
        return Run(feeds, expected, slack)

    def moves(
        self, given: dict[str, Tensor], expected: list[Tensor], rng: np.random.Generator
    ) -> list[Tensor]:
        """How far the results move with what is given: a graph may magnify rounding errors, most
        of all at a step, as in Floor. Weights count too, since quantising an input hides its moves.
        """
        moves = [np.zeros_like(y) for y in expected]
        for _ in range(NUDGES):
            shares = {name: NUDGE * rng.standard_normal(x.shape) for name, x in given.items()}
            for sign in 1, -1:
                near = {n: np.asarray(x * (1 + sign * shares[n]), "f") for n, x in given.items()}
                moved = zip(moves, expected, self.session.run(self.outputs, near), strict=True)
                moves = [np.maximum(move, abs(z - y)) for move, y, z in moved]
        return moves


def consult_at_sizes(model: onnx.ModelProto, seed: int) -> list[Run]:
    try:
        oracle = Oracle(model)
    except Exception:
        return []
    rng = random.Random(seed)
    bindings = [{name: rng.randint(2, LARGEST_BINDING) for name in SYMBOLS}]
    if any(size in SYMBOLS for shape in oracle.shapes.values() for size in shape):
        # ONNX leaves the mean of nothing undefined.
        least = int(b"ReduceMean" in model.SerializeToString())
        bindings.append({name: rng.choice([least, 1, 1, 2]) for name in SYMBOLS})
    return list(filter(None, (oracle.consult(sizes | {UNIT: 1}, seed) for sizes in bindings)))


def runs_of(model: onnx.ModelProto, seed: int) -> list[Run]:
    """The oracle has a process to itself, since a few graphs crash it."""
    with ProcessPoolExecutor(1) as pool:
        try:
            return pool.submit(consult_at_sizes, model, seed).result()
        except BrokenExecutor:
            return []
