"""MatMul and Gemm."""

import numpy as np
import pytest

from devtools.compare import Tolerance
from graphs import Input, integers, normal, op, weight

SIZES = [
    (1, 1, 1),
    (1, 64, 1000),
    (2, 3, 5),
    (5, 17, 7),
    (6, 16, 64),
    (7, 9, 65),
    (13, 63, 15),
    (17, 1, 17),
    (67, 65, 1),
    (65, 129, 63),
    (131, 384, 257),
    (7, 20011, 19),
    (0, 8, 9),
    (5, 0, 9),
    (5, 8, 0),
]


@pytest.mark.parametrize(("m", "k", "n"), SIZES)
def test_constant_weights(check, m, k, n):
    w = weight(k, n, fan_in=k)
    check(Input(m, k) @ w, lambda x: x @ w)


@pytest.mark.parametrize(("m", "k", "n"), SIZES)
def test_run_time_weights(check, m, k, n):
    check(Input(m, k) @ Input.of(weight(k, n, fan_in=k)), np.matmul)


def test_constant_on_the_left(check):
    w = weight(13, 17, fan_in=17)
    check(w @ Input(2, 17, "n"), lambda x: w @ x, n=[1, 15, 67])


def test_every_row_count(check):
    w = weight(33, 71, fan_in=33)
    check(Input("m", 33) @ w, lambda x: x @ w, m=[*range(18), 63, 64, 65, 257])


def test_dynamic_batch_and_rows(check):
    w = weight(48, 100, fan_in=48)
    check(Input("b", "m", 48) @ w, lambda x: x @ w, b=[1, 3, 8, 2, 0], m=[1, 7, 1, 129, 4])


def test_all_sizes_dynamic(check):
    y = Input("m", "k") @ Input("k", "n", values=lambda shape: weight(*shape, fan_in=shape[0]))
    check(y, np.matmul, m=[1, 7, 65, 3, 2], k=[1, 17, 9, 1031, 0], n=[1, 65, 7, 16, 3])


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((17,), (17,)),
        ((17,), (3, 17, 9)),
        ((3, 5, 17), (17,)),
        ((3, 7, 9), (3, 9, 17)),
        ((7, 9), (3, 9, 17)),
        ((2, 1, 7, 9), (1, 3, 9, 65)),
        ((2, 3, 1, 1, 9), (5, 9, 1)),
    ],
    ids=str,
)
@pytest.mark.parametrize("constant", [False, True])
def test_batches_and_vectors(check, left, right, constant):
    w = weight(*right)
    check(Input(*left) @ (w if constant else Input.of(w)), lambda x, *_: x @ w)


def test_transposed_operands(check):
    a, b = (
        op.Transpose(Input(3, 19, 7), perm=[0, 2, 1]),
        op.Transpose(Input(33, 3, 19), perm=[1, 2, 0]),
    )
    check(op.Transpose(a @ b, perm=[2, 0, 1]))


def test_one_value_as_both_operands(check):
    x = Input("n", 17, values=lambda shape: normal(shape) / 4)
    check(x @ op.Transpose(x), lambda x: x @ x.T, n=[1, 9, 66])


@pytest.mark.parametrize(("trans_a", "trans_b"), [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize("bias", [(), (17,), (7, 1), (7, 17)], ids=str)
def test_gemm(check, trans_a, trans_b, bias):
    a = Input(*((9, 7) if trans_a else (7, 9)))
    b = weight(*((17, 9) if trans_b else (9, 17)))
    check(op.Gemm(a, b, weight(*bias), transA=trans_a, transB=trans_b, alpha=0.5, beta=-2.0))


def test_nan_and_infinity_stay_in_their_rows(check):
    x, w = weight(9, 17), weight(17, 19)
    x[2, 16], x[8, 0] = np.nan, np.inf
    check(Input.of(x) @ w, lambda x: x @ w)


def test_run_time_right_side_large_enough_to_be_packed(check):
    check(
        Input(2, 29, "k") @ (Input(2, "k", "n") * 0.1),
        lambda x, y: x @ (y * 0.1),
        k=[131, 1, 0],
        n=[70, 17, 3],
    )


def test_halves_are_summed_in_single_precision(check):
    w = weight(301, 19, fan_in=301).astype(np.float16)
    y = op.Cast(Input("m", 301, dtype=np.float16) @ w, to=1)
    # One rounding to 11 bits, of the result.
    check(
        y, lambda x: x @ w.astype(np.float64), m=[1, 13], tolerance=Tolerance(rtol=1e-3, atol=1e-4)
    )


@pytest.mark.parametrize("transposed", [0, 1])
def test_grouped_matmul(check, transposed):
    w, bias = weight(4, 33, 19, fan_in=33), weight(4, 19)
    x, groups = Input("m", 33), Input("m", 2, dtype=np.int64, values=integers(0, 4))
    y = op.GroupedMatMul(x, w.swapaxes(1, 2) if transposed else w, groups, bias, transB=transposed)
    check(y, lambda x, g: np.einsum("mk,mskn->msn", x, w[g]) + bias[g], opset=29, m=[0, 1, 7])
