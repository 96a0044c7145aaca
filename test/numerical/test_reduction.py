"""Reductions over any axes."""

import numpy as np
import pytest

from graphs import Input, integers, op, uniform

REDUCTIONS = {"ReduceSum": np.sum, "ReduceMean": np.mean, "ReduceMax": np.max, "ReduceMin": np.min}


def all_reductions(x, axes, keepdims=0):
    outputs = [getattr(op, name)(x, list(axes), keepdims=keepdims) for name in REDUCTIONS]
    return outputs, lambda x: [f(x, axes, keepdims=bool(keepdims)) for f in REDUCTIONS.values()]


@pytest.mark.parametrize("axes", [(0,), (1,), (-1,), (0, 2), (1, 2), (0, 1, 2)], ids=str)
@pytest.mark.parametrize("keepdims", [0, 1])
def test_axes(check, axes, keepdims):
    check(*all_reductions(Input(5, 17, 9), axes, keepdims))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("sign", [-1, 1])
def test_lanes_past_the_end_do_not_count(check, axis, sign):
    x = Input("m", "n", values=lambda shape: sign * uniform(1, 2)(shape))
    check(*all_reductions(x, (axis,)), m=[1, 7, 8, 65, 3], n=[1, 9, 16, 63, 1031])


def test_product(check):
    check(op.ReduceProd(Input(7, 19), [1]), lambda x: x.prod(1, keepdims=True))


def test_empty(check):
    x = Input(3, "n")
    outputs = [op.ReduceSum(x, [1], keepdims=0), op.ReduceMax(x, [1], keepdims=0)]
    check(outputs, lambda x: [x.sum(1), x.max(1, initial=-np.inf)], n=[0, 2])


def test_a_million_terms(check):
    check(op.ReduceSum(Input(1_000_003, values=uniform(0, 1)), keepdims=0), np.sum)


def test_integers_are_exact(check):
    x = Input(3, 67, dtype=np.int64, values=integers(-(2**55), 2**55))
    outputs = [op.ReduceSum(x, [1], keepdims=0), op.ReduceMax(x, [1], keepdims=0)]
    check(outputs, lambda x: [x.sum(1), x.max(1)])


def test_result_meets_its_own_operand(check):
    x = Input(9, 17)
    y = x - op.ReduceSum(op.Abs(x), [0]) * op.ReduceMax(x, [1])
    check(y, lambda x: x - np.abs(x).sum(0) * x.max(1, keepdims=True))
