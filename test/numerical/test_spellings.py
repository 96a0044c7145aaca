"""However an exporter spells attention, a norm or GELU, it is the same few kernels."""

import math

import numpy as np
import pytest

from graphs import Input, integers, op, uniform, weight
from layers import linear

LOWEST = float(np.finfo(np.float32).min)
FLOAT = 1


def check_kinds(harness, expected):
    """The latest artifact must have these kernels, apart from those that prepare a mask."""
    if "-O0" not in harness.configuration.compile_flags:
        kinds = [launch["kind"] for launch in harness.launches()]
        assert [kind for kind in kinds if kind not in ("elementwise", "copy")] == expected


def swapped(x):
    return op.Transpose(x, perm=[0, 1, 3, 2])


def size_of(x, axis):
    return op.Gather(op.Shape(x), axis)


def merge_heads(x):
    return op.Reshape(x, op.Concat([-1], op.Shape(x, start=2), axis=0))


def causal(q, k):
    rows, columns = (op.Range(0, size_of(x, 2), 1) for x in (q, k))
    return op.LessOrEqual(columns, op.Unsqueeze(rows, [1]))


def padding(*dims):
    return op.Where(Input(*dims, dtype=bool, values=integers(0, 4)), 0.0, LOWEST)


def through_three_dimensions(q, k, v):
    scores = merge_heads(q) @ op.Transpose(merge_heads(k), perm=[0, 2, 1])
    shape = op.Concat(op.Shape(q, end=3), op.Shape(k, start=2, end=3), axis=0)
    scores = op.Reshape(scores, shape) + padding("b", 1, "q", "k")
    return op.Reshape(op.Softmax(merge_heads(scores)) @ merge_heads(v), op.Shape(q))


def spelled_softmax(x):
    powers = op.Exp(x - op.ReduceMax(x, [-1]))
    return powers / op.ReduceSum(powers, [-1])


def shifted(x):
    return x - op.ReduceMax(x, [-1])


ATTENTION = {
    "scale_from_the_shape": lambda q, k, v: (
        op.Softmax(q @ swapped(k) / op.Sqrt(op.Cast(size_of(q, 3), to=FLOAT))) @ v
    ),
    "scale_as_an_input": lambda q, k, v: op.Softmax((q @ swapped(k) + Input("k")) / Input()) @ v,
    "scale_for_each_head": lambda q, k, v: op.Softmax(weight(3, 1, 1) * (q @ swapped(k))) @ v,
    "causal_select": lambda q, k, v: op.Softmax(op.Where(causal(q, k), q @ swapped(k), -1e4)) @ v,
    "two_biases": lambda q, k, v: (
        op.Softmax(q @ swapped(k) + Input(3, "q", "k") + padding("b", 1, 1, "k")) @ v
    ),
    "clamped_mask": lambda q, k, v: (
        op.Softmax(op.Max(q @ swapped(k) + (padding("k") + padding("q", "k")), LOWEST)) @ v
    ),
    "soft_cap": lambda q, k, v: op.Softmax(op.Tanh(q @ swapped(k) / 3.0) * -2.0 + Input("k")) @ v,
    "heads_in_the_batch": through_three_dimensions,
    "spelled_softmax": lambda q, k, v: spelled_softmax(q @ swapped(k)) @ v,
    "shifted_softmax": lambda q, k, v: op.Softmax(shifted(q @ swapped(k))) @ v,
    "einsum": lambda q, k, v: op.Einsum(
        op.Softmax(op.Einsum(q, k, equation="bhqd,bhkd->bhqk")), v, equation="bhqk,bhkd->bqhd"
    ),
    "values_on_the_left": lambda q, k, v: swapped(v) @ swapped(op.Softmax(q @ swapped(k))),
    "keys_on_the_left": lambda q, k, v: op.Softmax(swapped(k @ swapped(q))) @ v,
    "all_transposed": lambda q, k, v: swapped(v) @ op.Softmax(k @ swapped(q), axis=2),
}


def heads():
    return [Input("b", 3, length, 8) for length in "qkk"]


@pytest.mark.parametrize("spelling", ATTENTION)
def test_attention(harness, spelling):
    harness.check(ATTENTION[spelling](*heads()), b=[1, 2], q=[1, 19], k=[5, 37])
    check_kinds(harness, ["attention"])


def test_mask_whose_sizes_have_names_of_their_own(harness):
    q, k, v = heads()
    y = op.Softmax(q @ swapped(k) + Input("n", 1, "rows", "columns")) @ v
    sizes = {"n": [2, 1, 3], "rows": [19, 1, 4], "columns": [37, 1, 21]}
    harness.check(y, b=[2, 2, 1], q=[19, 7, 1], k=[37, 33, 21], **sizes)
    check_kinds(harness, ["attention"])


