"""Models that are wrong or vast are dealt with in little time and memory."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper, parser

from devtools.project import IS_SANITIZED, corbel
from graphs import Input, op, to_model, weight

# AddressSanitizer reserves terabytes, and is several times slower.
LIMITED = ["prlimit", "--cpu=60"] if IS_SANITIZED else ["prlimit", f"--as={4 << 30}", "--cpu=10"]


@pytest.fixture
def compile_arguments(tmp_path):
    def save(model):
        onnx.save(model, tmp_path / "model.onnx")
        return "compile", tmp_path / "model.onnx", "-o", tmp_path / "model.corbel"

    return save


def parse(body, opset=21):
    signature = "main (float[4, 3] x) => (float[4, 3] y) <int64[1] w = {0}>"
    return parser.parse_model(f'<opset_import: ["" : {opset}]> {signature} {{ {body} }}')


@pytest.mark.parametrize(
    ("body", "opset", "cause"),
    [
        ("y = ReduceSum<axes = [0]>(x)", 13, 'no attribute "axes" in opset 13; if the model'),
        ("y = ReduceMean(x, w)", 13, "2 inputs, but takes at most 1 in opset 13"),
        ("y = Softmax<axes = 0>(x)", 21, 'no attribute "axes"'),
        ("y = Add(x, x, x)", 21, "3 inputs"),
        ("z, y = Relu(x)", 21, "2 outputs"),
        ("w = Relu(x)  y = Neg(w)", 21, '"w", which is already an input or an initializer'),
        ("y = com.microsoft.Gelu(x)", 21, "opset_import"),
    ],
)
def test_node_that_its_opset_does_not_allow(refusal, compile_arguments, body, opset, cause):
    message = refusal(*compile_arguments(parse(f"[culprit] {body}", opset)))
    assert cause in message
    assert '"culprit"' in message


def test_wrong_type_inside_a_recurrence(refusal, compile_arguments):
    x, w = (Input(*shape, dtype=np.int32) for shape in [(3, 1, 2), (1, 2, 2)])
    message = refusal(*compile_arguments(to_model([op.RNN(x, w, w, hidden_size=2)])[0]))
    assert '"RNN_0"' in message
    assert "internal" not in message


def test_notes_and_empty_names_are_allowed(compile_arguments):
    model = parse('y = Relu<_origin = "a tool">(x)')
    model.graph.node[0].input.append("")
    model.graph.node[0].output.append("")
    corbel(*compile_arguments(model))


def doubled(x, times):
    for _ in range(times):
        x = op.Concat(x, x, axis=0)
    return x


@pytest.mark.parametrize(
    "make",
    [
        lambda: Input(8, 50_000) @ op.Mul(weight(50_000, 1), weight(1, 50_000)),
        lambda: Input(8, 50_000) @ op.ConstantOfShape([50_000, 50_000]),
        lambda: op.Relu(doubled(weight(4), 29)),
    ],
    ids=["outer product", "ConstantOfShape", "doubling"],
)
def test_vast_constants_are_left_to_the_run(compile_arguments, tmp_path, make):
    corbel(*compile_arguments(to_model([make()])[0]), launcher=LIMITED)
    assert (tmp_path / "model.corbel").stat().st_size < 1 << 20


def test_sparse_tensors_share_one_limit(refusal, compile_arguments):
    model = parse("y = Add(a, b)")
    for name, size in (("a", 1 << 20), ("b", (1 << 29) - 1)):
        values, at = numpy_helper.from_array(np.float32([1]), name), np.int64([5])
        sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(at), [size])
        model.graph.sparse_initializer.append(sparse)
    assert 'tensor "b": it is too large' in refusal(*compile_arguments(model), launcher=LIMITED)
