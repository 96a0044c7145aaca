"""Layers whose activations outgrow a core's cache, and so run as the stages of one kernel."""

import pytest

from graphs import Input, op
from layers import conv, erf_gelu, linear


def image(*dims):
    """An input that arrives channels-last, as activations are inside a network."""
    return op.Transpose(Input(*dims), perm=[0, 3, 1, 2])


def channels_last(x):
    return op.Transpose(x, perm=[0, 2, 3, 1])


def bottleneck(x, narrow, wide, size=3, **window):
    x = op.Clip(conv(x, narrow, wide, (1, 1)), 0.0, 6.0)
    x = conv(x, wide, wide, (size, size), wide, **window)
    return conv(x * op.Sigmoid(x), wide, narrow, (1, 1))


WINDOWS = {
    "same": (3, {"pads": [1] * 4}),
    "unpadded": (3, {}),
    "strided": (3, {"pads": [0, 0, 1, 1], "strides": [2, 2]}),
    "wide": (5, {"pads": [2] * 4, "strides": [2, 1]}),
    "dilated": (3, {"pads": [2] * 4, "dilations": [2, 2]}),
    "skips_lines": (2, {"strides": [3, 1]}),
    "pads_over_kernel": (3, {"pads": [7, 0, 9, 1]}),
}


@pytest.mark.parametrize("window", WINDOWS)
def test_expand_depthwise_project(check, window):
    size, attributes = WINDOWS[window]
    y = bottleneck(image("n", 83, 45, 5), 5, 75, size, **attributes)
    check(channels_last(y), n=[1, 2, 0])


def test_residual(check):
    x = image(1, 61, 59, 12)
    check(channels_last(bottleneck(x, 12, 80, pads=[1] * 4) + x))


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
def test_stem_and_pooling(check, pool):
    x = op.Relu(conv(Input(2, 3, 131, 127), 3, 67, (7, 7), pads=[3] * 4, strides=[2, 2]))
    y = getattr(op, pool)(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1)
    check(channels_last(y))


def test_feed_forward_of_any_length(check):
    x = Input("n", 1500, 20)
    check(linear(erf_gelu(linear(x, 20, 200)), 200, 20) + x, n=[1, 2])


def test_a_second_reader_sees_the_whole_tensor(check):
    wide = op.Relu(conv(image(1, 60, 60, 8), 8, 80, (1, 1)))
    y = conv(wide, 80, 80, (3, 3), 80, pads=[1] * 4)
    check([channels_last(y), op.ReduceMean(wide, [2, 3])])


def test_dense_connections_are_written_in_place(check):
    x = image("n", 23, 21, 24)
    for channels in (24, 41, 58):
        x = op.Concat(x, op.Relu(conv(x, channels, 17, (1, 1))), axis=1)
    branches = [
        op.Relu(conv(x, 75, 9 + size, (size, size), pads=[size // 2] * 4)) for size in (1, 3, 5)
    ]
    pooled = op.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4)
    check(conv(op.Concat(*branches, pooled, axis=1), 111, 8, (1, 1)), n=[1, 3, 0])
