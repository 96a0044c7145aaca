"""Times single quantised layers beside ONNX Runtime: `tools/dev bench-quantized [PATTERN]`."""

import argparse
import fnmatch
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from benchmark.peer import PEER, PeerSession
from benchmark.timing import alternate
from devtools.compare import Tensor
from devtools.libcorbel import CorbelSession
from devtools.project import corbel

rng = np.random.default_rng(0)


class Graph:
    """Nodes in the forms that ONNX Runtime's quantisers write, from a float input named x."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []

    def add(self, kind: str, *operands: Any, results: int = 1, **attributes: Any) -> str:
        """Returns the first result. The others have its name and `_1`, `_2` and so on."""
        first = f"{kind}{len(self.nodes)}"
        outputs = [first, *(f"{first}_{i}" for i in range(1, results))]
        inputs = [x if isinstance(x, str) else self.store(x) for x in operands]
        self.nodes.append(helper.make_node(kind, inputs, outputs, first, **attributes))
        return first

    def store(self, array: Tensor) -> str:
        name = f"constant{len(self.initializers)}"
        self.initializers.append(onnx.numpy_helper.from_array(np.asarray(array), name))
        return name

    def through_codes(self, x: str, zero_point: int = 128) -> str:
        parameters = np.float32(0.031), np.uint8(zero_point)
        return self.add("DequantizeLinear", self.add("QuantizeLinear", x, *parameters), *parameters)

    def weights(self, *shape: int, axis: int) -> str:
        scale = rng.uniform(0.5, 1, shape[axis]) / 20 / np.sqrt(np.prod(shape) / shape[axis])
        zero = np.zeros(shape[axis], np.int8)
        return self.add(
            "DequantizeLinear", codes(*shape), scale.astype(np.float32), zero, axis=axis
        )

    def model(self, shape: list[int | str]) -> onnx.ModelProto:
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
        y = helper.make_tensor_value_info(self.nodes[-1].output[0], onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "layer", [x], [y], self.initializers)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def codes(*shape: int) -> Tensor:
    # Seven bits, with which ONNX Runtime's 16-bit sums cannot saturate on AVX2.
    return rng.integers(-63, 64, shape, np.int8)


def qdq_product(g: Graph) -> None:
    g.through_codes(g.add("MatMul", g.through_codes("x"), g.weights(768, 3072, axis=1)))


def dynamic_product(g: Graph) -> None:
    a = g.add("DynamicQuantizeLinear", "x", results=3)
    sums = g.add("MatMulInteger", a, codes(768, 3072), f"{a}_2", np.int8(0))
    scale = g.add("Mul", f"{a}_1", np.float32(1e-3))
    g.add("Mul", g.add("Cast", sums, to=onnx.TensorProto.FLOAT), scale)


def qdq_convolutions(g: Graph, shapes: list[tuple[int, int, int, int]]) -> None:
    """Each is its filters, their channels, their side and the groups, and is followed by a ReLU."""
    x = g.through_codes("x")
    for filters, channels, side, groups in shapes:
        w = g.weights(filters, channels, side, side, axis=0)
        x = g.through_codes(g.add("Conv", x, w, pads=[side // 2] * 4, group=groups), zero_point=0)
    g.add("GlobalAveragePool", x)


def four_bit_product(g: Graph, accuracy_level: int) -> None:
    side, block = 4096, 32
    packed = rng.integers(0, 256, (side, side // block, block // 2), np.uint8)
    scales = rng.uniform(0.002, 0.004, (side, side // block)).astype(np.float32)
    attributes: dict[str, Any] = {
        "K": side,
        "N": side,
        "block_size": block,
        "domain": "com.microsoft",
    }
    g.add("MatMulNBits", "x", packed, scales, accuracy_level=accuracy_level, **attributes)


RESNET = [(128, 128, 3, 1), (512, 128, 1, 1), (128, 512, 1, 1)] * 3
MOBILENET = [(384, 64, 1, 1), (384, 1, 3, 384), (64, 384, 1, 1)] * 3

LAYERS: dict[str, tuple[Callable[[Graph], None], list[int]]] = {
    "QDQ product, 128x768x3072": (qdq_product, [128, 768]),
    "dynamic product, 128x768x3072": (dynamic_product, [128, 768]),
    "QDQ ResNet blocks, 28²": (partial(qdq_convolutions, shapes=RESNET), [1, 128, 28, 28]),
    "QDQ MobileNet blocks, 14²": (partial(qdq_convolutions, shapes=MOBILENET), [1, 64, 14, 14]),
    **{
        f"4-bit product, {rows}x4096x4096, accuracy level {level}": (
            partial(four_bit_product, accuracy_level=level),
            [rows, 4096],
        )
        for rows in (1, 128)
        for level in (0, 4)
    },
}


def measure(name: str, folder: Path, threads: int, rounds: int) -> str:
    build, shape = LAYERS[name]
    graph = Graph()
    build(graph)
    model, artifact = folder / "model.onnx", folder / "model.corbel"
    onnx.save(graph.model(["n", *shape[1:]]), model)
    corbel("compile", model, "-o", artifact)
    sessions = CorbelSession(artifact, threads), PeerSession(model, threads)
    inputs = {"x": rng.standard_normal(shape, np.float32)}
    for session in sessions:
        session.set_inputs(inputs)
    ours, theirs = alternate([session.run for session in sessions], rounds)
    actual, expected = (session.outputs()[0] for session in sessions)
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    times = f"{ours * 1e3:.3f} ms | {theirs * 1e3:.3f} ms"
    return f"| {name} | {times} | {theirs / ours:.2f}x | {error:.0e} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench-quantized", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="*")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=6)
    options = parser.parse_args()
    print(f"| layer | Corbel | {PEER} | speed-up | difference |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name in fnmatch.filter(LAYERS, options.pattern):
            print(measure(name, Path(folder), options.threads, options.rounds), flush=True)


if __name__ == "__main__":
    main()
