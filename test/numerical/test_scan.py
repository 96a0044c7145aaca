"""Cumulative sums and products."""

import numpy as np
import pytest

from graphs import Input, integers, op, uniform, weight


def running(ufunc, x, axis, exclusive=0, reverse=0):
    x = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    totals = ufunc.accumulate(
        np.concatenate([np.full((1, *x.shape[1:]), ufunc.identity, x.dtype), x]), dtype=x.dtype
    )
    return np.moveaxis((totals[:-1] if exclusive else totals[1:])[:: -1 if reverse else 1], 0, axis)


MODES = [{"exclusive": exclusive, "reverse": reverse} for exclusive in (0, 1) for reverse in (0, 1)]


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_axes_and_modes(check, axis):
    x = Input("a", "b", "c")
    check(
        [op.CumSum(x, axis, **mode) for mode in MODES],
        lambda x: [running(np.add, x, axis, **mode) for mode in MODES],
        a=[1, 5, 2, 3, 0, 70],
        b=[1, 33, 0, 3, 2, 1],
        c=[1, 19, 3, 131, 2, 2],
    )


def test_product(check):
    x = Input(7, 45, values=uniform(0.5, 1.5))
    check(
        [op.CumProd(x, 1, **mode) for mode in MODES],
        lambda x: [running(np.multiply, x, 1, **mode) for mode in MODES],
        opset=26,
    )


@pytest.mark.parametrize("shape", [(140_001,), (2, 131_073, 3)], ids=str)
def test_long_lines_of_integers_are_exact(check, shape):
    x, axis = Input(*shape, dtype=np.int64, values=integers(-(2**44), 2**45)), len(shape) // 2
    check(
        [op.CumSum(x, axis), op.CumSum(x, axis, exclusive=1, reverse=1)],
        lambda x: [x.cumsum(axis), running(np.add, x, axis, 1, 1)],
    )


def test_halves_are_summed_in_float32(check):
    x = Input(3, 3000, dtype=np.float16, values=np.ones)
    y = op.Cast(op.CumSum(x, 1), to=1)
    check(y, lambda x: x.cumsum(1).astype(np.float16))


def test_positions_from_a_mask(check):
    mask = op.Cast(op.Not(op.Equal(Input(2, "n", dtype=np.int64, values=integers(0, 3)), 1)), to=6)
    check(op.Cast(op.CumSum(mask, 1) * mask, to=7) + 1, n=[1, 9, 130])


def test_of_constants_and_formulas(check):
    x = Input("n", 5)
    ones = op.Expand(1, op.Shape(x))
    counts = [op.CumSum(ones, 0, **mode) for mode in MODES]
    check(counts + [x + op.CumSum(weight(3, 1, 5), 0, **mode) for mode in MODES], n=[1, 4])


@pytest.mark.parametrize("axis", [0, -1])
def test_axis_from_data(check, axis):
    check(op.CumSum(Input(3, 4, 5), Input.of(axis, np.int32)), lambda x, _: x.cumsum(axis))


def test_log_sum_exp(check):
    x = 200 * weight(6, 37)
    x[0, :3], x[1, 5], x[2, 7], x[3] = -np.inf, np.inf, np.nan, x[3] / 200
    y = Input.of(x)
    check(
        [op.LogCumSumExp(y, axis=axis) for axis in (0, 1)],
        lambda x: [np.logaddexp.accumulate(x, axis) for axis in (0, 1)],
        opset=29,
    )
