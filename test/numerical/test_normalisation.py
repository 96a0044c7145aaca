"""Layer, RMS, instance and batch normalisation."""

import numpy as np
import pytest

from devtools.compare import Tolerance
from graphs import Input, normal, op, weight
from layers import batch_norm


def standardised(x, axes=-1):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def spelled_out(x, scale, bias):
    centred = x - op.ReduceMean(x, [-1])
    return centred / op.Sqrt(op.ReduceMean(op.Pow(centred, 2.0), [-1]) + 1e-5) * scale + bias


SPELLINGS = {"operator": op.LayerNormalization, "spelled_out": spelled_out}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("size", [1, 7, 16, 17, 63, 384, 4099])
def test_layer_norm(check, spelling, size):
    scale, bias = weight(size), weight(size)
    y = SPELLINGS[spelling](Input("n", 3, size), scale, bias)
    check(y, lambda x: standardised(x) * scale + bias, n=[1, 11, 0])


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_large_mean_does_not_cancel(check, spelling):
    x = Input(5, 259, values=lambda shape: normal(shape) + 1000)
    y = SPELLINGS[spelling](x, np.ones(259, np.float32), np.zeros(259, np.float32))
    # The mean itself is good to a few ulp of 1000, 6e-5 each. E[x²] - E[x]² would be off by 0.1.
    check(y, standardised, tolerance=Tolerance(1e-3, 1e-3))


def test_several_axes_without_bias(check):
    scale = weight(5, 13)
    y = op.LayerNormalization(Input(3, 5, 13), scale, axis=1)
    check(y, lambda x: standardised(x, (1, 2)) * scale)


def test_dynamic_row_length(check):
    y = spelled_out(Input(3, "n"), 1.0, 0.0)
    check(y, standardised, n=[1, 9, 64, 131])


@pytest.mark.parametrize("size", [7, 129])
def test_rms_norm(check, size):
    x, scale = Input(5, size), weight(size)
    y = x * op.Reciprocal(op.Sqrt(op.ReduceMean(x * x, [-1]) + 1e-6)) * scale
    check(y, lambda x: x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * scale)


def test_instance_norm(check):
    scale, bias = weight(7), weight(7)
    y = op.InstanceNormalization(Input(2, 7, 5, 13), scale, bias)
    check(y, lambda x: standardised(x, (2, 3)) * scale[:, None, None] + bias[:, None, None])


@pytest.mark.parametrize("shape", [(3, 17), (2, 17, 9), (2, 17, 5, 7)], ids=str)
def test_batch_norm(check, shape):
    check(batch_norm(Input(*shape), 17))
