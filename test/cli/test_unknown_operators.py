"""The two ways round an operator that Corbel lacks: --outputs and --functions."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper, parser

from devtools.cases import run_artifact
from devtools.project import TIMEOUT_SECONDS, corbel

MODEL = """
<opset_import: ["" : 21, "acme" : 1]>
main (float[n, 4] x, float[n, 4] other) => (float[n, 4] y) {
  [negate] negated = Neg(x)
  "a,b" = Abs(negated)
  [custom] scaled = acme.Scale<by = 2.0>("a,b")
  y = Add(scaled, other)
}"""

SCALE = """
<domain: "acme", opset_import: ["" : 21]>
Scale <by> (x) => (y) {
  factor = Constant<value_float: float = @by>()
  product = Mul(x, factor)
  offset = Constant<value = float {0}>()
  y = Add(product, offset)
}"""


@pytest.fixture
def model(tmp_path):
    onnx.save(parser.parse_model(MODEL), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def compile_and_run(model, flags, *inputs):
    artifact = model.with_suffix(".corbel")
    corbel("compile", model, "-o", artifact, *flags)
    return [y[0].tolist() for y in run_artifact(artifact, inputs, timeout=TIMEOUT_SECONDS)]


def save_function(path, function, in_model=False):
    graph = helper.make_graph([], "empty", [], [])
    proto = helper.make_model(graph, functions=[function]) if in_model else function
    path.write_bytes(proto.SerializeToString())
    return path


def test_the_error_points_to_both(refusal, model):
    message = refusal("compile", model, "--emit", "graph")
    for words in ("acme.Scale", '"custom"', "--functions", "--outputs"):
        assert words in message


def test_classical_machine_learning_is_out_of_scope(refusal, model):
    onnx.save(parser.parse_model(MODEL.replace("acme", "ai.onnx.ml")), model)
    assert "out of scope" in refusal("compile", model, "--emit", "graph")


def test_cut_drops_nodes_and_inputs(model, row):
    outputs = compile_and_run(model, ["--outputs", "negated,x", "--outputs", "a,b"], row)
    assert outputs == [[-1, -2, -3, -4], [1, 2, 3, 4], [1, 2, 3, 4]]
    described = json.loads(corbel("inspect", model.with_suffix(".corbel"), "--json"))
    assert [port["name"] for port in described["inputs"]] == ["x"]
    assert [port["name"] for port in described["outputs"]] == ["negated", "x", "a,b"]


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ("negatd", 'did you mean "negated"'),
        ("custom", 'it produces "scaled"'),
        ("x,x", "twice"),
        ("x,", 'no tensor named ""'),
        ("scaled", "acme.Scale"),
    ],
)
def test_bad_cuts(refusal, model, names, words):
    assert words in refusal("compile", model, "--emit", "graph", "--outputs", names)


@pytest.mark.parametrize("in_model", [False, True])
def test_function_with_an_attribute_and_weights(model, row, tmp_path, in_model):
    function = parser.parse_function(SCALE)
    function.node[2].attribute[0].t.CopyFrom(numpy_helper.from_array(np.float32([0, 10, 20, 30])))
    flags = ["--functions", save_function(tmp_path / "scale", function, in_model)]
    assert compile_and_run(model, flags, row, row) == [[3, 16, 29, 42]]


def test_function_takes_the_place_of_an_operator(model, row, tmp_path):
    doubling = parser.parse_function('<opset_import: ["" : 21]> Neg (x) => (y) { y = Add(x, x) }')
    flags = ["--functions", save_function(tmp_path / "neg", doubling), "--outputs", "negated"]
    assert compile_and_run(model, flags, row) == [[2, 4, 6, 8]]


def test_bad_files_of_functions(refusal, model, tmp_path):
    (tmp_path / "text").write_text(SCALE)
    (tmp_path / "cut").write_bytes(parser.parse_function(SCALE).SerializeToString()[:40])
    causes = {"text": "text syntax", "cut": "truncated", "absent": "No such", model: "no functions"}
    for name, cause in causes.items():
        message = refusal("compile", model, "--emit", "graph", "--functions", tmp_path / name)
        assert "--functions" in message
        assert cause in message
