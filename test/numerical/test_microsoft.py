"""The float operators that ONNX Runtime's optimiser and GenAI builder write."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from devtools.project import corbel
from graphs import Input, integers, microsoft, op, to_model, uniform, weight


def lengths(low, high):
    return Input("batch", dtype=np.int32, values=integers(low, high))


def bits(*dims):
    return Input(*dims, dtype=np.int32, values=integers(0, 2))


def test_activations(check):
    x = Input("n", 3, 10, values=uniform(-5, 5))
    outputs = [microsoft.Gelu(x), microsoft.FastGelu(x), microsoft.QuickGelu(x, alpha=1.3)]
    outputs += [f(x, weight(10)) for f in (microsoft.BiasGelu, microsoft.FastGelu)]
    check(outputs, n=[1, 5])


def test_fused_products(check):
    x, w = Input(2, 3, "h", 6), weight(5, 3, 3, 3, fan_in=27)
    activations = {"Relu": None, "LeakyRelu": [0.2], "Clip": [-0.5, 1.0], "HardSigmoid": [0.3, 0.4]}
    outputs = [
        microsoft.FusedConv(x, w, weight(5), activation=name, activation_params=parameters)
        for name, parameters in activations.items()
    ]
    residual = op.Conv(x, weight(5, 3, 1, 1))
    outputs.append(microsoft.FusedConv(x, w, None, residual, activation="Tanh", pads=[1] * 4))
    a, b = Input(7, "h"), weight(7, 4)
    options = {"transA": 1, "alpha": 0.5, "activation_alpha": 0.7}
    outputs += [
        microsoft.FusedGemm(a, b, weight(4), activation="LeakyRelu", **options),
        microsoft.FusedGemm(a, b, None, activation="Selu", activation_gamma=2.0, **options),
        microsoft.FusedMatMul(x, x, transB=1, alpha=0.25),
        microsoft.FusedMatMul(x, Input(3, "h", 5, 2), transA=1, transBatchA=1, transB=1),
    ]
    check(outputs, h=[3, 8])


def test_operators_that_onnx_adopted(check):
    x, indices = Input(2, 3, 4, 5), Input(3, 2, dtype=np.int64, values=integers(0, 2))
    grid = Input(2, 3, 3, 2, values=uniform(-1, 1))
    check([microsoft.GridSample(x, grid), microsoft.Trilu(x, 1), microsoft.GatherND(x, indices)])


def test_layer_normalisations(check):
    x, skip = Input("batch", "seq", 19), Input(1, "seq", 19)
    full = microsoft.SkipLayerNormalization(x, skip, *weight(3, 19), epsilon=1e-3, results=4)
    simple = microsoft.SkipSimplifiedLayerNormalization(x, x * x, *weight(2, 19), results=4)
    outputs = [
        *full[::3],
        *simple[::3],
        microsoft.SkipLayerNormalization(x, skip, weight(19)),
        op.SimplifiedLayerNormalization(x, weight(19)),
    ]
    check(outputs, batch=[1, 3], seq=[5, 1])


@pytest.mark.parametrize("given", ["segments", "positions"])
def test_embedding(check, given):
    ids, other = (Input("batch", "seq", dtype=np.int32, values=integers(0, n)) for n in (30, 2))
    words, places, kinds, scale, bias = weight(30, 12), weight(9, 12), weight(2, 12), *weight(2, 12)
    mask = Input("batch", "seq", dtype=np.int32, values=lambda s: np.tri(*s, 2))
    operands = {
        "segments": (ids, other, words, places, kinds, scale, bias, mask),
        "positions": (ids, None, words, places, None, scale, bias, mask, other),
    }
    check(microsoft.EmbedLayerNormalization(*operands[given], results=3), batch=[1, 3], seq=[9, 4])


def test_diffusion_operators(check):
    """ONNX Runtime has these only for GPUs."""
    scale, shift, bias = weight(3, 6)

    def oracle(x, skip):
        total = x + skip[:, None, None] + bias
        groups = total.reshape(2, -1, 3, 2)
        y = groups - groups.mean((1, 3), keepdims=True)
        y = (y / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)).reshape(x.shape) * scale + shift
        return [y / (1 + np.exp(-y)), total, 2 * x + bias]

    x = Input(2, 3, 5, 6)
    options = {"groups": 3, "activation": 1, "results": 2}
    outputs = microsoft.SkipGroupNorm(x, scale, shift, Input(2, 6), bias, **options)
    check([*outputs, microsoft.BiasAdd(x, bias, x)], oracle)


MASKS = {
    "none": lambda: None,
    "ends": lambda: lengths(0, 4),
    "ends and starts": lambda: Input.of([3, 4, 1, 0], np.int32),
    "keys": lambda: bits("batch", "total"),
    "scores": lambda: bits("batch", "seq", "total"),
}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_attention(check, mask, unidirectional):
    x, past = Input("batch", "seq", 10), Input(2, "batch", 3, "past", 4)
    operands = x, weight(10, 36, fan_in=10), weight(36), MASKS[mask](), past
    # With the default filter, float32 rounds the scores of a row that is all padding.
    options = {"num_heads": 3, "unidirectional": unidirectional, "mask_filter_value": -50.0}
    outputs = microsoft.Attention(*operands, **options, results=2)
    check(outputs, batch=[2, 2], seq=[5, 1], past=[0, 3], total=[5, 4])


def test_attention_with_a_bias_and_wider_values(check):
    x, bias = Input(2, "seq", 10), Input(1, 2, "seq", "seq")
    operands = x, weight(10, 30, fan_in=10), weight(30), None, None, bias
    y = microsoft.Attention(*operands, num_heads=2, qkv_hidden_sizes=[8, 8, 14], scale=0.7)
    check(y, seq=[1, 19])


@pytest.mark.parametrize("unidirectional", [0, 1])
def test_multi_head_attention_with_a_cache(check, unidirectional):
    q, k, v = (Input("batch", "seq", 12) for _ in range(3))
    past = [Input("batch", 3, "past", 4) for _ in range(2)]
    operands = q, k, v, weight(36), bits("batch", "total"), Input(1, 3, "seq", "total"), *past
    options = {"num_heads": 3, "unidirectional": unidirectional, "mask_filter_value": -50.0}
    outputs = microsoft.MultiHeadAttention(*operands, **options, results=3)
    check(outputs, batch=[2, 1], seq=[3, 1], past=[2, 6], total=[5, 7])


def test_cross_attention(check):
    q, k, v = Input("batch", "seq", 8), Input("batch", 7, 8), Input("batch", 7, 12)
    cached = [Input("batch", 2, 7, 4) for _ in range(2)]
    outputs = [
        microsoft.MultiHeadAttention(q, k, v, weight(28), lengths(1, 8), num_heads=2),
        microsoft.MultiHeadAttention(q, *cached, weight(24), num_heads=2),
    ]
    check(outputs, batch=[1, 3], seq=[4, 1])


def test_packed_multi_head_attention(check):
    """ONNX Runtime has these forms only for GPUs."""

    def oracle(packed):
        q, k, v = packed.transpose(3, 0, 2, 1, 4)
        weights = np.exp(q @ k.swapaxes(2, 3) / 2)
        y = weights / weights.sum(3, keepdims=True) @ v
        return [y.swapaxes(1, 2).reshape(2, 5, 12)] * 2

    packed = Input(2, 5, 3, 3, 4)
    q, kv = op.Split(packed, [1, 2], axis=3, results=2)
    outputs = [
        microsoft.MultiHeadAttention(packed, num_heads=3),
        microsoft.MultiHeadAttention(op.Reshape(q, [2, 5, 12]), kv, num_heads=3),
    ]
    check(outputs, oracle)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(check, interleaved):
    x, ids = Input(2, "seq", 24), Input(2, "seq", dtype=np.int64, values=integers(0, 9))
    whole, part = weight(2, 9, 4), weight(2, 9, 3)
    options = {"interleaved": interleaved}
    outputs = [
        microsoft.RotaryEmbedding(x, ids, *whole, **options),
        microsoft.RotaryEmbedding(x, ids, *part, num_heads=3, rotary_embedding_dim=6, **options),
        microsoft.RotaryEmbedding(
            Input(2, 3, "seq", 8), Input.of([2], np.int64), *whole, **options
        ),
    ]
    check(outputs, seq=[1, 5])


def grouped_attention(valid, packed=False, extra=(), **options):
    """Takes its lengths from a mask, as the GenAI builder does. `valid` gives the mask's sums."""

    def mask_values(shape):
        return np.arange(shape[1]) < valid(*shape)[:, None]

    mask = Input("batch", "total", dtype=np.int64, values=mask_values)
    last = op.Cast(op.ReduceSum(mask, [1], keepdims=0) - 1, to=TensorProto.INT32)
    total = op.Cast(op.Gather(op.Shape(mask), 1), to=TensorProto.INT32)
    widths = [128, None, None] if packed else [64, 32, 32]
    operands = [width and Input("batch", "seq", width) for width in widths]
    operands += [Input("batch", 2, "past", 16) for _ in range(2)]
    tables = weight(2, 40, 8) if options.get("do_rotary") else [None, None]
    return microsoft.GroupQueryAttention(
        *operands, last, total, *tables, *extra, num_heads=4, kv_num_heads=2, results=3, **options
    )


