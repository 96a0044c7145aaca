"""Every kind of kernel, and every use of a matrix instruction, on each emulated chip.

Products are of small whole numbers, which every format holds and sums exactly."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import onnx
import pytest

from devtools.compare import Tolerance
from devtools.project import CorbelError, corbel
from graphs import Input, integers, op, to_model
from harness import CONFIGURATIONS, Harness, emulated
from kernels import KERNELS

EXACT = Tolerance(rtol=0, atol=0)
SMALL = integers(-2, 3)
CHIPS = [replace(c, sampling_period=9) for c in CONFIGURATIONS if c.emulated_chips]
TYPES = {"f32": np.float32, "tf32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}


@pytest.fixture(params=CHIPS, ids=lambda configuration: configuration.name)
def harness(request, tmp_path):
    return Harness(request.param, tmp_path)


@pytest.fixture(params=TYPES)
def dtype(request, harness):
    if request.param == "tf32":
        flags = harness.configuration.compile_flags + " --precision tf32"
        harness.configuration = replace(harness.configuration, compile_flags=flags)
    return TYPES[request.param]


def wide(x):
    return np.asarray(x).astype(np.float64)


def as_float(x):
    return op.Cast(x, to=onnx.TensorProto.FLOAT)


@pytest.mark.parametrize("kind", KERNELS)
def test_kind(check, kind):
    check(KERNELS[kind](), n=[1, 37])


def test_dense_layers(check, dtype):
    """Many steps and a last short one; then a depth that no vector divides."""
    first, second = (SMALL(shape).astype(dtype) for shape in ((328, 136), (37, 21)))
    x, y = (Input("n", depth, dtype=dtype, values=SMALL) for depth in (328, 37))
    check(
        [as_float(x @ first), as_float(y @ second)],
        lambda x, y: [
            wide(x) @ wide(first),
            wide(y) @ wide(second),
        ],
        tolerance=EXACT,
        n=[1, 70],
    )


def test_operands_in_either_order(check, dtype):
    a, b = (Input(2, *shape, dtype=dtype, values=SMALL) for shape in ((72, 72), (72, 40)))

    def turned(x):
        return op.Transpose(x, perm=[0, 2, 1])

    def oracle(a, b):
        a, b, at, bt = wide(a), wide(b), wide(a).mT, wide(b).mT
        return [a @ b, at @ b, b @ bt, bt @ at]

    products = a @ b, turned(a) @ b, b @ turned(b), turned(b) @ turned(a)
    check([as_float(y) for y in products], oracle, tolerance=EXACT)


def test_the_largest_tiles(check, dtype):
    """They are chosen for many rows, of which the runs have few."""
    w = SMALL((160, 8192)).astype(dtype)
    check(
        as_float(Input("n", 160, dtype=dtype, values=SMALL) @ w),
        lambda x: wide(x) @ wide(w),
        tolerance=EXACT,
        n=[100],
    )


def test_unknown_depth(check, dtype):
    a, b = (Input(*shape, dtype=dtype, values=SMALL) for shape in ((19, "k"), ("k", 24)))
    check(as_float(a @ b), lambda a, b: wide(a) @ wide(b), tolerance=EXACT, k=[0, 77])


def test_split_depth(check, dtype):
    w = SMALL((1024, 16)).astype(dtype)
    check(
        as_float(Input(5, 1024, dtype=dtype, values=SMALL) @ w),
        lambda x: wide(x) @ wide(w),
        tolerance=EXACT,
    )


@pytest.mark.parametrize("channels", [3, 24])
def test_padded_convolution(check, dtype, channels):
    w = SMALL((20, channels, 3, 3)).astype(dtype)

    def oracle(x):
        padded = np.pad(wide(x).transpose(0, 3, 1, 2), [(0, 0), (0, 0), (1, 1), (1, 1)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, ::2]
        return np.einsum("nchwij,fcij->nfhw", windows, wide(w))

    x = op.Transpose(Input("n", 9, 11, channels, dtype=dtype, values=SMALL), perm=[0, 3, 1, 2])
    y = op.Conv(x, w, pads=[1, 1, 1, 1], strides=[2, 2])
    check(as_float(y), oracle, opset=22, tolerance=EXACT, n=[3])


@pytest.mark.parametrize("size", [20, 64, 128])
def test_attention(check, dtype, size):
    q, k, v = (Input(1, 2, rows, size, dtype=dtype) for rows in ("n", "m", "m"))
    mask = Input("n", "m", dtype=dtype)

    def oracle(q, k, v, mask):
        weights = np.exp(wide(q) @ wide(k).mT / np.sqrt(size) + wide(mask))
        return weights / weights.sum(-1, keepdims=True) @ wide(v)

    # The weights and the result are each rounded once, and tf32 rounds the operands too.
    error = 2.0**-6 if dtype == ml_dtypes.bfloat16 else 2.0**-8
    check(
        as_float(op.Attention(q, k, v, mask)),
        oracle,
        opset=23,
        tolerance=Tolerance(error, error),
        n=[1, 70],
        m=[3, 150],
    )


def test_bytes(check):
    w = integers(-128, 128)((200, 50)).astype(np.int8)
    x = Input("n", 200, dtype=np.uint8, values=integers(0, 256))
    y = Input(200, 48, dtype=np.int8, values=integers(-128, 128))
    check(
        [op.MatMulInteger(x, w), op.MatMulInteger(x, y)],
        lambda x, y: [x.astype(np.int32) @ w, x.astype(np.int32) @ y],
        n=[2, 70],
    )


@pytest.mark.parametrize("right", ["e4m3fn", "e5m2", "e4m3fnuz"])
def test_eight_bit_floats(check, right):
    types = [
        getattr(ml_dtypes, f"float8_{name}") for name in (right.replace("e5m2", "e4m3fn"), right)
    ]
    w = SMALL((208, 40)).astype(np.float32).astype(types[1])
    x = Input("n", 208, dtype=types[0], values=lambda shape: SMALL(shape).astype(np.float32))
    check(
        op.DequantizeLinear(x, 0.5) @ op.DequantizeLinear(w, 4.0),
        lambda x: (2 * wide(x) @ wide(w)).astype(np.float32),
        opset=21,
        tolerance=EXACT,
        n=[2, 70],
    )


def test_doubles(check):
    a, b = (Input(*shape, dtype=np.float64) for shape in (("n", 37), (37, 19)))
    check(op.Softmax(op.Sin(a @ b)), tolerance=Tolerance(1e-12, 0), n=[35])


@pytest.mark.parametrize("shape", [[-1], [-1, 1000]])
def test_a_fused_tensor_that_outgrows_32_bits_is_refused(shape, tmp_path):
    table = op.Reshape(Input("n", 1) + Input(1, "n"), shape)
    last = op.Slice(table, [-1], [2**62])

    def oracle(x, y):
        return (x[-1] + y[0])[-1:] if shape == [-1] else (x[-1] + y)[:, -1000:]

    harness = Harness(emulated("sm_75"), tmp_path)
    harness.check(last, oracle, n=[46000])
    with pytest.raises(CorbelError, match="too large for a GPU"):
        harness.check(last, oracle, n=[47000])


def test_a_packed_tensor_that_outgrows_32_bits_is_refused(tmp_path):
    """Its 1 GiB would fit. The file has a hole in place of it."""
    harness = Harness(emulated("sm_75"), tmp_path)
    codes = Input("n", "m", dtype=ml_dtypes.uint4)
    last = op.Slice(op.DequantizeLinear(codes, np.float32(1)), [-1], [2**62])
    harness.compile(to_model([last], 21)[0])
    header = onnx.TensorProto(dims=[2**16, 2**15], data_type=onnx.TensorProto.UINT4)
    with (tmp_path / "x.pb").open("wb") as file:
        file.write(header.SerializeToString() + b"\x4a\x80\x80\x80\x80\x04")  # raw_data
        file.truncate(file.tell() + 2**30)
    flags = "--input", tmp_path / "x.pb", "--output-dir", tmp_path / "out"
    with pytest.raises(CorbelError, match="too large for a GPU"):
        corbel("run", harness.artifact, *flags, launcher=harness.launcher())


@pytest.mark.parametrize("chip", ["sm_75", "gfx942"])
@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_wide_elements_times_a_vector_of_odd_length(chip, dtype, tmp_path):
    a, b = (Input(*shape, dtype=dtype, values=SMALL) for shape in ((100, 71), (71,)))
    Harness(emulated(chip), tmp_path).check(a @ b, tolerance=EXACT)
