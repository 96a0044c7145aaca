"""Softmax and LogSoftmax."""

import numpy as np
import pytest

from devtools.compare import Tolerance
from graphs import Input, op


def log_softmax(x, axis=-1):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def both(x, axis=-1):
    outputs = [op.Softmax(x, axis=axis), op.LogSoftmax(x, axis=axis)]
    return outputs, lambda x: [np.exp(log_softmax(x, axis)), log_softmax(x, axis)]


@pytest.mark.parametrize("size", [1, 7, 8, 17, 65, 1000, 30011])
def test_row_lengths(check, size):
    check(*both(Input(5, size)))


@pytest.mark.parametrize("axis", [0, 1])
def test_outer_axes(check, axis):
    check(*both(Input(7, 9, 19), axis))


def test_dynamic_sizes(check):
    check(*both(Input("m", "n")), m=[1, 3, 67, 0, 2], n=[1, 15, 16, 5, 513])


def test_extreme_logits(check):
    starts = [[1e4, 9999], [-1e4, -1e4], [3e38, 0], [-np.inf, 0], [np.nan, 0], [-np.inf, -np.inf]]
    check(*both(Input.of(np.pad(starts, [(0, 0), (0, 17)], "edge"))))


def test_old_opsets_flatten_from_the_axis(check):
    y = op.Softmax(Input(3, 5, 7), axis=1)
    check(y, lambda x: np.exp(log_softmax(x, (1, 2))), opset=11)


def test_log_probabilities_near_zero_keep_their_accuracy(check):
    x = Input.of([[0, -18, -18], [3, 3, -20], [-np.inf, 5, -15]])
    shifted = x - op.ReduceMax(x, [1])
    spelled = shifted - op.Log(op.ReduceSum(op.Exp(shifted), [1]))
    check(
        [op.LogSoftmax(x), spelled],
        lambda x: [log_softmax(x)] * 2,
        tolerance=Tolerance(rtol=1e-5, atol=0),
    )
