"""DFT, STFT and the mel filter bank, against NumPy's transforms in float64."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from devtools.compare import Tolerance
from graphs import Input, normal, op, to_model


def tolerance(n):
    """A few rounding errors of a typical frequency, whose size is √n."""
    return Tolerance(rtol=1e-6, atol=3e-6 * np.sqrt(n))


def joined(x):
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


def parted(z):
    return np.stack([z.real, z.imag], axis=-1)


# One product; two and three stages; a prime alone, as a convolution, and as the last factor.
@pytest.mark.parametrize("n", [1, 2, 20, 400, 4096, 127, 2503, 6 * 131])
def test_fixed_length(check, n):
    outputs = [op.DFT(Input("b", n, 1), onesided=1), op.DFT(Input("b", n, 2), inverse=1) * float(n)]

    def oracle(x, z):
        return [parted(np.fft.rfft(joined(x))), parted(np.fft.ifft(joined(z))) * n]

    check(outputs, oracle, tolerance=tolerance(n), b=[1, 3])


def test_symbolic_size(check):
    """The longest would take a quadratic algorithm minutes."""
    x = Input("b", "n", 2, values=lambda shape: normal(shape) / np.sqrt(shape[1]))
    check(
        op.DFT(x),
        lambda x: parted(np.fft.fft(joined(x))),
        tolerance=tolerance(1),
        b=[2, 3, 1],
        n=[1, 17, 200_003],
    )


@pytest.mark.parametrize("n", [None, 7, 30])
def test_inverse_of_one_side(check, n):
    y = op.DFT(Input(9, 3, 2), n, axis=0, inverse=1, onesided=1)
    check(y, lambda z: np.fft.irfft(joined(z), n, axis=0)[..., None], opset=17)


@pytest.mark.parametrize("axis", [0, -2])
def test_axis_from_data(check, axis):
    y = op.DFT(Input(5, 6, 1), None, Input.of(axis, np.int64), onesided=1)
    check(y, lambda x, _: parted(np.fft.rfft(joined(x), axis=axis % 3)))


def test_length_from_data(check):
    y = op.DFT(Input(5, 6, 1), Input.of(10, np.int64), onesided=1)
    check(y, lambda x, _: parted(np.fft.rfft(joined(x), 10)))


def test_float64(harness):
    model, inputs = to_model([op.DFT(Input(2, 3 * 137, 2, dtype=np.float64))])
    harness.compile(model)
    x = inputs["x0"].sample({})
    np.testing.assert_allclose(harness.run({"x0": x})[0], parted(np.fft.fft(joined(x))), atol=1e-12)


@pytest.mark.parametrize(("length", "step", "parts"), [(20, 5, 1), (400, 160, 1), (9, 11, 2)])
def test_stft(check, length, step, parts):
    y = op.STFT(Input("b", "n", parts), step, op.HannWindow(length), onesided=int(parts == 1))

    def oracle(x):
        frames = np.lib.stride_tricks.sliding_window_view(joined(x), length, axis=1)[:, ::step]
        transform = np.fft.rfft if parts == 1 else np.fft.fft
        return parted(transform(frames * np.hanning(length + 1)[:-1]))

    check(y, oracle, tolerance=tolerance(length), b=[1, 2], n=[length, 1003])


@pytest.mark.parametrize("is_constant", [True, False])
def test_mel_weight_matrix(check, is_constant):
    numbers = [*np.array([40, 400, 16000]), *np.array([20, 7600], np.float32)]
    model, _ = to_model([op.MelWeightMatrix(*numbers)])
    expected = ReferenceEvaluator(model).run(None, {})
    operands = numbers if is_constant else [Input.of(x, x.dtype) for x in numbers]
    check(
        op.MelWeightMatrix(*operands, output_datatype=onnx.TensorProto.FLOAT), lambda *_: expected
    )
