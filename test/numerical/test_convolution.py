"""Conv: dense, pointwise, grouped and depthwise, in one to three dimensions."""

import pytest

from graphs import Input, op
from layers import conv


@pytest.mark.parametrize(
    ("channels", "filters", "height", "width"),
    [
        (1, 1, 1, 1),
        (3, 17, 9, 11),
        (7, 9, 2, 31),
        (16, 64, 14, 14),
        (17, 15, 13, 1),
        (63, 65, 7, 7),
        (64, 64, 29, 30),
        (130, 67, 15, 13),
        (515, 33, 5, 6),
    ],
)
@pytest.mark.parametrize("size", [1, 3])
def test_dense(check, channels, filters, height, width, size):
    x = Input(2, channels, height, width)
    check(conv(x, channels, filters, (size, size), pads=[size // 2] * 4))


WINDOWS = {
    "unpadded": ((3, 3), {}),
    "strided": ((3, 3), {"strides": [2, 2], "pads": [1] * 4}),
    "stem": ((7, 7), {"strides": [2, 2], "pads": [3] * 4}),
    "patches": ((4, 4), {"strides": [4, 4]}),
    "stride_over_kernel": ((2, 1), {"strides": [3, 5]}),
    "dilated": ((3, 3), {"dilations": [2, 3], "pads": [2, 3, 2, 3]}),
    "asymmetric_pads": ((3, 5), {"strides": [2, 1], "pads": [0, 3, 1, 0]}),
    "pads_over_kernel": ((2, 2), {"pads": [3, 4, 3, 2]}),
    "kernel_over_image": ((15, 19), {"pads": [7, 9, 7, 9]}),
    "whole_image": ((13, 17), {}),
    "pointwise_strided": ((1, 1), {"strides": [2, 2]}),
    "pointwise_padded": ((1, 1), {"pads": [1, 0, 2, 1]}),
    "same_upper": ((4, 3), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    "same_lower": ((4, 2), {"auto_pad": "SAME_LOWER"}),
}


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("group", [1, 19], ids=["dense", "depthwise"])
def test_windows(check, window, group):
    kernel, attributes = WINDOWS[window]
    check(conv(Input(1, 19, 13, 17), 19, 19, kernel, group, **attributes))


@pytest.mark.parametrize(
    ("channels", "filters", "group"),
    [(6, 10, 2), (32, 32, 8), (51, 27, 3), (128, 130, 2), (8, 4, 4), (7, 21, 7), (16, 32, 16)],
)
@pytest.mark.parametrize("size", [1, 3])
def test_groups_and_multipliers(check, channels, filters, group, size):
    x = Input(2, channels, 7, 9)
    check(conv(x, channels, filters, (size, size), group, pads=[size // 2] * 4))


@pytest.mark.parametrize("channels", [2, 7, 16, 65, 144])
@pytest.mark.parametrize("stride", [1, 2])
def test_depthwise(check, channels, stride):
    x = Input(2, channels, 14, 23)
    check(conv(x, channels, channels, (3, 3), channels, pads=[1] * 4, strides=[stride] * 2))


@pytest.mark.parametrize("group", [1, 3, 9])
def test_one_dimension(check, group):
    y = conv(Input(2, 9, "n"), 9, 18, (5,), group, pads=[4, 1], strides=[2], dilations=[2])
    check(y, n=[4, 17, 300])


@pytest.mark.parametrize("group", [1, 5])
def test_three_dimensions(check, group):
    x = Input(2, 5, 4, 7, 9)
    check(conv(x, 5, 20, (3, 2, 3), group, pads=[1, 0, 1, 1, 1, 0], strides=[1, 2, 1]))


@pytest.mark.parametrize(("size", "group", "stride"), [(1, 1, 1), (3, 1, 1), (3, 1, 2), (3, 40, 1)])
def test_dynamic_image(check, size, group, stride):
    x = Input("n", 40, "h", "w")
    y = conv(x, 40, 40, (size, size), group, pads=[size // 2] * 4, strides=[stride] * 2)
    check(y, n=[1, 3, 1, 2, 0], h=[1, 7, 33, 2, 5], w=[1, 6, 17, 65, 5])


@pytest.mark.parametrize("group", [1, 6])
def test_run_time_weights_without_bias(check, group):
    check(op.Conv(Input(2, 6, 9, 8), Input(18, 6 // group, 3, 3), group=group, pads=[1] * 4))
