"""Operators that read an image by regions, blocks or displaced taps."""

import numpy as np
import pytest

from graphs import Input, integers, op, uniform, weight


def boxes(shape):
    """Corners in order, some of them outside an image of 12 by 17 at a scale of a half."""
    corner = uniform(-6, 30)((shape[0], 2))
    return np.concatenate([corner, corner + uniform(0, 25)((shape[0], 2))], axis=1)


@pytest.mark.parametrize(
    ("opset", "attributes"),
    [
        (10, {}),
        (16, {"sampling_ratio": 2}),
        (16, {"mode": "max", "coordinate_transformation_mode": "output_half_pixel"}),
    ],
)
def test_roi_align(check, opset, attributes):
    x, rois = Input(2, 19, 12, 17), Input("r", 4, values=boxes)
    images = Input("r", dtype=np.int64, values=integers(0, 2))
    y = op.RoiAlign(
        x, rois, images, output_height=3, output_width=2, spatial_scale=0.5, **attributes
    )
    check(y, opset=opset, r=[1, 23, 0])


def test_max_roi_pool(check):
    def regions(shape):
        return np.concatenate([integers(0, 2)((shape[0], 1)), boxes(shape)], axis=1)

    x, rois = Input(2, 5, "h", 17), Input("r", 5, values=regions)
    check(op.MaxRoiPool(x, rois, pooled_shape=[3, 2], spatial_scale=0.5), r=[1, 23], h=[3, 12])


@pytest.mark.parametrize("is_constant", [True, False])
def test_col2im(check, is_constant):
    sizes = [np.array([11, 9]), np.array([3, 2])]
    x = Input("n", 2 * 6, 3 * 8)
    operands = sizes if is_constant else [Input.of(each, np.int64) for each in sizes]
    check(op.Col2Im(x, *operands, strides=[3, 1], dilations=[2, 2], pads=[1, 0, 0, 1]), n=[2])


def test_deformable_convolution(check):
    x, offsets, mask = Input("n", 12, 7, 6), Input("n", 3 * 6 * 2, 4, 4), Input("n", 3 * 6, 4, 4)
    window = {"strides": [2, 1], "pads": [1, 0, 1, 0], "dilations": [1, 2]}
    w = weight(4, 6, 3, 2, fan_in=36)
    check(
        op.DeformConv(x, w, offsets, weight(4), mask, group=2, offset_group=3, **window), n=[1, 2]
    )
