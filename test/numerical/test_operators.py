"""Operators that the importer writes as formulas over the primitives."""

import numpy as np
import pytest
from onnx import TensorProto

from devtools.compare import Tolerance
from graphs import Input, integers, op, uniform, weight

MAGNITUDES = [0, 1e-20, 1e-5, 0.1, 0.5, 0.999, 1, 1.001, 3, 20, 89, 1e10, 1e30, np.inf, np.nan]
EVERYWHERE = np.array([sign * x for x in MAGNITUDES for sign in (1, -1)], np.float32)


def test_functions_keep_their_relative_accuracy(check):
    functions = {
        "Asin": np.arcsin,
        "Acos": np.arccos,
        "Atan": np.arctan,
        "Sinh": np.sinh,
        "Cosh": np.cosh,
        "Asinh": np.arcsinh,
        "Acosh": np.arccosh,
        "Atanh": np.arctanh,
        "Expm1": np.expm1,
        "Log1p": np.log1p,
        "Softplus": lambda x: np.logaddexp(x, 0),
        "Sign": np.sign,
    }
    x = Input.of(EVERYWHERE)
    outputs = [getattr(op, name)(x) for name in functions]
    tolerance = Tolerance(rtol=1e-5, atol=1e-37)
    check(outputs, lambda x: [f(x) for f in functions.values()], opset=29, tolerance=tolerance)


def test_activations(check):
    x = Input(3, 5, 7, values=uniform(-6, 6))
    plain = ["Tan", "Selu", "Softsign", "Mish", "HardSwish", "Shrink", "Hardmax", "LogSoftmax"]
    with_alpha = ["Elu", "Celu", "LeakyRelu", "ThresholdedRelu", "HardSigmoid"]
    outputs = [getattr(op, name)(x) for name in plain]
    outputs += [getattr(op, name)(x, alpha=0.7) for name in with_alpha]
    check([*outputs, op.PRelu(x, weight(5, 1))])


def test_integer_power_is_exact(check):
    base = Input.of([3, -3, 7, 0, 1, -1, -1, 5], np.int64)
    exponent = Input.of([39, 5, 0, 64, 1000, 1001, 1002, 1], np.int64)
    check(op.Pow(base, exponent), np.power)


def test_modulo_signs(check):
    a, b = Input.of([7, -7, 7, -7, 6], np.int32), Input.of([3, 3, -3, -3, -3], np.int32)
    check([op.Mod(a, b), op.Mod(a, b, fmod=1)], lambda a, b: [a % b, np.fmod(a, b)])


def test_composite_reductions(check):
    x = Input("n", 5, 7, values=uniform(0.1, 3))
    names = ["ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"]
    check([getattr(op, name)(x, [0, -1], keepdims=0) for name in names], n=[1, 4])


@pytest.mark.parametrize("last", [0, 1])
def test_positions_of_ties(check, last):
    x = Input(5, "n", values=integers(0, 3))
    outputs = [f(x, axis=a, select_last_index=last) for f in (op.ArgMax, op.ArgMin) for a in (0, 1)]
    check(outputs, n=[1, 37])


def test_normalisations(check):
    x = Input(2, 6, 5, 3)
    outputs = [
        op.GroupNormalization(x, weight(6), weight(6), num_groups=3),
        op.LpNormalization(x, axis=1, p=1),
        op.LpPool(x, kernel_shape=[2, 2], p=3),
        op.GlobalLpPool(x),
        op.LRN(x, size=3, alpha=0.5),
        op.MeanVarianceNormalization(x),
    ]
    check(outputs, opset=21)


def test_slices_of_a_dynamic_size(check):
    bounds = [-(2**63), -9, -2, -1, 0, 1, 3, 2**63 - 1]
    cases = [(a, b, step) for a in bounds[1:] for b in bounds[:-1] for step in (1, -2)]

    def cut(x, start, end, step):
        # Unlike Python's, a start before the front of a reversed slice is its first element.
        return x[max(start, -len(x)) : end : step]

    x = Input("n")
    outputs = [op.Slice(x, [a], [b], [0], [step]) for a, b, step in cases[::3]]
    check(outputs, lambda x: [cut(x, *case) for case in cases[::3]], n=[0, 1, 2, 5, 12])


