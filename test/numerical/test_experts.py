"""Products with matrices that data chooses, as in a mixture of experts."""

import numpy as np
import pytest

from devtools.project import corbel
from graphs import Input, integers, op, to_model, weight

# The larger matrices have their rows routed to blocks.
SIZES = [(9, 21), (131, 133)]
TOKENS = [0, 1, 5, 47]


def choices(*dims, low=-5, high=5):
    return Input(*dims, dtype=np.int64, values=integers(low, high))


@pytest.mark.parametrize(("depth", "width"), SIZES)
def test_matrices_on_the_left(check, depth, width):
    w = weight(5, width, depth, fan_in=depth)
    y = op.GatherND(w, choices("n", 1)) @ Input("n", depth, 1)
    check(op.Relu(y), lambda i, x: np.maximum(w[i[:, 0]] @ x, 0), n=TOKENS)


@pytest.mark.parametrize(("depth", "width"), SIZES)
@pytest.mark.parametrize("high", [1, 5], ids=["one", "all"])
def test_matrices_on_the_right(check, depth, width, high):
    w, i = weight(5, width, depth, fan_in=depth), choices("n", 2, low=0, high=high)
    y = Input("n", 1, 1, depth) @ op.Transpose(op.Gather(w, i), perm=[0, 1, 3, 2])
    check(y, lambda i, x: x @ w[i].swapaxes(2, 3), n=TOKENS)


@pytest.mark.parametrize("transposed", [0, 1])
def test_grouped_product(check, transposed):
    x, i, bias = Input("n", 129), choices("n", 2, low=0, high=3), weight(3, 129)
    y = op.GroupedMatMul(x, Input(3, 129, 129) * 0.1, i, bias, transB=transposed)

    def oracle(x, i, w):
        return np.einsum("nk,nsmk->nsm" if transposed else "nk,nskm->nsm", x, 0.1 * w[i]) + bias[i]

    check(y, oracle, opset=29, n=TOKENS)


@pytest.mark.parametrize(("depth", "width"), SIZES)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_no_matrix_is_copied(tmp_path, depth, width, dtype):
    w = weight(5, width, depth).astype(dtype)
    y = op.GatherND(w, choices("n", 1)) @ Input("n", depth, 1, dtype=dtype)
    (tmp_path / "model.onnx").write_bytes(to_model([y])[0].SerializeToString())
    corbel("compile", tmp_path / "model.onnx", "--emit", "plan", "-o", tmp_path / "plan")
    lines = (tmp_path / "plan").read_text().splitlines()
    assert any("plan.launch @matmul" in line for line in lines)
    assert not any("plan.temporary" in line and f"{depth}, {width}]" in line for line in lines)


def test_quantised_table(check):
    codes, scales = integers(-127, 128)((3, 128, 130)).astype(np.int8), weight(130) / 1000
    table = op.DequantizeLinear(codes, scales, axis=2)
    y = op.GroupedMatMul(Input("n", 128), table, choices("n", 2, low=0, high=3))
    check(y, lambda x, i: np.einsum("nk,nskm->nsm", x, (codes * scales)[i]), opset=29, n=[1, 9])


def test_halves(check):
    w = integers(-2, 3)((5, 130, 129)).astype(np.float16)
    x = Input("n", 129, 1, dtype=np.float16, values=integers(-2, 3))
    y = op.Cast(op.Gather(w, choices("n")) @ x, to=1)
    check(y, lambda x, i: w[i] @ x, n=[1, 20])
