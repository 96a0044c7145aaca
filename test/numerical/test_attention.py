"""Attention, in the spellings that exporters write, and graphs that only look like it."""

import numpy as np
import pytest

from graphs import Input, integers, op, weight
from layers import erf_gelu, layer_norm, linear

LOWEST = float(np.finfo(np.float32).min)


def transposed(k):
    return op.Transpose(k, perm=[0, 1, 3, 2])


SCORES = {
    "divided_after": lambda q, k, size: q @ transposed(k) / size**0.5,
    "multiplied_after": lambda q, k, size: size**-0.5 * (q @ transposed(k)),
    "on_queries": lambda q, k, size: (q * size**-0.5) @ transposed(k),
    "on_both": lambda q, k, size: (q * size**-0.25) @ (transposed(k) * size**-0.25),
    "unscaled": lambda q, k, size: q @ transposed(k),
}


def operands(batch, heads, queries, keys, size, value_size=None):
    shapes = (queries, size), (keys, size), (keys, value_size or size)
    return [Input(batch, heads, *shape) for shape in shapes]


def attention(q, k, v, size, bias=None):
    scores = SCORES["divided_after"](q, k, size)
    return op.Softmax(scores if bias is None else scores + bias) @ v


def padding_bias(batch, keys, masked):
    mask = Input(batch, keys, dtype=np.int64, values=integers(0, 2))
    return (1.0 - op.Cast(op.Unsqueeze(mask, [1, 2]), to=1)) * masked


@pytest.mark.parametrize(
    "sizes",
    [
        (1, 1, 1, 1, 1),
        (2, 3, 7, 7, 8),
        (1, 2, 17, 15, 13),
        (2, 2, 65, 63, 64),
        (1, 4, 1, 130, 32),
        (1, 2, 9, 1, 80),
        (1, 2, 11, 1031, 17),
        (1, 1, 515, 515, 32),
        (2, 2, 9, 33, 16, 71),
    ],
    ids=str,
)
def test_sizes(check, sizes):
    check(attention(*operands(*sizes), sizes[4]))


@pytest.mark.parametrize("spelling", SCORES)
def test_scales(check, spelling):
    q, k, v = operands(2, 3, 19, 21, 12)
    check(op.Softmax(SCORES[spelling](q, k, 12)) @ v)


@pytest.mark.parametrize("masked", [-10000.0, LOWEST])
def test_padding_mask_at_dynamic_sizes(check, masked):
    y = attention(*operands("b", 2, "q", "k", 32), 32, padding_bias("b", "k", masked))
    check(y, b=[1, 3, 2, 1, 1], q=[1, 7, 65, 5, 128], k=[1, 17, 64, 700, 128])


@pytest.mark.parametrize(
    "shape", [(19, 21), (1, 3, 19, 21), (2, 1, 19, 1), (2, 3, 19, 21)], ids=str
)
def test_bias_broadcasts(check, shape):
    check(attention(*operands(2, 3, 19, 21, 8), 8, Input(*shape)))


def test_constant_causal_mask(check):
    causal = np.triu(np.full((67, 67), -np.inf, np.float32), 1)
    check(attention(*operands(1, 2, 67, 67, 16), 16, causal))


@pytest.mark.parametrize("zeroed", [False, True])
def test_rows_masked_wholly_or_for_a_long_start(check, zeroed):
    q, k, v = operands(1, 2, 5, 600, 8)
    first_key = np.array([[0], [600], [599], [530], [64]])
    bias = op.Where(Input.of(np.arange(600) >= first_key, bool), 0.0, -np.inf)
    weights = op.Softmax(SCORES["on_both"](q, k, 8) + bias)
    check((op.Where(op.IsNaN(weights), 0.0, weights) if zeroed else weights) @ v)


def test_scores_that_would_overflow_exp(check):
    q, k, v = (Input(1, 2, 70, 4, values=integers(-9, 10)) for _ in range(3))
    check(attention(q, k, v, 4))


def test_keys_shared_by_all_heads(check):
    check(attention(Input(2, 4, 9, 16), Input(2, 1, 33, 16), Input(2, 1, 33, 16), 16))


def test_softmax_over_queries_is_not_attention(check):
    q, k, v = operands(1, 2, 17, 17, 8)
    check(op.Softmax(SCORES["on_queries"](q, k, 8), axis=2) @ v)


def test_weights_are_an_output_too(check):
    q, k, v = operands(1, 2, 17, 19, 8)
    weights = op.Softmax(SCORES["on_queries"](q, k, 8))
    check([weights @ v, weights])


def split_heads(x, heads, size):
    return op.Transpose(op.Reshape(x, [0, 0, heads, size]), perm=[0, 2, 1, 3])


@pytest.mark.parametrize(("heads", "size"), [(3, 7), (2, 64), (4, 32)])
@pytest.mark.parametrize("projections", ["three", "one_and_split"])
def test_encoder_layer(check, heads, size, projections):
    width = heads * size
    x = Input("b", "s", width)
    if projections == "three":
        qkv = [linear(x, width, width) for _ in range(3)]
    else:
        qkv = op.Split(linear(x, width, 3 * width), [width] * 3, axis=-1, results=3)
    bias = padding_bias("b", "s", LOWEST)
    context = attention(*(split_heads(y, heads, size) for y in qkv), size, bias)
    context = op.Reshape(op.Transpose(context, perm=[0, 2, 1, 3]), [0, 0, width])
    x = layer_norm(x + linear(context, width, width), width)
    y = linear(erf_gelu(linear(x, width, 2 * width)), 2 * width, width)
    check(layer_norm(x + y, width), b=[1, 3, 2, 8], s=[1, 7, 129, 16])


def test_sibling_products_of_different_widths(check):
    x = Input("m", 33)
    check([linear(x, 33, 17), x @ weight(33, 64), op.Relu(linear(x, 33, 1))], m=[1, 13])
