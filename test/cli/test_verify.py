"""`corbel verify`. A fault is planted by giving an operator a wrong definition."""

import subprocess

import numpy as np
import onnx
import pytest

from devtools.project import CORBEL, corbel
from graphs import Input, op, to_model, weight


def verify(model, *flags):
    result = subprocess.run([CORBEL, "verify", model, *flags], capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def plant(folder, operator, body, domain=""):
    text = f'<domain: "{domain}", opset_import: ["" : 20]> {operator} (x) => (y) {{ {body} }}'
    (folder / f"{operator}.pb").write_bytes(onnx.parser.parse_function(text).SerializeToString())
    return "--functions", folder / f"{operator}.pb"


@pytest.fixture
def network(tmp_path):
    x = Input("batch", 16)
    for activation in op.Relu, op.Softsign, op.Relu, op.Tanh, op.Relu, op.Softplus:
        x = x + activation(x @ weight(16, 16, fan_in=16))
    model = to_model([op.Softmax(x)])[0]
    onnx.save(model, tmp_path / "network.onnx", save_as_external_data=True, size_threshold=0)
    return tmp_path / "network.onnx"


def test_agreement(model, row, network):
    assert 'output "Relu_1_0" agrees: float32 [1, 3], equal' in corbel(
        "verify", model, "--input", row
    )
    said = corbel("verify", network, "--dim", "batch=5", "--target", "opencl")
    assert said.startswith("opencl on opencl")
    assert 'input "x0": float32 [5, 16]' in said


@pytest.mark.parametrize(
    ("operator", "node"), [("Softsign", 4), ("Tanh", 10), ("Softplus", 16), ("Relu", 1)]
)
def test_a_planted_fault_is_named(network, operator, node):
    status, said = verify(network, *plant(network.parent, operator, "y = Sigmoid(x)"))
    assert status == 1
    assert f'the first node that diverges is "{operator}_{node}" ({operator})' in said
    assert "magnifies" not in said


def test_a_fault_that_one_path_hides(tmp_path):
    wrong = op.Tanh(Input(8))
    hidden = op.Cos(op.Sin(op.Neg(op.Abs(wrong))))
    onnx.save(to_model([hidden + wrong])[0], tmp_path / "model.onnx")
    said = verify(
        tmp_path / "model.onnx",
        *plant(tmp_path, "Tanh", "s = Sinh(x) c = Cosh(x) t = Div(s, c) y = Neg(t)"),
    )[1]
    assert '"Tanh_0"' in said.partition("diverges is ")[2].split()[0]


def test_a_node_that_magnifies_a_small_error(tmp_path):
    x = Input(8)
    onnx.save(
        to_model([(op.Abs(x) - op.Relu(x) - op.Relu(op.Neg(x))) * 1e6])[0], tmp_path / "m.onnx"
    )
    body = "e = Constant<value_float = 1e-6>() a = Neg(x) b = Max(a, x) y = Add(b, e)"
    said = verify(tmp_path / "m.onnx", *plant(tmp_path, "Abs", body))[1]
    assert "(Mul) magnifies" in said
    assert "results that can be compared agree" in said


def test_a_fault_behind_a_node_that_magnifies(tmp_path):
    x = Input(8)
    noise = (op.Abs(x) - op.Relu(x) - op.Relu(op.Neg(x))) * 1e6
    onnx.save(to_model([op.Softsign(noise + x) + 1.0])[0], tmp_path / "m.onnx")
    body = "e = Constant<value_float = 1e-6>() a = Neg(x) b = Max(a, x) y = Add(b, e)"
    faults = *plant(tmp_path, "Abs", body), *plant(tmp_path, "Softsign", "y = Sigmoid(x)")
    assert 'diverges is "Softsign_' in verify(tmp_path / "m.onnx", *faults)[1]


def test_a_model_of_half_precision_with_wide_outputs(tmp_path):
    x = op.Cast(Input(64, 64), to=onnx.TensorProto.FLOAT16)
    for _ in range(3):
        x = op.Tanh(x @ weight(64, 64, fan_in=64).astype(np.float16)) * np.float16(3)
    onnx.save(to_model([op.Cast(x, to=onnx.TensorProto.FLOAT)])[0], tmp_path / "m.onnx")
    assert verify(tmp_path / "m.onnx")[0] == 0


def test_an_unknown_operator_is_defined_or_cut_off(tmp_path):
    path = tmp_path / "m.onnx"
    graph = "g (float[n] x) => (float[n] y) { a = Neg(x) y = acme.Twice(a) }"
    header = '<ir_version: 9, opset_import: ["" : 20, "acme" : 1]>'
    onnx.save(onnx.parser.parse_model(header + graph), path)
    assert 'output "y" agrees' in corbel(
        "verify", path, *plant(tmp_path, "Twice", "y = Add(x, x)", "acme")
    )
    said = corbel("verify", path, "--outputs", "a", "--dim", "n=1:9", "--dim", "n=7")
    assert 'output "a" agrees: float32 [7]' in said


def test_bad_input(model, row, refusal):
    np.save(row, np.zeros((1, 5), np.float32))
    assert 'input "x0": expected float32 [batch, 4]' in refusal("verify", model, "--input", row)
    assert "absent.onnx" in refusal("verify", model.with_name("absent.onnx"))
    assert "--rtol" in refusal("verify", model, "--rtol", "-1", status=2)
    assert "--threads" in refusal("verify", model, "--threads", "0", status=2)
    assert "--shape" in refusal("verify", model, "--shape", "x=foo", status=2)
