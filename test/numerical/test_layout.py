"""What stands between convolutions is computed with channels last, and thin products as sums."""

import numpy as np
import pytest

from devtools.compare import Tolerance
from graphs import Input, normal, op, weight
from layers import conv

CHANNELS = 12


def group_norm(x, groups):
    return op.GroupNormalization(x, weight(CHANNELS), weight(CHANNELS), num_groups=groups)


def group_norm_as_exported(x, groups):
    ones, zeros = np.ones(groups, np.float32), np.zeros(groups, np.float32)
    y = op.InstanceNormalization(op.Reshape(x, [0, groups, -1]), ones, zeros)
    return op.Reshape(y, op.Shape(x)) * weight(CHANNELS, 1, 1) + weight(CHANNELS, 1, 1)


def transposed(x, kernel, group=1, **attributes):
    w = weight(CHANNELS, CHANNELS // group, *kernel, fan_in=CHANNELS)
    return op.ConvTranspose(x, w, weight(CHANNELS), group=group, **attributes)


def gated(x):
    a, b = op.Split(op.Concat(x, op.Neg(x), axis=1), [CHANNELS] * 2, axis=1, results=2)
    return op.Tanh(a) * op.Sigmoid(b)


def resized(x, mode):
    return op.Resize(x, None, np.array([1, 1, 2, 3], np.float32), mode=mode)


BETWEEN = {
    "group_norm": lambda x: group_norm(x, 4),
    "group_norm_of_one_group": lambda x: group_norm(x, 1),
    "group_norm_of_single_channels": lambda x: group_norm(x, CHANNELS),
    "group_norm_as_exported": lambda x: group_norm_as_exported(x, 3),
    "transposed": lambda x: transposed(x, (4, 3), strides=[2, 3], pads=[1, 0, 1, 1]),
    "transposed_depthwise": lambda x: transposed(x, (3, 3), CHANNELS, strides=[2, 2]),
    "transposed_in_groups": lambda x: transposed(x, (2, 2), 3, strides=[2, 2]),
    "gated": gated,
    "nearest": lambda x: resized(x, "nearest"),
    "linear": lambda x: resized(x, "linear"),
    "edge_padding": lambda x: op.Pad(x, [0, 0, 1, 2, 0, 0, 2, 1], mode="edge"),
}


@pytest.mark.parametrize("layer", BETWEEN)
def test_between_convolutions(check, layer):
    x = conv(Input("n", 5, "h", "w"), 5, CHANNELS, (1, 1))
    y = conv(op.Relu(BETWEEN[layer](x)), CHANNELS, 7, (3, 3), pads=[1] * 4)
    check(y, opset=21, n=[1, 2], h=[1, 5], w=[2, 19])


def test_group_norm_of_a_large_mean(check):
    x = Input(2, 33, CHANNELS, values=lambda shape: normal(shape) + 1000)
    ones, zeros = np.ones(CHANNELS, np.float32), np.zeros(CHANNELS, np.float32)
    y = op.GroupNormalization(op.Transpose(x, perm=[0, 2, 1]), ones, zeros, num_groups=4)

    def oracle(x):
        rows = x.transpose(0, 2, 1).reshape(2, 4, -1)
        centred = rows - rows.mean(-1, keepdims=True)
        return (centred / np.sqrt(rows.var(-1, keepdims=True) + 1e-5)).reshape(2, CHANNELS, 33)

    # The mean itself is good to a few ulp of 1000, 6e-5 each.
    check(y, oracle, opset=21, tolerance=Tolerance(1e-3, 1e-3))


@pytest.mark.parametrize("filters", [1, 3])
def test_convolution_with_few_filters(check, filters):
    x = op.Relu(conv(Input("n", 3, "t"), 3, 37, (1,)))
    check(op.Tanh(conv(x, 37, filters, (7,), pads=[3, 3])), n=[1, 2], t=[1, 45])


@pytest.mark.parametrize("columns", [1, 2])
def test_product_with_few_columns(check, columns):
    x = Input(2, "m", "k")
    check([x @ Input("k", columns), x @ Input(2, "k", columns)], m=[1, 9, 3], k=[1, 70, 131])


def test_one_row_by_a_transposed_input(check):
    y = Input(3, 1, 77) @ op.Transpose(Input(3, "n", 77), perm=[0, 2, 1])
    check(y, n=[1, 50])


@pytest.mark.parametrize("step", [2, 3, 4, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int64])
def test_strided_loads(check, step, dtype):
    x = Input(3, "n", dtype=dtype, values=lambda shape: np.abs(normal(shape)) * 30)
    check(op.Slice(x, [1], [1000], [1], [step]), n=[2, 64, 257])