@pytest.mark.parametrize("mode", ["edge", "reflect", "wrap"])
def test_padding_wider_than_the_tensor(check, mode):
    y = op.Pad(Input("n", 4), [5, -1, 7, 2], mode=mode)
    check(y, lambda x: np.pad(x[:, 1:], [(5, 7), (0, 2)], mode), n=[1, 2, 9])


def test_rearrangements(check):
    x = Input("n", 8, 4, 6)
    outputs = [
        op.DepthToSpace(x, blocksize=2),
        op.DepthToSpace(x, blocksize=2, mode="CRD"),
        op.SpaceToDepth(x, blocksize=2),
        op.Tile(x, [2, 1, 3, 1]),
        op.Trilu(x, -1),
        op.Trilu(x, 2, upper=0),
        op.CenterCropPad(x, [7, 3], axes=[2, 3]),
        op.Pad(x, [1, 2], Input(), [-1]),
    ]
    check(outputs, n=[1, 3])


def test_indexing(check):
    x = Input(3, 4, 5)
    indices = Input(3, 2, 2, dtype=np.int64, values=integers(-3, 3))
    outputs = [
        op.GatherElements(x, indices, axis=1),
        op.GatherND(x, indices),
        op.GatherND(x, indices, batch_dims=1),
        op.OneHot(indices, 4, weight(2), axis=1),
        op.ReverseSequence(x, Input.of([3, 1, 2, 3], np.int64)),
    ]
    check(outputs)


@pytest.mark.parametrize(
    "window",
    [
        {"strides": [2, 2], "pads": [1, 1, 1, 1], "output_padding": [1, 0]},
        {"strides": [3, 1], "dilations": [2, 3], "pads": [4, 0, 0, 2]},
        {"strides": [5, 2], "group": 2},
        {"strides": [2, 3], "auto_pad": "SAME_UPPER"},
        {"strides": [2, 3], "auto_pad": "SAME_LOWER"},
    ],
    ids=str,
)
def test_transposed_convolution(check, window):
    bias = weight(3 * window.get("group", 1))
    y = op.ConvTranspose(Input(2, 4, "h", "w"), weight(4, 3, 3, 4, fan_in=16), bias, **window)
    check(y, h=[1, 5], w=[4, 3])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    "transform",
    ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"],
)
def test_resize(check, mode, transform):
    x = Input(1, 2, "h", "w")
    options = {"mode": mode, "coordinate_transformation_mode": transform}
    scaled = op.Resize(x, None, np.array([1, 1, 2, 0.75], np.float32), **options)
    check([scaled, op.Resize(x, None, None, [1, 2, 1, 16], **options)], h=[3, 7], w=[5, 9])


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_resize_with_antialiasing(check, mode):
    x = Input(1, 2, 23, 17)
    check(op.Resize(x, None, None, [1, 2, 5, 11], mode=mode, antialias=1, exclude_outside=1))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample(check, mode, padding):
    x, grid = Input(2, 3, 5, 7), op.AffineGrid(Input(2, 2, 3), [2, 3, 6, 4])
    check(
        [op.GridSample(x, grid, mode=mode, padding_mode=padding, align_corners=a) for a in (0, 1)]
    )


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 5, 7), (2, 3, 4, 7)]),
        ("ij,jk,kl", [(3, 4), (4, 5), (5, 2)]),
        ("...ii->...i", [(2, 3, 3)]),
        ("...ij, ...j -> ...i", [(2, 1, 3, 4), (5, 4)]),
        ("i,j,i->j", [(3,), (4,), (3,)]),
        ("bA,ac", [(2, 3), (4, 5)]),
    ],
)
def test_einsum(check, equation, shapes):
    y = op.Einsum(*(Input(*shape) for shape in shapes), equation=equation)
    check(y, lambda *operands: np.einsum(equation, *operands))


