"""Quantised products and ONNX Runtime's quantised operators, against ONNX Runtime."""

import re

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from devtools.compare import Tolerance, mismatch
from devtools.project import corbel
from graphs import Input, integers, microsoft, op, to_model, uniform, weight
from harness import TOLERANCE, Harness, emulated, run_unoptimised

ROWS = [0, 1, 3, 7, 150]


def codes(dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(integers(limits.min, limits.max + 1)(shape)).astype(dtype)


def coded_input(dtype, *dims):
    return Input(*dims, dtype=dtype, values=lambda shape: codes(dtype, *shape))


def scales(*shape, dtype=np.float32):
    return np.asarray(uniform(0.005, 0.02)(shape), dtype)


def assert_uses(harness, kind):
    if "-O0" not in harness.configuration.compile_flags:
        assert kind in corbel("inspect", harness.artifact)


def assert_smaller_than(harness, limit):
    if "-O0" not in harness.configuration.compile_flags:
        assert harness.artifact.stat().st_size < limit


@pytest.mark.parametrize(("left", "right"), [("uint8", "int8"), ("int8", "uint8")])
@pytest.mark.parametrize("depth", [70, 128])
def test_integer_product(harness, left, right, depth):
    w, w_zero = codes(right, depth, 83), codes(right, 83)
    a, a_zero = coded_input(left, "m", depth), coded_input(left)
    harness.check(
        op.MatMulInteger(a, w, a_zero, w_zero),
        lambda a, a_zero: (a.astype(np.int32) - a_zero) @ (w.astype(np.int32) - w_zero),
        m=ROWS,
    )
    assert_uses(harness, "int8_matmul")


def test_integer_product_does_not_saturate(check):
    w = np.tile(np.int8([-128, 127]), [64, 9])
    a = Input.of(np.full([5, 64], 255), np.uint8)
    check(op.MatMulInteger(a, w), lambda a: a.astype(np.int32) @ w)


def test_integer_product_of_two_inputs(check):
    a, b = coded_input("int8", 2, "m", "k"), coded_input("int8", 2, "k", "n")
    check(
        op.MatMulInteger(a, b, np.int8(3), np.int8(-7)),
        lambda a, b: (a.astype(np.int32) - 3) @ (b.astype(np.int32) + 7),
        m=[1, 13, 4],
        k=[5, 64, 0],
        n=[70, 1, 3],
    )


@pytest.mark.parametrize(
    ("channels", "filters", "groups", "kind"),
    [
        (3, 20, 1, "convolution"),
        (16, 70, 1, "convolution"),
        (10, 6, 2, "convolution"),
        (19, 19, 19, "depthwise"),
    ],
)
def test_integer_convolution_pads_with_the_zero_point(harness, channels, filters, groups, kind):
    x, w = (
        coded_input("uint8", 2, channels, "h", 9),
        codes("uint8", filters, channels // groups, 3, 3),
    )
    y = op.ConvInteger(
        x, w, coded_input("uint8"), np.uint8(121), group=groups, pads=[1, 0, 2, 1], strides=[1, 2]
    )
    harness.check(y, h=[1, 8])
    assert_uses(harness, f"int8_{kind}")


def test_dequantised_operands_reach_integer_kernels(harness):
    def real(q, *channels):
        return op.DequantizeLinear(q, scales(*channels), codes("int8", *channels), axis=0)

    image = op.Conv(
        real(coded_input("int8", "n", 8, 6, 5)),
        real(codes("int8", 24, 8, 3, 3), 24),
        weight(24),
        pads=[1] * 4,
    )
    dense = op.Gemm(
        real(coded_input("int8", "n", 512)),
        real(codes("int8", 640, 512), 640),
        weight(640),
        transB=1,
    )
    harness.check([image, dense], n=[1, 9], tolerance=Tolerance(1e-4, 2e-4))
    assert_uses(harness, "int8_convolution")
    assert_uses(harness, "int8_matmul")
    assert_smaller_than(harness, 1.5 * 640 * 512)


def product_types(harness):
    """The element types of each product's operands and result, before a target has its say."""
    text = corbel("compile", harness.folder / "model.onnx", "--emit", "graph")
    lines = re.findall(r"graph\.(?:matmul|conv) .*", text)
    return [tuple(re.findall(r"\], (\w+)>", line)) for line in lines]


E4M3, E5M2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
FLOAT8_NAMES = {E4M3: "f8E4M3FN", E5M2: "f8E5M2", ml_dtypes.float8_e4m3fnuz: "f8E4M3FNUZ"}


@pytest.mark.parametrize(
    ("left", "right"),
    [(E4M3, E4M3), (E5M2, E4M3), (E4M3, E5M2), (ml_dtypes.float8_e4m3fnuz,) * 2],
    ids=FLOAT8_NAMES.get,
)
def test_float8_products(harness, left, right):
    def values(shape):
        return uniform(-1, 1)(shape) ** 3 * 100

    def activations(*dims, dtype=left):
        x = op.Cast(
            Input(*dims, values=values), to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        )
        return op.DequantizeLinear(x, scales(), np.zeros((), dtype))

    def weights(*shape):
        return op.DequantizeLinear(values(shape).astype(right), scales(shape[0]), axis=0)

    x = activations("n", 500)
    outputs = [
        op.Conv(activations(2, 12, 6, "n"), weights(20, 6, 3, 3), pads=[1] * 4, group=2),
        op.Gemm(x, weights(600, 500), weight(600), transB=1),
        op.Gemm(x, weights(3, 500), transB=1),
        activations(2, "n", 33) @ activations(2, 33, 5, dtype=right),
    ]
    harness.check(outputs, n=[1, 19], tolerance=Tolerance(1e-4, 2e-4))
    assert product_types(harness) == [(FLOAT8_NAMES[left], FLOAT8_NAMES[right], "f32")] * 4
    assert_smaller_than(harness, 2 * 600 * 500)


def test_scales_along_the_depth_stay_in_the_sum(check):
    a = op.DequantizeLinear(coded_input("uint8", 5, 80), scales(80), axis=1)
    check(a @ op.DequantizeLinear(codes("int8", 80, 70), scales(80), axis=0))


def test_dynamic_quantisation(harness):
    w, w_scale, w_zero = codes("int8", 40, 33) // 2, scales(33), np.zeros(33, np.int8)
    x = Input(2, "m", 40)
    a, a_scale, a_zero = op.DynamicQuantizeLinear(x, results=3)
    outputs = [
        microsoft.DynamicQuantizeMatMul(x, w, w_scale, w_zero, weight(33)),
        microsoft.MatMulIntegerToFloat(a, w, a_scale, w_scale, a_zero, w_zero, weight(33)),
    ]
    harness.check(outputs, m=[1, 11])
    assert_uses(harness, "int8_matmul")


def block_weights(depth, columns, bits, block, zero_points, dtype=np.float32):
    blocks = -(-depth // block)
    zero = {
        None: None,
        "packed": codes("uint8", columns, -(-blocks * bits // 8)),
        "float": uniform(0, 2**bits)([columns, blocks]).astype(dtype),
    }[zero_points]
    scale = scales(columns, blocks, dtype=dtype) * dtype(4 / 2**bits)
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return [codes("uint8", columns, blocks, block * bits // 8), scale, zero], attributes


@pytest.mark.parametrize(
    ("depth", "bits", "block", "zero_points"),
    [
        (256, 4, 32, None),
        (150, 4, 32, "packed"),
        (96, 4, 16, "float"),
        (200, 8, 64, "packed"),
        (128, 2, 32, "packed"),
    ],
)
def test_block_quantised_product(harness, depth, bits, block, zero_points):
    operands, attributes = block_weights(depth, 83, bits, block, zero_points)
    y = microsoft.MatMulNBits(Input("m", depth), *operands, None, weight(83), **attributes)
    harness.check(y, m=ROWS[1:])
    assert_uses(harness, "dequantizing_matmul")


@pytest.mark.parametrize("rows", [1, "m"])
def test_block_quantised_product_of_halves(harness, rows):
    operands, attributes = block_weights(128, 64, 4, 32, "packed", np.float16)
    y = microsoft.MatMulNBits(Input(rows, 128, dtype=np.float16), *operands, **attributes)
    harness.check(y, tolerance=Tolerance(2e-3, 2e-3), m=[19])
    assert product_types(harness) == [("f16", "f16", "f16")]
    assert_uses(harness, "dequantizing_matmul")


def dequantised_product(dtype):
    w = integers(0, 8)([256, 256]).astype(dtype)
    a = op.DequantizeLinear(Input(256, 256, dtype=dtype), scales())
    return a @ op.DequantizeLinear(w, scales(256))


def four_bit_product():
    operands, attributes = block_weights(256, 256, 4, 32, "packed", np.float16)
    return microsoft.MatMulNBits(Input(256, 256, dtype=np.float16), *operands, **attributes)


@pytest.mark.parametrize(
    ("build", "target", "types"),
    [
        (lambda: dequantised_product(np.int8), "sm_80", "s32.u8.s8.s32"),
        (lambda: dequantised_product(E4M3), "sm_89", "f32.e4m3.e4m3.f32"),
        (lambda: dequantised_product(E5M2), "sm_80", "f32.f16.f16.f32"),
        (four_bit_product, "sm_80", "f32.f16.f16.f32"),
    ],
)
def test_matrix_instruction(build, target, types, tmp_path):
    (tmp_path / "model.onnx").write_bytes(to_model([build()])[0].SerializeToString())
    ptx = corbel("compile", tmp_path / "model.onnx", "--target", target, "--emit", "asm")
    assert set(re.findall(r"mma\.sync\S*\.col\.(\S+)", ptx)) == {types}


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("gfx942", "v_mfma_f32_16x16x32_fp8_fp8"),
        ("gfx950", "v_mfma_f32_16x16x32_fp8_fp8"),
        ("gfx1201", "v_wmma_f32_16x16x16_fp8_fp8"),
    ],
)
def test_every_float8_code_on_amd(target, instruction, tmp_path):
    """gfx942 reads the same bits as other numbers: to it, -0 is NaN and NaN is 240."""
    every = np.arange(256, dtype=np.uint8).view(E4M3)
    left, right = np.zeros((256, 64), E4M3), np.zeros((64, 256), E4M3)
    left[:, 5], right[5] = every, every
    Harness(emulated(target), tmp_path).check(
        op.DequantizeLinear(Input.of(left, E4M3), 1.0) @ op.DequantizeLinear(right, 1.0),
        lambda _: np.outer(every.astype(np.float64), every.astype(np.float64)),
        opset=21,
        tolerance=Tolerance(0, 0),
    )
    assert instruction in corbel(
        "compile", tmp_path / "model.onnx", "--target", target, "--emit", "asm"
    )


def test_block_quantised_weights_as_an_input(check):
    (w, *rest), attributes = block_weights(64, 9, 4, 32, "packed")
    check(microsoft.MatMulNBits(Input(3, 64), Input.of(w, np.uint8), *rest, **attributes))


def test_four_bit_weights_stay_packed(harness):
    side, block = 1024, 32
    x, ids = Input("m", side), Input("m", dtype=np.int64, values=integers(-side, side))
    operands, attributes = block_weights(side, side, 4, block, "packed")
    dequantised = op.DequantizeLinear(
        codes("int4", side, side), scales(side // block, side) / 4, axis=0, block_size=block
    )
    table = [
        codes("uint4", side, side),
        ids,
        scales(side, side // block),
        codes("uint4", side, side // block),
    ]
    outputs = [
        microsoft.MatMulNBits(x, *operands, **attributes),
        x @ dequantised,
        microsoft.GatherBlockQuantized(*table, block_size=block),
    ]
    harness.check(outputs, opset=21, m=[1, 5])
    # Four bits a weight, one for the scales, and room for the code.
    assert_smaller_than(harness, 3 * side * side * 6 / 8)


@pytest.mark.parametrize("bits", [4, 8])
def test_gather_from_packed_bytes(check, bits):
    ids = Input(2, "n", dtype=np.int32, values=integers(-90, 90))
    table = [codes("uint8", 90, 96 * bits // 8), ids, scales(90, 3)]
    zero = codes("uint8", 90, -(-3 * bits // 8))
    check(
        [
            microsoft.GatherBlockQuantized(*table, *last, block_size=32, bits=bits)
            for last in ([], [zero])
        ],
        n=[1, 7],
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_operators_on_codes(check, dtype):
    def parameters(scale=0.03):
        return [np.float32(scale * uniform(1, 1.3)([])), dtype(integers(40, 90)([]))]

    a, b = ([coded_input(dtype, 2, 5, 6, "n"), *parameters()] for _ in range(2))
    matrix = [coded_input(dtype, "n", 30), *parameters()]
    weights = [codes("int8", 9, 30) // 2, scales(9), np.zeros(9, np.int8)]
    condition = Input(6, 1, dtype=bool, values=integers(0, 2))
    pool = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1]}
    outputs = [
        microsoft.QLinearAdd(*a, *b, *parameters(0.05)),
        microsoft.QLinearMul(*a, *b, *parameters(0.1)),
        microsoft.QLinearSigmoid(*a, *parameters(0.01)),
        microsoft.QLinearLeakyRelu(*a, *parameters(), alpha=0.2),
        microsoft.QLinearSoftmax(
            *a, np.float32(1 / 256), dtype(np.iinfo(dtype).min), axis=1, opset=13
        ),
        microsoft.QLinearAveragePool(*a, *parameters(), **pool),
        microsoft.QLinearAveragePool(*a, *parameters(), channels_last=1, **pool),
        microsoft.QLinearGlobalAveragePool(*a, *parameters(), channels_last=1),
        microsoft.QLinearWhere(condition, *a, *b, *parameters()),
        microsoft.QLinearConcat(*parameters(), *a, *b, axis=2),
        microsoft.QGemm(
            *matrix,
            *weights,
            codes("int8", 9).astype(np.int32),
            *parameters(0.3),
            transB=1,
            alpha=0.5,
        ),
    ]
    # The order of roundings is open, so a code may be off by one.
    check([op.Cast(y, to=1) for y in outputs], n=[1, 17], tolerance=Tolerance(0, 1))


def test_quantised_bert_front(harness):
    ids, segments = (Input(2, "n", dtype=np.int32, values=integers(0, top)) for top in (300, 2))
    mask = Input(2, "n", dtype=np.int32, values=np.ones)
    tables = [codes("uint8", *shape) for shape in ([300, 32], [20, 32], [2, 32], [32], [32])]
    parameters = [scales() for _ in tables] + [codes("uint8") for _ in tables]
    embedded, lengths = microsoft.QEmbedLayerNormalization(
        ids, segments, *tables, mask, *parameters, results=2
    )
    x, w = coded_input("uint8", 2, "n", 32), codes("int8", 32, 96) // 2
    zero_points = [np.uint8(120), np.zeros(96, np.int8)]
    attended = microsoft.QAttention(
        x, w, weight(96), scales(), scales(96) / 4, lengths, *zero_points, num_heads=4
    )
    harness.check([embedded, attended], n=[1, 13])
    assert_uses(harness, "int8_matmul")


def test_quantised_lstm(check):
    w, r = (codes("int8", 2, depth, 32) // 2 for depth in (12, 8))
    parameters = [
        scales(2, 32) / 2,
        np.zeros([2, 32], np.int8),
        scales(2) / 2,
        np.zeros(2, np.int8),
    ]
    y = microsoft.DynamicQuantizeLSTM(
        Input("n", 3, 12),
        w,
        r,
        weight(2, 64),
        *[None] * 4,
        *parameters,
        hidden_size=8,
        direction="bidirectional",
    )
    # ONNX Runtime rounds the inputs and the states to 8 bits as well.
    check(y, n=[1, 6], tolerance=Tolerance(0, 2e-2))


def test_channels_last_convolution_and_mean(check):
    x, scale, zero = coded_input("uint8", 1, 5, "n", 8), np.float32(0.031), np.uint8(117)
    w = [codes("int8", 6, 8, 3, 3) // 2, scales(6), np.zeros(6, np.int8)]
    y = microsoft.QLinearConv(
        x, scale, zero, *w, np.float32(0.3), zero, channels_last=1, pads=[1] * 4
    )
    check(op.Cast(y, to=1), n=[1, 7], tolerance=Tolerance(0, 1))
    # ONNX Runtime has this operator's schema, but no kernel.
    mean = microsoft.QLinearReduceMean(x, scale, zero, scale, zero, axes=[1, -1], keepdims=0)
    check(op.Cast(mean, to=1), lambda x: x.mean((1, 3)), n=[1, 7], tolerance=Tolerance(0, 0.501))


def test_blocks_chosen_by_an_index(check):
    # With `g_idx`, ONNX Runtime ignores packed zero points, so it is no oracle for them.
    operands, attributes = block_weights(96, 50, 4, 32, None)
    groups = integers(0, 3)([96]).astype(np.int32)
    check(microsoft.MatMulNBits(Input(2, 96), *operands, groups, **attributes))


def test_empty_weights_leave_the_bias(check):
    bias, empty = weight(5), [codes("uint8", 0, 1, 16), scales(0, 1)]
    y = microsoft.MatMulNBits(Input(2, 32), *empty, None, None, bias, K=32, N=5, block_size=32)
    check(y, lambda x: np.tile(bias, [2, 1]))


def test_weights_stay_packed_in_a_branch(harness):
    (w, scale, _), attributes = block_weights(512, 1024, 4, 32, None)
    x, stored = (
        Input("m", 512),
        [numpy_helper.from_array(w, "w"), numpy_helper.from_array(scale, "s")],
    )

    def branch(node):
        result = helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, None)
        return helper.make_graph([node], "branch", [], [result])

    product = helper.make_node(
        "MatMulNBits", ["x0", "w", "s"], ["y"], domain="com.microsoft", **attributes
    )
    twice = helper.make_node("Concat", ["x0", "x0"], ["z"], axis=1)
    condition = op.Greater(op.ReduceMax(x, keepdims=0), 0.0)
    model, _ = to_model([op.If(condition, then_branch=branch(product), else_branch=branch(twice))])
    model.graph.initializer.extend(stored)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    harness.compile(model)
    feeds = {"x0": x.sample({"m": 2})}
    assert not mismatch(harness.run(feeds)[0], run_unoptimised(model, feeds)[0], TOLERANCE)
    assert_smaller_than(harness, 512 * 1024)
