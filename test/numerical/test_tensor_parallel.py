"""--tensor-parallel: the same outputs on any number of devices, from a part of the weights each."""

import json
import math
from dataclasses import replace

import numpy as np
import onnx
import pytest

from benchmark.llama import Widths, decoder
from devtools.compare import mismatch
from devtools.project import CorbelError, corbel
from graphs import Input, integers, microsoft, normal, op, to_model, weight
from harness import TOLERANCE, Configuration, Harness, emulated, feeds_for, run_unoptimised
from layers import erf_gelu, layer_norm, linear

WIDTHS = Widths(heads=8, key_heads=4, head=8, inner=176)
LAYERS = 2


def llama(widths=WIDTHS):
    def matrix(name, shape):
        return onnx.numpy_helper.from_array(weight(*shape, fan_in=shape[0]), name)

    return decoder(widths, LAYERS, np.float32, matrix)


def llama_feeds(model, batch, seq, past):
    sizes = {"batch": batch, "seq": seq, "past": past}
    shapes = [x.type.tensor_type.shape.dim for x in model.graph.input]
    return feeds_for(
        model, [normal([d.dim_value or sizes[d.dim_param] for d in s]) for s in shapes]
    )


def spread(target, devices, folder, flags="", **settings):
    flags += f" --tensor-parallel {devices}"
    if target.startswith(("sm_", "gfx")):
        configuration = replace(emulated(target, flags), emulated_chips=(target,) * devices)
        return Harness(configuration, folder, **settings)
    return Harness(Configuration(target, f"--target {target} {flags}", run_flags=""), folder)


def variant_of(harness):
    return json.loads(corbel("inspect", harness.artifact, "--json"))["variants"][0]


def count(harness, kind):
    return sum(step["kind"] == kind for step in variant_of(harness)["collectives"])


def check_llama(harness, model):
    harness.compile(model)
    for sizes in (2, 5, 3), (1, 1, 9):
        feeds = llama_feeds(model, *sizes)
        for pair in zip(harness.run(feeds), run_unoptimised(model, feeds), strict=True):
            assert not mismatch(*pair, TOLERANCE)


@pytest.mark.parametrize(("target", "devices"), [("cpu", 2), *(("npu", n) for n in (1, 2, 4))])
def test_llama(target, devices, tmp_path):
    harness = spread(target, devices, tmp_path)
    check_llama(harness, llama())
    assert count(harness, "all_reduce") == (2 * LAYERS if devices > 1 else 0)
    # Only the caches that the model returns are gathered.
    assert count(harness, "all_gather") == (2 * LAYERS if devices > 1 else 0)


@pytest.mark.parametrize("devices", [2, 4])
def test_each_device_has_its_share_of_the_weights(devices, tmp_path):
    widths = Widths(heads=8, key_heads=4, head=64, inner=1536)
    harness = spread("cpu", devices, tmp_path)
    harness.compile(llama(widths))
    share = 4 * LAYERS * sum(map(math.prod, widths.matrices().values())) / devices
    assert variant_of(harness)["weight_bytes_per_device"] == pytest.approx(share, rel=0.1)


def test_llama_on_opencl_devices(tmp_path, monkeypatch):
    monkeypatch.setenv("POCL_DEVICES", "pthread pthread")
    check_llama(spread("opencl:cpu", 2, tmp_path), llama())


@pytest.mark.parametrize(("chip", "devices"), [("sm_86", 4), ("gfx942", 2)])
def test_llama_over_the_vendors_collectives(chip, devices, tmp_path):
    harness = spread(chip, devices, tmp_path, "--ptxas none", counts=True)
    check_llama(harness, llama())
    calls = harness.emulator.counters()["calls"]
    assert calls["ncclAllReduce"] == calls["ncclAllGather"] == 2 * LAYERS * devices


@pytest.mark.parametrize("key_heads", [1, 2])
def test_devices_may_outnumber_key_heads(key_heads, tmp_path):
    harness = spread("cpu", 4, tmp_path)
    check_llama(harness, llama(replace(WIDTHS, key_heads=key_heads)))
    assert count(harness, "all_reduce") == 2 * LAYERS


