"""Layers with random weights that keep activations near 1."""

import math

import numpy as np

from graphs import op, weight


def conv(x, channels, filters, kernel, group=1, **attributes):
    shape = (channels // group, *kernel)
    w = weight(filters, *shape, fan_in=math.prod(shape))
    return op.Conv(x, w, weight(filters), group=group, **attributes)


def linear(x, inputs, outputs):
    return x @ weight(inputs, outputs, fan_in=inputs) + weight(outputs)


def batch_norm(x, channels):
    scale, bias, mean = (weight(channels) for _ in range(3))
    return op.BatchNormalization(x, scale, bias, mean, np.abs(weight(channels)) + 0.5)


def layer_norm(x, size):
    return op.LayerNormalization(x, weight(size), weight(size))


def erf_gelu(x):
    return x * (op.Erf(x / math.sqrt(2)) + 1.0) * 0.5