NOT_ATTENTION = {
    "weights_of_some_keys": lambda q, k, v: (
        op.Slice(op.Softmax(q @ swapped(k)), [0], [5], [3]) @ op.Slice(v, [0], [5], [2])
    ),
    "scale_for_each_key": lambda q, k, v: op.Softmax(q @ swapped(k) * Input("k")) @ v,
    "capped_after_a_mask": lambda q, k, v: op.Softmax(op.Tanh(q @ swapped(k) + Input("k"))) @ v,
    "clamped_scores": lambda q, k, v: op.Softmax(op.Max(q @ swapped(k), -1.0)) @ v,
    "summed_over_queries": lambda q, k, v: swapped(op.Softmax(q @ swapped(k))) @ q,
}


@pytest.mark.parametrize("look_alike", NOT_ATTENTION)
def test_attention_look_alikes(harness, look_alike):
    harness.check(NOT_ATTENTION[look_alike](*heads()), b=[2], q=[19], k=[37])
    check_kinds(harness, ["matmul", "softmax", "matmul"])


def mean(x, axis=-1):
    return op.ReduceMean(x, [axis])


def inverse_root(x):
    return op.Reciprocal(op.Sqrt(x + 1e-3))


def variance(x):
    return mean(op.Pow(x - mean(x), 2.0))


def from_moments(x):
    return mean(x * x) - mean(x) * mean(x)


def distributed(x, centre, scale, bias):
    return x * scale + (bias - centre * scale)


NORMS = {
    "moments": lambda x, g, b: (x - mean(x)) / op.Sqrt(from_moments(x) + 1e-3) * g + b,
    "flax": lambda x, g, b: (x - mean(x)) * (inverse_root(op.Max(0.0, from_moments(x))) * g) + b,
    "tensorflow": lambda x, g, b: distributed(x, mean(x), inverse_root(variance(x)) * g, b),
    "tensorflow_bare": lambda x, g, b: (
        x * inverse_root(variance(x)) + op.Neg(mean(x)) * inverse_root(variance(x))
    ),
    "scaled_first": lambda x, g, b: g * (x - mean(x)) / op.Sqrt(variance(x) + 1e-3) + b,
    "rms_power": lambda x, g, b: g * (x * op.Pow(mean(op.Pow(x, 2.0)) + 1e-3, -0.5)),
    "rms_scaled_first": lambda x, g, b: x * g * inverse_root(mean(x * x)),
    "rms_scale_in_the_factor": lambda x, g, b: x * (g / op.Sqrt(1e-3 + mean(x * x))),
    "rms_of_a_product": lambda x, g, b: (x * g) * inverse_root(mean((x * g) * (x * g))),
    "rms_from_a_sum": lambda x, g, b: x / op.Sqrt(op.ReduceSumSquare(x, [-1]) / 21.0 + 1e-3),
}

NOT_NORMS = {
    "moments_of_other_rows": lambda x, g, b: (
        (x - mean(x)) * inverse_root(mean(x * x) - mean(x, 0) * mean(x, 0))
    ),
    "variance_without_centering": lambda x, g, b: x * inverse_root(from_moments(x)),
    "mean_added": lambda x, g, b: (
        x * inverse_root(variance(x)) + mean(x) * inverse_root(variance(x))
    ),
    "mean_scaled_differently": lambda x, g, b: (
        x * (inverse_root(variance(x)) * g) - mean(x) * (inverse_root(variance(x)) * b)
    ),
    "variance_with_a_floor": lambda x, g, b: (x - mean(x)) * inverse_root(op.Max(variance(x), 2.0)),
    "multiplied_by_the_deviation": lambda x, g, b: x / inverse_root(mean(x * x)),
}


@pytest.mark.parametrize("spelling", NORMS)
def test_norm(harness, spelling):
    harness.check(NORMS[spelling](Input("n", 21), weight(21), weight(21)), n=[1, 21])
    check_kinds(harness, ["normalize"])


@pytest.mark.parametrize("look_alike", NOT_NORMS)
def test_norm_look_alikes(check, look_alike):
    x = Input(21, 21, values=uniform(-1, 2))
    check(NOT_NORMS[look_alike](x, weight(21), weight(21)))


def tanh_gelu(x, cube):
    return 0.5 * x * (1.0 + op.Tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * cube)))


GELUS = {
    "operator": op.Gelu,
    "operator_tanh": lambda x: op.Gelu(x, approximate="tanh"),
    "erf": lambda x: x * (op.Erf(x / math.sqrt(2)) + 1.0) * 0.5,
    "erf_halved_first": lambda x: (0.5 * x) * (1.0 + op.Erf(x * math.sqrt(0.5))),
    "tanh_of_a_power": lambda x: tanh_gelu(x, op.Pow(x, 3.0)),
    "tanh_of_a_product": lambda x: tanh_gelu(x, x * x * x),
    "sigmoid": lambda x: x * op.Sigmoid(1.702 * x),
}


@pytest.mark.parametrize("spelling", GELUS)
def test_gelu_is_an_epilogue(harness, spelling):
    harness.check(GELUS[spelling](linear(Input("n", 9), 9, 35)), n=[7])
    assert len(harness.launches()) == 1 or "-O0" in harness.configuration.compile_flags
