"""Views, Concat, Split, Pad and Gather, which must move values without changing them."""

import numpy as np
import pytest

from devtools.compare import Tolerance
from devtools.project import CorbelError
from graphs import Input, integers, op, to_model, weight

EXACT = Tolerance(0, 0)
INT64_MAX = 2**63 - 1


@pytest.mark.parametrize("perm", [(0, 1, 3, 2), (0, 2, 3, 1), (0, 3, 1, 2), (3, 2, 1, 0)], ids=str)
def test_transpose(check, perm):
    y = op.Transpose(Input(2, 17, "n", 9), perm=perm)
    check(y, lambda x: x.transpose(perm), tolerance=EXACT, n=[1, 8, 67, 0])


def test_reshapes_that_cut_across_a_transpose(check):
    y = op.Transpose(op.Reshape(op.Transpose(Input(6, 35)), [10, 21]))
    check(y, lambda x: x.T.reshape(10, 21).T, tolerance=EXACT)


def test_shape_arithmetic(check):
    x = Input("b", "s", 12)
    rows = op.Gather(op.Shape(x), 0) * op.Gather(op.Shape(x), 1)
    y = op.Reshape(op.Neg(x), op.Concat(op.Unsqueeze(rows, [0]), [3, -1], axis=0))
    check(y, lambda x: -x.reshape(-1, 3, 4), tolerance=EXACT, b=[1, 3], s=[1, 17])


@pytest.mark.parametrize(
    ("start", "end", "step"), [(1, -1, 1), (2, INT64_MAX, 3), (-1, -INT64_MAX, -1), (9, 2, -2)]
)
def test_slice(check, start, end, step):
    y = op.Slice(Input(3, "n"), [start], [end], [1], [step])
    check(y, lambda x: x[:, start:end:step], tolerance=EXACT, n=[1, 7, 17, 130])


def test_expand(check):
    y = op.Expand(Input(5, 1, 1), [2, 1, 3, 17])
    check(y, lambda x: np.broadcast_to(x, (2, 5, 3, 17)), tolerance=EXACT)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_concat(check, axis):
    parts = [Input(*(size if i == axis else 9 for i in range(3))) for size in (1, "n", 17)]
    y = op.Concat(*parts, axis=axis)
    check(y, lambda *parts: np.concatenate(parts, axis), tolerance=EXACT, n=[0, 7, 64])


@pytest.mark.parametrize("axis", [0, 1])
def test_split(check, axis):
    parts = op.Split(Input(25, 25), [1, 7, 17], axis=axis, results=3)
    check(parts, lambda x: np.split(x, [1, 8], axis), tolerance=EXACT)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
def test_pad(check, mode):
    y = op.Pad(Input(2, 5, "n"), [0, 1, 3, 0, 2, 1], mode=mode)
    check(y, lambda x: np.pad(x, [(0, 0), (1, 2), (3, 1)], mode), tolerance=EXACT, n=[4, 13, 65])


def test_padding_value_skips_the_producer(check):
    check(op.Pad(op.Exp(Input(5, 13)), [1, -2, 0, 4], -3.0))


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("shape", [(), (3, 7)], ids=str)
def test_gather(check, axis, shape):
    x, indices = Input(9, 11, 17), Input(*shape, dtype=np.int64, values=integers(-9, 9))
    check(op.Gather(x, indices, axis=axis), lambda x, i: x.take(i, axis), tolerance=EXACT)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_embedding(check, dtype):
    table = weight(101, 65)
    y = op.Gather(table, Input("b", "s", dtype=dtype, values=integers(0, 101)))
    check(y, lambda ids: table[ids], tolerance=EXACT, b=[1, 3, 2], s=[1, 17, 0])


def test_index_out_of_range_is_an_error(harness):
    model, _ = to_model([op.Gather(weight(10, 17), Input(3, dtype=np.int64))])
    harness.compile(model)
    for index in (10, -11, 2**32, -(2**63)):
        with pytest.raises(CorbelError, match=r"exited with 1: (?s:.*)(range|bounds)"):
            harness.run({"x0": np.array([0, index, 9])})