@pytest.mark.parametrize("softcap", [0.0, 2.0])
def test_attention_with_grouped_heads_and_a_cache(check, softcap):
    def oracle(q, k, v, past_k, past_v):
        k, v = np.concatenate([past_k, k], 2), np.concatenate([past_v, v], 2)
        scores = q @ k.repeat(2, 1).swapaxes(2, 3) / np.sqrt(8)
        scores = softcap * np.tanh(scores / softcap) if softcap else scores
        weights = np.tril(np.exp(scores), past_k.shape[2])
        return [weights / weights.sum(3, keepdims=True) @ v.repeat(2, 1), k, v]

    q = Input(2, 4, "seq", 8)
    k, v, *past = (Input(2, 2, length, 8) for length in ("seq", "seq", "past", "past"))
    outputs = op.Attention(q, k, v, None, *past, is_causal=1, softcap=softcap, results=3)
    check(outputs, oracle, opset=23, seq=[5, 1, 3], past=[0, 5, 6])


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(check, interleaved):
    x, ids = Input(2, "seq", 24), Input(2, "seq", dtype=np.int64, values=integers(0, 9))
    options = {"interleaved": interleaved, "num_heads": 3, "rotary_embedding_dim": 6}
    check(op.RotaryEmbedding(x, weight(9, 3), weight(9, 3), ids, **options), opset=23, seq=[1, 5])


def test_quantisation(check):
    x = Input(4, 7, values=lambda shape: integers(-400, 400)(shape) / 4)
    rows = np.array([0.25, 0.5, 1, 2], np.float32), np.array([-3, 0, 5, 100], np.int8)
    blocks = np.full((4, 3), [0.5, 1, 4], np.float32), np.full((4, 3), 9, np.uint8)
    outputs = [*op.DynamicQuantizeLinear(x, results=3)]
    for parameters, options in [(rows, {"axis": 0}), (blocks, {"block_size": 3})]:
        q = op.QuantizeLinear(x, *parameters, **options)
        outputs += [q, op.DequantizeLinear(q, *parameters, **options)]
    check(outputs, opset=21)


def test_integer_products_do_not_overflow(check):
    a = Input(3, 70, dtype=np.uint8, values=integers(200, 256))
    b = Input(70, 5, dtype=np.int8, values=integers(-128, -100))
    y = op.MatMulInteger(a, b, np.uint8(3), np.arange(5, dtype=np.int8))
    check(y, lambda a, b: ((a.astype(int) - 3) @ (b - np.arange(5))).astype(np.int32))


def test_quantised_convolution(check):
    x = Input(1, 3, 5, 5, dtype=np.uint8, values=integers(0, 256))
    w = integers(0, 256)((4, 3, 3, 3)).astype(np.uint8)
    scales, zero = np.array([1, 2, 4, 8], np.float32) / 1024, np.uint8(120)
    bias = np.array([-900, 0, 50, 7000], np.int32)
    y = op.QLinearConv(x, 0.5, zero, w, scales, zero, 1.0, zero, bias, pads=[1] * 4)
    check([y, op.ConvInteger(x, w, zero, pads=[1] * 4)])


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_cross_entropy(check, reduction):
    scores, targets = Input(3, 5, 4), Input(3, 4, dtype=np.int64, values=integers(0, 5))
    options = {"ignore_index": 2, "reduction": reduction}
    check(op.SoftmaxCrossEntropyLoss(scores, targets, abs(weight(5)), **options))


def test_generators(check):
    x = Input("n", 3)
    n = op.Gather(op.Shape(x), 0)
    outputs = [
        op.Range(n, -2, -3),
        op.Range(0.5, op.Cast(n, to=TensorProto.FLOAT), 0.75),
        op.EyeLike(x, k=-1),
        *(f(n) for f in (op.HannWindow, op.HammingWindow, op.BlackmanWindow)),
    ]
    check(outputs, n=[1, 8])
