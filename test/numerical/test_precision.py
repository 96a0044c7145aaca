"""--precision fp16 and bf16 on float32 models, against float32."""

import json
import re
from dataclasses import replace

import numpy as np
import onnx
import pytest

from devtools.compare import PRECISION_ERRORS, Tolerance
from devtools.project import corbel
from graphs import Input, integers, normal, op, to_model, uniform, weight
from harness import TOLERANCE, Harness
from layers import batch_norm, conv, erf_gelu, layer_norm, linear


def ints(*values):
    return np.array(values, np.int64)


class Narrowed(Harness):
    def __init__(self, harness, precision):
        flags = f"{harness.configuration.compile_flags} --precision {precision}"
        super().__init__(replace(harness.configuration, compile_flags=flags), harness.folder)
        # These graphs are a few products deep, and a whole model's allowance would hide a fault.
        self.tolerance = Tolerance(0, 0, PRECISION_ERRORS[precision] / 3)

    def check(self, outputs, oracle=None, **options):
        super().check(outputs, oracle, **{"tolerance": self.tolerance, **options})

    def products(self):
        """The element type of each product's left operand."""
        flags = self.configuration.compile_flags.split()
        text = corbel("compile", self.folder / "model.onnx", "--emit", "graph", *flags)
        return re.findall(r"graph\.(?:matmul|conv|attention) .*? : <\[[^]]*\], (\w+)>", text)


@pytest.fixture
def fp16(harness):
    return Narrowed(harness, "fp16")


@pytest.fixture(params=["fp16", "bf16"])
def halves(harness, request):
    return Narrowed(harness, request.param)


def attend(x, size, bias=None):
    q, k, v = (linear(x, size, size) for _ in range(3))
    scores = q @ op.Transpose(k, perm=[0, 2, 1]) * size**-0.5
    return op.Softmax(scores if bias is None else scores + bias) @ v


def test_convolutional_network(halves):
    x = op.Relu(batch_norm(conv(Input("n", 3, 13, 11), 3, 24, (3, 3), pads=[1] * 4), 24))
    y = op.Clip(conv(x, 24, 24, (3, 3), group=24, pads=[1] * 4), 0.0, 6.0)
    x = op.MaxPool(op.Relu(conv(y, 24, 24, (1, 1)) + x), kernel_shape=[2, 2], strides=[2, 2])
    gate = op.Sigmoid(conv(op.GlobalAveragePool(x), 24, 24, (1, 1)))
    x = op.AveragePool(op.Concat(x * gate, op.Elu(x - 1.0), axis=1), kernel_shape=[2, 2])
    halves.check(conv(x, 48, 5, (3, 3)), n=[1, 3])
    assert "f32" not in halves.products()


def test_masked_encoder(halves):
    lowest = float(np.finfo(np.float32).min)
    ids = Input(2, "n", dtype=np.int64, values=integers(0, 200))
    # The second sequence is all padding, where a mask of -inf would give NaN.
    mask = Input(2, 1, "n", dtype=np.int64, values=lambda s: np.arange(s[2]) < [[[3]], [[0]]])
    x = layer_norm(op.Gather(weight(200, 40), ids), 40)
    x = layer_norm(x + attend(x, 40, (1.0 - op.Cast(mask, to=1)) * lowest), 40)
    halves.check(layer_norm(x + linear(erf_gelu(linear(x, 40, 72)), 72, 40), 40), n=[1, 37])
    assert "f32" not in halves.products()


def test_halves_the_weights_and_only_inputs_cost_a_kernel(tmp_path):
    x = linear(Input(2, "n", 64), 64, 64)
    x = layer_norm(x + attend(x, 64), 64)
    x = layer_norm(x + linear(erf_gelu(linear(x, 64, 256)), 256, 64), 64)
    onnx.save(to_model([x, linear(x, 64, 64)])[0], tmp_path / "model.onnx")

    def describe(precision):
        flags = ["--target", "opencl", "--precision", precision]
        corbel("compile", "model.onnx", "-o", "model.corbel", *flags, cwd=tmp_path)
        description = json.loads(corbel("inspect", "model.corbel", "--json", cwd=tmp_path))
        return len(description["variants"][0]["launches"]), description["weight_bytes"]

    (launches, size), (wide_launches, wide_size) = describe("fp16"), describe("fp32")
    assert launches == wide_launches + 1
    assert size < 0.55 * wide_size


