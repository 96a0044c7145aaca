"""Resize, Range and OneHot with parameters that are the model's inputs."""

import numpy as np
import pytest

from devtools.project import CorbelError
from graphs import Input, integers, op, weight

TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]


def each_run(*values, dtype=np.float32):
    """An input that takes these values in turn."""
    turns = iter(values)
    return Input(*np.shape(values[0]), dtype=dtype, values=lambda shape: next(turns))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_scales(check, mode):
    x = Input(1, 2, "h", 8)
    scales = op.Concat(np.float32([1, 1]), each_run([2, 0.75], [0.25, 3]), axis=0)
    outputs = [
        op.Resize(x, None, scales, mode=mode, coordinate_transformation_mode=transform)
        for transform in [*TRANSFORMS, "asymmetric"]
    ]
    check(outputs, h=[3, 7])


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialiasing(check, mode):
    x, options = Input(1, 2, "h", 17), {"mode": mode, "antialias": 1, "axes": [2, 3]}
    outputs = [
        op.Resize(x, None, each_run([0.3, 0.6], [2, 0.25]), **options),
        op.Resize(x, None, None, each_run([5, 11], [9, 2], dtype=np.int64), **options),
    ]
    check(outputs, h=[23, 4])


@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_sizes(check, policy):
    x, sizes = Input(1, 2, "h", 8), each_run([8, 4], [3, 16], dtype=np.int64)
    options = {"axes": [2, 3], "keep_aspect_ratio_policy": policy}
    outputs = [op.Resize(x, None, None, sizes, mode=m, **options) for m in ("nearest", "linear")]
    check(outputs, h=[4, 6])


def test_region(check):
    region = each_run([0, 0, 0.25, 0.1, 1, 1, 0.75, 0.9], [0, 0, -0.3, 0.5, 1, 1, 1, 1.4])
    options = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    y = op.Resize(Input(1, 2, "h", 8), region, None, [1, 2, 4, 5], mode="linear", **options)
    check(y, h=[5, 3])


@pytest.mark.parametrize("scale", [0, -1, np.nan, np.inf])
def test_a_bad_scale_fails_the_run(check, scale):
    with pytest.raises(CorbelError, match=r"run exited with 1: .*scales"):
        check(op.Resize(Input(4), None, Input.of([scale])), lambda x, scales: x)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
def test_range(check, dtype):
    bounds = [(1, 11, 3), (10, -3, -4), (5, 5, 1), (5, 2, 1), (-1, 0, 7)]
    start, limit, delta = (each_run(*column, dtype=dtype) for column in zip(*bounds, strict=True))
    outputs = [op.Range(start, limit, delta), op.Range(dtype(2), limit, dtype(2))]
    check(outputs, run=range(len(bounds)))


def test_a_range_with_no_step_fails_the_run(check):
    with pytest.raises(CorbelError, match=r"run exited with 1: .*Range"):
        check(op.Range(0, 5, Input.of(0, np.int64)), lambda delta: delta)


def test_one_hot(check):
    indices = Input("n", 2, dtype=np.int64, values=integers(-5, 5))
    check(op.OneHot(indices, each_run(4, 1), weight(2), axis=1), n=[3, 1])
