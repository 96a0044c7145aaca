"""3x3 convolutions that a CPU computes by Winograd's method, against direct sums in float64."""

import numpy as np
import pytest

from graphs import Input, op, weight
from layers import conv


def direct(x, w, pads):
    top, left, bottom, right = pads
    x = np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)])
    patches = np.lib.stride_tricks.sliding_window_view(x, (3, 3), axis=(2, 3))
    return np.einsum("nchwyx,fcyx->nfhw", patches, w, optimize=True)


@pytest.mark.parametrize(
    ("channels", "filters", "height", "width"),
    [(32, 32, 16, 16), (33, 47, 13, 18), (64, 24, 3, 61), (70, 70, 7, 7), (40, 40, 57, 55)],
)
@pytest.mark.parametrize("pads", [(1, 1, 1, 1), (0, 0, 0, 0), (2, 0, 1, 3)], ids=str)
def test_blocks_that_overhang(check, channels, filters, height, width, pads):
    w = weight(filters, channels, 3, 3, fan_in=9 * channels)
    check(op.Conv(Input(2, channels, height, width), w, pads=pads), lambda x: direct(x, w, pads))


@pytest.mark.parametrize(("groups", "channels", "filters"), [(3, 24, 24), (2, 33, 21)])
def test_groups(check, groups, channels, filters):
    x = Input("n", groups * channels, 19, 22)
    check(conv(x, groups * channels, groups * filters, (3, 3), groups, pads=[1] * 4), n=[1, 3])


def test_residual_blocks_of_any_size(check):
    x = Input("n", 48, "h", "w")
    y = op.Relu(conv(x, 48, 48, (3, 3), pads=[1] * 4))
    y = op.Relu(conv(y, 48, 48, (3, 3), pads=[1] * 4) + x)
    check(y, n=[1, 2, 1, 3, 0], h=[1, 9, 41, 4, 5], w=[1, 30, 38, 4, 5])


def test_what_feeds_a_cast_to_integer_stays_exact(check):
    w = np.sign(weight(32, 32, 3, 3))
    x = Input.of(np.rint(4 * weight(1, 32, 20, 20)))
    check(op.Cast(op.Conv(x, w, pads=[1] * 4), to=6))
