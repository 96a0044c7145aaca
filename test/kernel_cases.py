"""Writes a case for each kind of kernel, with ONNX Runtime's results: kernel_cases.py DIR."""

import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import numpy_helper

import graphs
from graphs import Input, integers, microsoft, op, to_model, uniform, weight
from harness import run_unoptimised
from kernels import KERNELS
from layers import conv, erf_gelu, layer_norm, linear

SIZES = 1, 37, 203


def attention(size):
    q, k, v = (Input(1, 2, "n", size) for _ in range(3))
    scores = q @ op.Transpose(k, perm=[0, 1, 3, 2]) * size**-0.5
    return op.Softmax(scores + op.Trilu(Input("n", "n") * 0.0 - 1e9, np.int64(1))) @ v


def encoder():
    x = layer_norm(linear(Input("n", 72), 72, 136), 136)
    return linear(layer_norm(x + linear(erf_gelu(linear(x, 136, 264)), 264, 136), 136), 136, 40)


def network():
    x = op.Relu(conv(Input(1, 3, 9, "n"), 3, 64, (3, 3), pads=[1] * 4))
    x = op.Relu(conv(conv(x, 64, 64, (3, 3), group=64, pads=[1] * 4), 64, 64, (1, 1)) + x)
    x = op.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    return conv(x, 64, 72, (3, 3), strides=[2, 2], pads=[1] * 4)


def quantised(x, dtype, scale):
    scale, zero = np.float32(scale), np.zeros((), dtype)
    return op.DequantizeLinear(op.QuantizeLinear(x, scale, zero), scale, zero)


def coded(dtype, *shape, axis):
    codes = (uniform(-100, 100)(shape)).astype(dtype)
    return op.DequantizeLinear(codes, np.float32(uniform(5e-4, 1e-3)(shape[axis])), axis=axis)


def coded_matmul(dtype):
    return quantised(Input("n", 288), dtype, 2**-5) @ coded(dtype, 288, 136, axis=1)


def coded_convolution(dtype):
    x = quantised(Input(1, 32, 3, "n"), dtype, 2**-5)
    return op.Conv(x, coded(dtype, 40, 32, 3, 3, axis=0), pads=[1] * 4)


def four_bit_halves():
    codes, scales = integers(0, 256)([136, 9, 16]).astype(np.uint8), weight(136, 9) / 100
    x = Input("n", 288, dtype=np.float16)
    return microsoft.MatMulNBits(x, codes, np.float16(scales), K=288, N=136, block_size=32)


def functions(dtype):
    x = Input(5, "n", dtype=dtype)
    return [op.Exp(x), op.Log(op.Abs(x)), op.Tanh(x), op.Sin(x), op.Sqrt(op.Abs(x)) / x]


CODES = {"int8": np.int8, "e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}

# These span several tiles and fill a pipeline of copies, in each type that an instruction takes.
LARGER = {
    "deep_matmul": lambda: Input("n", 392) @ weight(392, 264, fan_in=392),
    "attention_64": lambda: attention(64),
    "attention_128": lambda: attention(128),
    "encoder": encoder,
    "network": network,
    **{f"{name}_product": lambda t=t: coded_matmul(t) for name, t in CODES.items()},
    **{f"{name}_convolution": lambda t=t: coded_convolution(t) for name, t in CODES.items()},
    "four_bit_halves": four_bit_halves,
    "double_matmul": lambda: Input("n", 71, dtype=np.float64) @ np.float64(weight(71, 45)),
    "functions": lambda: functions(np.float32),
    "double_functions": lambda: functions(np.float64),
}


def write(folder, outputs):
    model, inputs = to_model(outputs if isinstance(outputs, list) else [outputs])
    folder.mkdir()
    onnx.save(model, folder / "model.onnx")
    is_dynamic = any("n" in x.dims for x in inputs.values())
    for number, size in enumerate(SIZES if is_dynamic else SIZES[:1]):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        feeds = {name: x.sample({"n": size}) for name, x in inputs.items()}
        for role, arrays in ("input", feeds.values()), ("output", run_unoptimised(model, feeds)):
            for i, array in enumerate(arrays):
                onnx.save_tensor(numpy_helper.from_array(array), data / f"{role}_{i}.pb")


if __name__ == "__main__":
    for name, build in (KERNELS | LARGER).items():
        graphs.reseed(name)
        write(Path(sys.argv[1]) / name, build())
