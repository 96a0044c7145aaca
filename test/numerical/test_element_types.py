"""The floats of 8 bits or fewer and the packed integers, against onnx.reference."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from devtools.compare import Tolerance, mismatch
from graphs import Input, integers, normal, op, to_model, uniform

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
PACKED_FLOATS = ["float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"]
PACKED_INTEGERS = ["int4", "uint4", "int2", "uint2"]
E8M0 = "float8_e8m0fnu"


def number(name):
    return helper.np_dtype_to_tensor_dtype(np.dtype(name))


def every_value(name):
    info = ml_dtypes.iinfo if name in PACKED_INTEGERS else ml_dtypes.finfo
    return np.arange(2 ** info(name).bits, dtype=np.uint8).view(name)


def codes(name):
    values = every_value(name)
    return lambda shape: values[integers(0, len(values))(shape)]


def around_every_value(name):
    """The values, the midpoints between them and beyond the last, and their neighbours."""
    values = np.unique(every_value(name).astype(np.float64))
    values = values[np.isfinite(values)]
    beyond = 2 * values[-1] - values[-2]
    values = np.concatenate([[-beyond], values, [beyond]])
    points = np.concatenate([values, (values[1:] + values[:-1]) / 2]).astype(np.float32)
    nearby = [np.nextafter(points, np.float32(side)) for side in (-np.inf, np.inf)]
    return np.concatenate([points, *nearby, [np.inf, -np.inf, np.nan, 1e30]]).astype(np.float32)


@pytest.fixture
def check_exactly(harness):
    def check(outputs, n=(0,), tolerance=Tolerance(0, 0)):  # noqa: B008
        model, inputs = to_model(outputs, opset=29)
        harness.compile(model)
        for size in n:
            feeds = {name: x.sample({"n": size}) for name, x in inputs.items()}
            with np.errstate(all="ignore"):
                expected = ReferenceEvaluator(model).run(None, feeds)
            for i, pair in enumerate(zip(harness.run(feeds), expected, strict=True)):
                assert not mismatch(*pair, tolerance), f"output {i} at {size} in {harness.folder}"

    return check


def at_run_time_and_folded(array):
    return [Input.of(array, array.dtype), array]


def test_every_code_widens(check_exactly):
    names = [*FLOAT8, E8M0, *PACKED_FLOATS, *PACKED_INTEGERS]
    sources = [x for name in names for x in at_run_time_and_folded(every_value(name))]
    check_exactly([op.Cast(x, to=number("float32")) for x in sources])


@pytest.mark.parametrize("name", FLOAT8 + PACKED_FLOATS)
def test_rounding_to_a_small_float(check_exactly, name):
    sources = at_run_time_and_folded(around_every_value(name))
    check_exactly([op.Cast(x, to=number(name), saturate=on) for x in sources for on in (0, 1)])


def test_rounding_to_a_power_of_two(check_exactly):
    values = np.outer(2.0 ** np.arange(-127, 127), [1, 1.25, 1.5, 1.75]).astype(np.float32)
    check_exactly(
        [
            op.Cast(x, to=number(E8M0), round_mode=mode)
            for x in at_run_time_and_folded(np.append(values, np.float32([0, 3e38, np.nan])))
            for mode in ("up", "down", "nearest")
        ]
    )


def test_packed_integers_wrap(check_exactly):
    sources = at_run_time_and_folded(np.arange(-20, 21, dtype=np.int32))
    check_exactly([op.Cast(x, to=number(name)) for x in sources for name in PACKED_INTEGERS])


@pytest.mark.parametrize("name", ["int4", "uint2", "float6_e3m2fn", "float8_e4m3fn"])
def test_moving_elements_across_bytes(check_exactly, name):
    x = Input("n", 3, dtype=name, values=codes(name))
    transposed = op.Transpose(x)
    padded = op.Pad(transposed, [1, 2, 0, 1], every_value(name)[1:2].reshape(()))
    check_exactly(
        [op.Identity(x), transposed, padded, op.Transpose(codes(name)([7, 301]))], n=[0, 1, 5, 1367]
    )


@pytest.mark.parametrize("name", ["int4", "uint2", "float4_e2m1fn", "float8_e5m2"])
def test_quantising_in_blocks(check_exactly, name):
    scale = uniform(0.2, 1)([3, 3]).astype(np.float32)
    zero = codes(name)([3, 3]) if name in PACKED_INTEGERS else np.zeros([3, 3], name)
    q = op.QuantizeLinear(Input(3, 11), scale, zero, axis=1, block_size=4)
    check_exactly([q, op.DequantizeLinear(q, scale, zero, axis=1, block_size=4)])


def test_a_product_quantised_to_four_bits(check_exactly):
    sums = Input("n", 5, values=integers(-2, 3)) @ integers(-2, 3)([5, 7]).astype(np.float32)
    check_exactly([op.QuantizeLinear(sums, 2.0, output_dtype=number("int4"))], n=[1, 9])


def test_bit_casts(check_exactly):
    pairs = [("float32", "int32"), ("float16", "uint16"), ("float8_e4m3fn", "int8")]
    outputs = [
        op.BitCast(x, to=number(b))
        for a, b in pairs
        for x in at_run_time_and_folded(normal([37]).astype(a))
    ]
    nibbles = Input.of(every_value("uint4"), "uint4")
    check_exactly([*outputs, op.BitCast(nibbles, to=number("float4_e2m1fn"))])


@pytest.mark.parametrize("word", ["uint8", "uint32"])
def test_pack_and_unpack(check_exactly, word):
    outputs = []
    for form in [
        {"bits": 1},
        {"bits": 5},
        {"radix": 3, "group_size": 5},
        {"radix": 11, "group_size": 17},
    ]:
        x = Input(
            37, "n", dtype=np.uint8, values=integers(0, form.get("radix") or 2 ** form["bits"])
        )
        packed = op.Pack(x, axis=0, output_type=number(word), **form)
        outputs += [packed, op.Unpack(packed, 37, axis=0, **form)]
    check_exactly(outputs, n=[1, 3])


def test_gguf_formats(check_exactly):
    outputs = []
    for name, kind in GGUF_FORMATS.items():
        if name.startswith(("gguf:iq1", "gguf:iq2", "gguf:iq3")):
            continue
        elements, size = GGUF_BLOCK_SIZES[kind]
        # Without bit 6, the scales are finite and below 2.
        blocks = integers(0, 256)([3, size]) & np.where(np.arange(size) % 2, 0xBF, 0xFF)
        x = Input.of(blocks.ravel(), np.uint8)
        outputs.append(op.DequantizePacked(x, format=name, shape=[3, elements]))
    check_exactly(outputs, tolerance=Tolerance(1e-6, 1e-5))


def test_scattering_packed_elements(check_exactly):
    cache, update = (Input(2, length, 3, dtype="int4", values=codes("int4")) for length in (41, 1))
    check_exactly([op.TensorScatter(cache, update, Input.of([5, 40], np.int64))])


def test_a_scan_collects_packed_elements(check_exactly):
    row, code = (helper.make_value_info(name, onnx.TypeProto()) for name in ("row", "code"))
    cast = helper.make_node("Cast", ["row"], ["code"], to=number("int4"))
    body = helper.make_graph([cast], "body", [row], [code])
    x = Input("n", 1, 3, values=integers(-8, 8))
    check_exactly([op.Scan(x, body=body, num_scan_inputs=1)], n=[5])


@pytest.mark.parametrize(
    ("name", "real"),
    [
        ("float8_e4m3fn", "float32"),
        ("float4_e2m1fn", "float32"),
        ("float6_e2m3fn", "float32"),
        ("int2", "float32"),
        ("int4", "float16"),
    ],
)
def test_products_decode_their_weights(check_exactly, name, real):
    # All are small multiples of a power of two, so the sums are exact in any order.
    w = integers(-2, 2)([1024, 21]).astype(np.float32).astype(name)
    scale = (2.0 ** integers(-1, 1)([32, 21])).astype(E8M0)
    w = op.DequantizeLinear(w, scale, axis=0, block_size=32, output_dtype=number(real))
    check_exactly(
        [Input(rows, 1024, dtype=real, values=integers(-1, 2)) @ w for rows in (1, "n")], n=[2, 9]
    )