def unpadded(batch, total):
    return np.full(batch, total)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_rotary": 1, "packed": True, "scale": 0.3},
        {"do_rotary": 1, "rotary_interleaved": 1, "local_window_size": 3},
        {"softcap": 1.5},
        {"smooth_softmax": 1},
    ],
    ids=str,
)
def test_group_query_attention(check, options):
    outputs = grouped_attention(unpadded, **options)
    check(outputs, batch=[2, 1, 3], seq=[19, 3, 1], past=[0, 5, 33], total=[19, 8, 34])


def test_group_query_attention_with_positions_a_bias_and_sinks(check):
    positions = Input("batch", "seq", dtype=np.int64, values=integers(0, 40))
    extra = positions, Input("batch", 1, "seq", "total"), weight(4)
    outputs = grouped_attention(unpadded, extra=extra, do_rotary=1, softcap=3.0)
    check(outputs, batch=[1, 3], seq=[3, 1], past=[5, 33], total=[8, 34])


def test_sequences_of_different_lengths_in_caches_with_room_to_spare(check):
    outputs = grouped_attention(lambda batch, total: total - 2 * np.arange(batch), do_rotary=1)
    check(outputs, batch=[3, 3, 2], seq=[1, 1, 6], past=[8, 20, 0], total=[9, 9, 6])


def test_attention_and_norms_stay_whole(tmp_path):
    y = grouped_attention(unpadded, do_rotary=1, softcap=2.0, smooth_softmax=1)[0]
    model, _ = to_model([microsoft.SkipSimplifiedLayerNormalization(y, y, weight(64))])
    onnx.save(model, tmp_path / "model.onnx")
    text = corbel("compile", tmp_path / "model.onnx", "--emit", "graph")
    assert "graph.attention" in text
    assert "graph.normalize" in text