def test_residual_sum_outgrows_fp16(fp16):
    x = linear(Input("n", 24), 24, 24)
    for _ in range(2):
        x = x + op.Abs(op.LayerNormalization(x, weight(24))) @ np.abs(weight(24, 24) * 900)
        x = x + op.Abs(op.LayerNormalization(x, weight(24))) @ np.full((24, 24), 4e3, np.float32)
    fp16.check(
        [x, linear(op.LayerNormalization(x, weight(24)), 24, 5)],
        n=[7],
        tolerance=Tolerance(0, 0, 1e-2),
    )
    assert "f32" not in fp16.products()


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_scaled_out_of_range_and_back(fp16, scale):
    x = linear(Input("n", 19), 19, 19) * scale
    x = op.Concat(x, op.Relu(x), op.Neg(x), axis=0) @ weight(19, 19, fan_in=19)
    fp16.check(linear(op.Tanh(x / scale), 19, 7), n=[5])
    assert fp16.products()[-1] == "f16"


def test_norms_that_are_not_recognised(fp16):
    x = linear(Input("n", 33, values=lambda shape: normal(shape) * [[300], [1e-2], [0]]), 33, 33)
    x = op.Relu(x) @ weight(33, 33, fan_in=33)
    length = op.Sqrt(op.ReduceSum(x * x, ints(1)))
    zero = op.Relu(x - op.Abs(x))
    unit = zero / op.Max(op.ReduceL1(zero, ints(1)), 1e-12)
    fp16.check(linear(x / op.Max(length, 1e-12) + unit, 33, 9), n=[3])
    assert "f32" not in fp16.products()


def test_rotary_positions(fp16):
    positions = Input("n", 1, dtype=np.int64, values=integers(60_000, 70_000))
    angles = op.Cast(positions, to=1) @ (0.5 ** np.arange(16, dtype=np.float32))[None]
    x = linear(Input("n", 16), 16, 16)
    fp16.check(linear(x * op.Cos(angles) + op.Sin(angles), 16, 5), n=[9])


def test_coordinates_keep_their_digits(fp16):
    corners = Input("n", 2, values=uniform(0, 3000)) @ np.float32([[1, 0], [0, 2]])
    boxes = op.Sigmoid(linear(Input("n", 8), 8, 2)) + np.float32([1000.25, 600.5])
    outputs = [op.Cast(corners, to=7), corners, boxes]
    fp16.check(outputs, n=[50], tolerance=Tolerance(0, 1e-2))


def test_long_sums(fp16):
    x = op.Abs(linear(Input("n", 8), 8, 8)) * 50.0
    mean, running = op.ReduceMean(x, ints(0)), op.CumSum(x, np.int64(0))
    fp16.check([linear(mean, 8, 3), running @ weight(8, 3)], n=[5000])


def test_spectrum_stays_in_fp32(fp16):
    def transform(x):
        spectrum = np.fft.fft(x[..., 0])
        return np.stack([spectrum.real, spectrum.imag], -1)

    fp16.check(op.DFT(Input(2, 200, 1), None, np.int64(1)), transform, tolerance=TOLERANCE)
    assert set(fp16.products()) == {"f32"}


def test_recurrent_state(fp16):
    x = linear(Input("steps", 2, 9), 9, 9)
    w, r = weight(1, 44, 9, fan_in=9), weight(1, 44, 11, fan_in=11)
    y, _, cell = op.LSTM(x, w, r, hidden_size=11, results=3)
    fp16.check([linear(y, 11, 3), cell], steps=[1, 40])


def test_cache_is_returned_and_attended_to(fp16):
    x, past = Input(2, "n", 16), Input(2, "past", 16)
    cache = op.Concat(past, linear(x, 16, 16), axis=1)
    y = op.Softmax(linear(x, 16, 16) @ op.Transpose(cache, perm=[0, 2, 1]) * 0.25) @ cache
    y = layer_norm(y, 16)
    fp16.check([cache, y, linear(y, 16, 7)], n=[1, 5], past=[18, 0])


def test_loop_carries_fp32(fp16):
    fp16.check_text(
        """g (int64 n, float[3, 3] total, float[3, 3] x) => (float[3, 3] y) {
          y = Loop(n, , total) <body = b (int64 i, bool go, float[3, 3] before)
                                       => (bool on, float[3, 3] after) {
            on = Identity(go)  term = MatMul(x, x)  after = Add(before, term) }>
        }""",
        [9, np.full((3, 3), 1e5 + 0.5), np.arange(9).reshape(3, 3) / 4],
    )
    assert fp16.products() == ["f16"]


def test_tf32_is_fp32_where_a_target_lacks_it(harness):
    narrowed = Narrowed(harness, "tf32")
    has_tf32 = re.search(r"sm_(?!75)", harness.configuration.compile_flags)
    tolerance = narrowed.tolerance if has_tf32 else TOLERANCE
    narrowed.check(linear(Input("n", 70), 70, 33), n=[19], tolerance=tolerance)
