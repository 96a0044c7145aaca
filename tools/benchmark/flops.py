"""Counts the arithmetic that a model asks for, and measures what the machine can do."""

import math
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
import onnxruntime

from devtools.compare import Tensor
from devtools.project import BUILD


def terms_per_output(node: onnx.NodeProto, right: Sequence[int]) -> int:
    """How many products are summed into one element, given the second operand's shape.

    For a transposed convolution, it is how many products one element of the input is in.
    """
    if node.op_type in ("Conv", "ConvTranspose"):
        return math.prod(right[1:])
    if node.op_type == "Gemm":
        return right[1 if any(a.name == "transB" and a.i for a in node.attribute) else 0]
    return right[-min(2, len(right))]


def count_flops(path: Path, inputs: Mapping[str, Tensor]) -> int:
    """Two for each multiply-add of the graph's convolutions and products, computed directly.

    Shape inference gives up on exported graphs, so the shapes come from a run.
    """
    model = onnx.load(path)
    kinds = "Conv", "ConvTranspose", "Gemm", "MatMul"
    products = [node for node in model.graph.node if node.op_type in kinds]
    probes: list[str] = []
    for node in products:
        counted = node.input[0] if node.op_type == "ConvTranspose" else node.output[0]
        for tensor in (node.input[1], counted):
            probes.append(f"corbel.shape.{len(probes)}")
            model.graph.node.append(onnx.helper.make_node("Shape", [tensor], probes[-1:]))
            model.graph.output.add(name=probes[-1])

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    shapes = [shape.tolist() for shape in session.run(probes, inputs)]
    return sum(
        2 * terms_per_output(node, right) * math.prod(result)
        for node, right, result in zip(products, shapes[::2], shapes[1::2], strict=True)
    )


def measure_peak(threads: int, target: str) -> float:
    """FLOP/s of threads that do nothing but the target's multiply-adds, at this moment."""
    limit = ["avx2"] if target.startswith("x86-64-v3") else []
    return float(subprocess.check_output([BUILD / "bin/corbel-fma-peak", str(threads), *limit]))
