"""MaxPool, AveragePool and their global forms."""

import numpy as np
import pytest

from graphs import Input, integers, op, uniform

POOLS = {
    "max": op.MaxPool,
    "average": op.AveragePool,
    "average_with_pads": lambda x, **window: op.AveragePool(x, count_include_pad=1, **window),
}
WINDOWS = {
    "halving": {"kernel_shape": [2, 2], "strides": [2, 2]},
    "resnet": {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4},
    "asymmetric": {"kernel_shape": [3, 5], "pads": [0, 4, 2, 1]},
    "ceil": {"kernel_shape": [2, 3], "strides": [2, 3], "ceil_mode": 1},
    "dilated": {"kernel_shape": [2, 3], "dilations": [3, 2], "pads": [1] * 4},
    "same": {"kernel_shape": [2, 4], "strides": [2, 2], "auto_pad": "SAME_UPPER"},
}


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("window", WINDOWS)
def test_windows(check, pool, window):
    # Negative, so that padding with zeros would win the maximum.
    check(POOLS[pool](Input(2, 17, 9, 13, values=uniform(-2, -1)), **WINDOWS[window]))


@pytest.mark.parametrize("pool", POOLS)
def test_dynamic_image(check, pool):
    y = POOLS[pool](Input("n", 65, "h", "w"), **WINDOWS["resnet"])
    check(y, n=[1, 3, 2], h=[1, 8, 17], w=[1, 7, 34])


@pytest.mark.parametrize("pool", ["max", "average"])
@pytest.mark.parametrize("image", [(67,), (4, 7, 9)], ids=str)
def test_one_and_three_dimensions(check, pool, image):
    rank = len(image)
    x = Input(2, 7, *image)
    check(POOLS[pool](x, kernel_shape=[3] * rank, strides=[2] * rank, pads=[1] * 2 * rank))


@pytest.mark.parametrize(
    "shape", [(1, 1, 1, 1), (2, 65, 7, 7), (3, 7, 33, 19), (2, 9, 17)], ids=str
)
def test_global(check, shape):
    x, axes = Input(*shape), tuple(range(2, len(shape)))
    outputs = [op.GlobalAveragePool(x), op.GlobalMaxPool(x)]
    check(outputs, lambda x: [f(x, axes, keepdims=True) for f in (np.mean, np.max)])


@pytest.mark.parametrize("storage_order", [0, 1])
def test_positions_of_maxima(check, storage_order):
    x = Input(2, 3, "h", 7, values=integers(0, 4))
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    check(op.MaxPool(x, **window, storage_order=storage_order, results=2), h=[1, 6])
