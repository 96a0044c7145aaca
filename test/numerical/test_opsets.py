"""Operators in the forms that old opsets gave them, and those that ONNX has retired."""

import numpy as np
import pytest

from graphs import Input, op, uniform, weight


def test_opset_6_broadcasts_at_an_axis(check):
    x, row, scalar = Input(2, 3, 4, 3), Input(3), Input()
    outputs = [
        op.Add(x, row, broadcast=1, axis=1),
        op.Sub(x, row, broadcast=1),
        op.Greater(x, Input(3, 4), broadcast=1, axis=1),
        op.Mul(x, scalar, broadcast=1),
        op.PRelu(x, row),
    ]

    def oracle(x, row, scalar, plane):
        channels = row[:, None, None]
        leaky = np.where(x < 0, x * channels, x)
        return [x + channels, x - row, x > plane[..., None], x * scalar, leaky]

    check(outputs, oracle, opset=6)


def test_opset_6_upsamples_height_and_width(check):
    y = op.Upsample(Input(1, 2, "h", 3), height_scale=2.0, width_scale=3.0)
    check(y, lambda x: x.repeat(2, 2).repeat(3, 3), opset=6, h=[1, 4])


def test_attributes_that_became_inputs(check):
    x = Input("n", 4, 1, 6)
    outputs = [
        op.Clip(x, min=-0.5),
        op.Pad(x, pads=[0, 1, 0, 2, 1, 0, 0, -1], value=2.5),
        op.Slice(x, starts=[1, -4], ends=[1000, -1], axes=[1, 3]),
        *op.Split(x, axis=1, split=[1, 3], results=2),
        op.Unsqueeze(op.Squeeze(x, axes=[2]), axes=[0, 4]),
        op.ReduceSum(x, axes=[1], keepdims=0),
        op.Dropout(x, ratio=0.5),
        *(op.Upsample(x, mode=mode, scales=[1.0, 1.0, 2.0, 1.5]) for mode in ("nearest", "linear")),
    ]
    check(outputs, opset=7, n=[1, 3])


def test_softmax_flattened_before_opset_13(check):
    x = Input(2, 3, "n")
    check([op.Softmax(x), op.LogSoftmax(x, axis=0), op.Hardmax(x, axis=-2)], opset=11, n=[1, 5])


@pytest.mark.parametrize("scale", [0.4, 2.5])
def test_resize_in_opset_10(check, scale):
    x, scales = Input(1, 2, 5, "w"), np.float32([1, 1, scale, scale])
    given = Input.of(scales)
    outputs = [op.Resize(x, s, mode=m) for m in ("nearest", "linear") for s in (scales, given)]
    check(outputs, opset=10, w=[3, 10])


def test_one_hot_did_not_count_from_the_end(check):
    y = op.OneHot(Input.of([-1, 0, 2, 3], np.int64), 3, np.float32([0, 1]))
    check(y, lambda indices: np.float32(indices[:, None] == np.arange(3)), opset=9)


def test_old_batch_normalisation(check):
    x, spread = Input(3, 2, 4), abs(weight(2, 4)) + 1
    check(op.BatchNormalization(x, *weight(3, 2, 4), spread, spatial=0), opset=7)
    outputs = op.BatchNormalization(x, *weight(3, 2), spread[:, 0], momentum=0.8, results=5)
    check(outputs[:4], opset=9)


def test_retired_operators(check):
    x = Input("n", 3, 5, 6, values=uniform(-3, 3))
    outputs = [
        op.ImageScaler(x, scale=0.5, bias=[1.0, 2.0, 3.0]),
        op.Crop(x, border=[1, 2, 0, 1]),
        op.Crop(x, border=[2, 1, 0, 0], scale=[3, 2]),
        op.Scale(x, scale=3.0),
        op.ThresholdedRelu(x, alpha=0.5),
        op.DynamicSlice(x, [1, -2], [4, 100], [2, 3]),
        *(f(x, alpha=0.7, beta=1.5) for f in (op.Affine, op.ScaledTanh, op.ParametricSoftplus)),
        *(op.MeanVarianceNormalization(x, across_channels=across) for across in (0, 1)),
    ]
    check(outputs, opset=8, n=[1, 2])


def test_constant_fill(check):
    x = Input("n", 3)
    outputs = [
        op.ConstantFill(op.Shape(x), input_as_shape=1, value=2.0),
        op.ConstantFill(x, extra_shape=[2]),
    ]
    check(outputs, lambda x: [np.full(x.shape, 2.0), np.zeros((*x.shape, 2))], opset=8, n=[1, 4])
