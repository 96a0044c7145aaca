"""In exported transformers, attention is fused and no kernel is left to compute shapes."""

import json
import math

import onnx
import pytest

from devtools.project import ROOT, corbel

EXPORTS = ROOT.parent / "shared" / "cases" / "exports"

FUSED_ALREADY = {"Attention", "MultiHeadAttention", "GroupQueryAttention"}
# These make a tensor as large as a size says, such as positions or a mask, which is data.
GENERATORS = {"Range", "ConstantOfShape", "Expand", "Tile"}
# A constant with more numbers than this is a weight.
FEW = 16


def count_attention(graph):
    """The fused operators, and each softmax whose weights go on to a product."""
    weights = {node.output[0] for node in graph.node if node.op_type == "Softmax"}
    count = 0
    for node in graph.node:
        reads_weights = bool(weights.intersection(node.input))
        count += node.op_type in FUSED_ALREADY or (node.op_type == "MatMul" and reads_weights)
        if reads_weights and node.op_type in ("Cast", "Reshape", "Where"):
            weights.update(node.output)
    return count


def shape_arithmetic(graph):
    """The names of the nodes that compute a few numbers from sizes and constants."""
    known = {tensor.name for tensor in graph.initializer if math.prod(tensor.dims) <= FEW} | {""}
    names = set()
    for node in graph.node:
        is_derived = node.op_type not in GENERATORS and known.issuperset(node.input)
        if is_derived or node.op_type in ("Shape", "Size"):
            known.update(node.output)
            names.add(node.name)
    return names


def exports_with_attention():
    if not EXPORTS.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason=f"there is no {EXPORTS}"))]
    files = sorted(EXPORTS.glob("*/model.onnx"))
    return [file.parent.name for file in files if count_attention(onnx.load(file).graph)]


@pytest.mark.parametrize("name", exports_with_attention())
def test_export(name, tmp_path):
    model, artifact = EXPORTS / name / "model.onnx", tmp_path / "model.corbel"
    corbel("compile", model, "-o", artifact)
    (variant,) = json.loads(corbel("inspect", artifact, "--json"))["variants"]
    launches, graph = variant["launches"], onnx.load(model).graph

    assert sum(launch["kind"] == "attention" for launch in launches) == count_attention(graph)
    arithmetic = shape_arithmetic(graph)
    assert [launch for launch in launches if arithmetic.issuperset(launch["nodes"])] == []
