"""How NVIDIA kernels use memory, by the emulator's counters: no bank conflicts in a main loop, and
little of what is fetched from global memory unused."""

import numpy as np
import onnx
import pytest

from graphs import Input, normal, op, to_model
from harness import Harness, emulated

LEAST_USED = 0.9


def dense(dtype, columns):
    return Input("n", 256, dtype=dtype) @ normal((256, columns)).astype(dtype)


def attention(dtype, size, mask=None):
    q, k, v = (Input("batch", 1, "n", size, dtype=dtype) for _ in range(3))
    return op.Attention(q, k, v, mask and Input("batch", 1, *mask, dtype=dtype))


PRODUCTS = {
    "dense": lambda dtype: dense(dtype, 128),
    "wide_dense": lambda dtype: dense(dtype, 3072),
    "two_inputs": lambda dtype: Input("n", 128, dtype=dtype) @ Input(128, 256, dtype=dtype),
    "both_transposed": lambda dtype: op.Gemm(
        Input(128, 64, dtype=dtype), Input("n", 128, dtype=dtype), transA=1, transB=1
    ),
    "attention": lambda dtype: attention(dtype, 64),
    "padded_attention": lambda dtype: attention(dtype, 32, mask=(1, "n")),
    "masked_attention": lambda dtype: attention(dtype, 64, mask=("n", "n")),
    "wide_attention": lambda dtype: attention(dtype, 128),
}

ELEMENTWISE = {
    "flat": lambda dtype: op.Tanh(Input("n", dtype=dtype) + Input("n", dtype=dtype)),
    "from_longs": lambda dtype: op.Cast(
        Input("n", dtype=np.int64), to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ),
    "bias": lambda dtype: op.Relu(Input("n", 96, dtype=dtype) + Input(96, dtype=dtype)),
    "wider_bias": lambda dtype: op.Cast(
        op.Cast(Input("n", 96, dtype=dtype), to=onnx.TensorProto.FLOAT) + Input(96),
        to=onnx.TensorProto.FLOAT16,
    ),
    "transpose": lambda dtype: op.Transpose(Input("n", 64, dtype=dtype)),
}

MODES = {
    "f32": ("sm_86", "", np.float32),
    "tf32": ("sm_86", "--precision tf32", np.float32),
    "f16": ("sm_86", "", np.float16),
    "f16_without_copies": ("sm_75", "", np.float16),
}


def counters(graph, mode, folder, n):
    """Those of the graph's only kernel."""
    chip, flags, dtype = MODES[mode]
    harness = Harness(emulated(chip, f"{flags} --ptxas none"), folder, counts=True)
    model, inputs = to_model([graph(dtype)], 23)
    harness.compile(model)
    harness.run({name: x.sample({"batch": 2, "n": n}) for name, x in inputs.items()})
    (kernel,) = harness.emulator.counters()["kernels"].values()
    return kernel


def assert_used(traffic):
    assert traffic["used"] >= LEAST_USED * traffic["fetched"] > 0


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", PRODUCTS)
def test_main_loop(kind, mode, tmp_path):
    loop = counters(PRODUCTS[kind], mode, tmp_path, 128)["in_loops"]
    assert loop["shared_instructions"] > 0
    assert loop["bank_conflicts"] == 0
    assert_used(loop["loads"])


@pytest.mark.parametrize("mode", ["f32", "f16"])
@pytest.mark.parametrize("kind", ELEMENTWISE)
def test_elementwise(kind, mode, tmp_path):
    kernel = counters(ELEMENTWISE[kind], mode, tmp_path, 1003 if kind == "flat" else 96)
    assert_used(kernel["outside_loops"]["loads"])
    assert_used(kernel["outside_loops"]["stores"])
