"""Epilogues, and blocks of real networks, where fusion and layout meet."""

import pytest

from graphs import Input, op, uniform, weight
from layers import batch_norm, conv, erf_gelu, layer_norm, linear

PADS = [1] * 4


def relu6(x):
    return op.Clip(x, 0.0, 6.0)


ACTIVATIONS = {
    "relu": op.Relu,
    "relu6": relu6,
    "gelu": op.Gelu,
    "erf_gelu": erf_gelu,
    "swish": lambda x: x * op.Sigmoid(x),
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_product_epilogue(check, activation):
    y = ACTIVATIONS[activation](linear(Input("m", 1031), 1031, 67)) + Input("m", 67)
    check(y, m=[1, 7, 66])


def test_epilogue_operands_in_every_layout(check):
    y = (Input(13, 9) @ weight(9, 19) + Input(13, 1)) * op.Transpose(Input(19, 13)) - Input()
    check(y)


def test_value_before_the_epilogue_is_an_output_too(check):
    y = linear(Input(7, 17), 17, 33)
    check([y, op.Relu(y), op.Transpose(y)])


def test_epilogue_larger_than_the_product(check):
    check(linear(Input(7, 17), 17, 9) + Input(3, 7, 9))


def test_norm_between_products(check):
    x = Input("m", 65)
    check(linear(layer_norm(x + linear(x, 65, 65), 65), 65, 17), m=[1, 19])


@pytest.mark.parametrize("group", [1, 17])
def test_convolution_epilogue(check, group):
    x = Input(2, 17, 9, 11)
    y = batch_norm(conv(x, 17, 17, (3, 3), group, pads=PADS), 17)
    check(op.Relu(y + x) * weight(17, 1, 1) + weight(11))


def test_padding_is_zero_after_a_producer_that_moves_zero(check):
    x = op.Sigmoid(batch_norm(Input(1, 9, 7, 7), 9))
    check(conv(op.Pad(x, [0, 0, 0, 0, 0, 0, 1, 1]), 9, 17, (3, 3), pads=PADS, strides=[2, 2]))


@pytest.mark.parametrize(("width", "size"), [(9, 7), (64, 14)])
@pytest.mark.parametrize("stride", [1, 2])
def test_bottleneck(check, width, size, stride):
    wide, strides = 2 * width, [stride] * 2
    x = Input("n", wide, size, size)
    y = op.Relu(conv(x, wide, width, (1, 1)))
    y = op.Relu(conv(y, width, width, (3, 3), pads=PADS, strides=strides))
    shortcut = x if stride == 1 else conv(x, wide, wide, (1, 1), strides=strides)
    check(op.Relu(conv(y, width, wide, (1, 1)) + shortcut), n=[1, 3])


@pytest.mark.parametrize(("channels", "size"), [(7, 5), (24, 29)])
@pytest.mark.parametrize("stride", [1, 2])
def test_inverted_residual(check, channels, size, stride):
    x, wide = Input("n", channels, size, size + 1), 6 * channels
    y = relu6(conv(x, channels, wide, (1, 1)))
    y = relu6(conv(y, wide, wide, (3, 3), wide, pads=PADS, strides=[stride] * 2))
    y = conv(y, wide, channels, (1, 1))
    check(x + y if stride == 1 else y, n=[1, 2])


def test_squeeze_and_excite(check):
    x = conv(Input(2, 5, 7, 9), 5, 19, (3, 3))
    check(x * op.Sigmoid(conv(op.GlobalAveragePool(x), 19, 19, (1, 1))))


def test_branches_concatenated_by_channel(check):
    x = Input(2, 7, 9, 9)
    pooled = op.MaxPool(x, kernel_shape=[3, 3], pads=PADS)
    y = op.Concat(conv(x, 7, 17, (1, 1)), pooled, conv(x, 7, 9, (3, 3), pads=PADS), axis=1)
    check(conv(y, 33, 5, (1, 1)))


@pytest.mark.parametrize("head", ["pooled", "flattened"])
def test_small_classifier(check, head):
    x = op.Relu(conv(Input("n", 3, 31, 31), 3, 20, (7, 7), pads=[3] * 4, strides=[2, 2]))
    x = op.MaxPool(x, kernel_shape=[3, 3], pads=PADS, strides=[2, 2])
    x, features = (op.ReduceMean(x, [2, 3]), 20) if head == "pooled" else (x, 20 * 8 * 8)
    check(op.Gemm(op.Flatten(x), weight(11, features, fan_in=features), transB=1), n=[1, 5])


@pytest.mark.parametrize("length", [7, 8, 16, 32, 33])
def test_padding_stays_zero_around_a_quotient(check, length):
    """Masked lanes hold 0 / 0. At some lengths, the last vector has one lane that counts."""
    x, y = Input(3, 5, length), Input(3, 5, length, values=uniform(1, 2))
    check(op.Pad(x / y, [1, 0, 1, 2, 0, 2]))