@pytest.mark.parametrize("flags", ["", "-O0"])
def test_feed_forward_with_biases(flags, tmp_path):
    x = Input("n", 24)
    harness = spread("cpu", 3, tmp_path, flags)
    harness.check(layer_norm(x + linear(erf_gelu(linear(x, 24, 51)), 51, 24), 24), n=[0, 7])
    assert (count(harness, "all_reduce"), count(harness, "all_gather")) == (1, 0)


def test_one_product_for_queries_keys_and_values(tmp_path):
    parts = op.Split(linear(Input(2, "n", 32), 32, 96), axis=2, num_outputs=3, results=3)
    q, k, v = (op.Transpose(op.Reshape(p, [0, 0, 4, 8]), perm=[0, 2, 1, 3]) for p in parts)
    # Each head has a bias of its own, which only the run knows.
    mixed = op.Softmax(q @ op.Transpose(k, perm=[0, 1, 3, 2]) * 0.3 + Input(1, 4, "n", "n")) @ v
    harness = spread("cpu", 2, tmp_path)
    harness.check(
        linear(op.Reshape(op.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, 32]), 32, 32), n=[5]
    )
    assert (count(harness, "all_reduce"), count(harness, "all_gather")) == (1, 0)


def test_four_bit_weights(tmp_path):
    def packed(x, depth, columns):
        codes = integers(0, 256)([columns, depth // 32, 16]).astype(np.uint8)
        scales = weight(columns, depth // 32) / 50
        return microsoft.MatMulNBits(x, codes, scales, K=depth, N=columns, block_size=32)

    harness = spread("cpu", 2, tmp_path)
    harness.check(packed(op.Relu(packed(Input("n", 64), 64, 256)), 256, 64), n=[1, 5])
    assert count(harness, "all_reduce") == 1
    assert variant_of(harness)["weight_bytes_per_device"] < 64 * 256


def test_a_large_last_product_is_gathered(tmp_path):
    harness = spread("cpu", 4, tmp_path)
    harness.check(op.LogSoftmax(Input("n", 256) @ weight(256, 4100, fan_in=256)), n=[3])
    assert (count(harness, "all_reduce"), count(harness, "all_gather")) == (0, 1)


def test_a_fault_is_reported(tmp_path):
    ids = Input("n", dtype=np.int64, values=integers(9, 10))
    y = linear(op.Relu(linear(op.Gather(weight(9, 8), ids), 8, 16)), 16, 8)
    with pytest.raises(CorbelError, match="out of range"):
        spread("cpu", 2, tmp_path).check(y, lambda ids: ids, n=[2])


@pytest.mark.parametrize(
    ("devices", "widths", "message"),
    [
        (3, WIDTHS, "has 8 heads, which 3 devices cannot share"),
        (2, Widths(6, 3, 8, 16), "has 3 key/value heads, which 2 devices"),
    ],
)
def test_heads_must_divide(devices, widths, message, tmp_path):
    with pytest.raises(CorbelError, match=f"exited with 1: error: .*node .*{message}"):
        spread("cpu", devices, tmp_path).compile(llama(widths))


def test_nothing_to_split(tmp_path):
    with pytest.raises(CorbelError, match="no matrix product has weights that 2 devices can share"):
        spread("cpu", 2, tmp_path).compile(to_model([op.Relu(Input(8))])[0])


def test_too_few_devices(tmp_path):
    harness, model = spread("sm_86", 2, tmp_path, "--ptxas none"), llama()
    harness.compile(model)
    harness.emulator = replace(harness.emulator, chips=["sm_86"])
    feeds = llama_feeds(model, 1, 1, 1)
    with pytest.raises(CorbelError, match="compiled for 2 devices, and has 1"):
        harness.run(feeds)
    harness.configuration = replace(harness.configuration, run_flags="--device cuda:0,cuda:7")
    with pytest.raises(CorbelError, match='"cuda:7" is not a device'):
        harness.run(feeds)
    # One device may stand for two.
    harness.configuration = replace(harness.configuration, run_flags="--device cuda:0,cuda:0")
    assert not mismatch(harness.run(feeds)[0], run_unoptimised(model, feeds)[0], TOLERANCE)
