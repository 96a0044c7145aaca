"""Code for tile machines that no preset resembles. The simulator fails a run that overflows a
scratchpad, misses a wait or deadlocks, so each comparison checks those too."""

import json
import re

import numpy as np
import pytest

from devtools.compare import Tolerance
from devtools.project import corbel
from graphs import Input, integers, op, to_model, weight
from harness import Configuration, Harness

MACHINES = {
    "atom": {},
    "cramped": {"tiles.scratchpad_kib": 16, "shared.size_kib": 0},
    "odd": {"tiles.rows": 3, "tiles.columns": 2, "array.rows": 5, "array.columns": 7},
    "serial": {"dma.engines": 1, "sequencer.queue_depth": 2, "array.weight_buffers": 1},
    "bytes_only": {"array.rates.fp32": 0, "array.rates.fp16": 0, "array.rates.bf16": 0},
    "no_bytes": {"array.rates.int8": 0},
    "wide": {"tiles.rows": 9, "tiles.columns": 8},
}


def on_machine(folder, changes, flags=""):
    text = corbel("devices", "--machine", "atom")
    for path, value in changes.items():
        table, _, key = path.rpartition(".")
        text, count = re.subn(rf"(\[{table}\]\n(?:.+\n)*?{key} = )\S+", rf"\g<1>{value}", text)
        assert count == 1
    (folder / "machine.toml").write_text(text)
    target = f"--target npu:{folder / 'machine.toml'} {flags}"
    return Harness(Configuration("npu", target, run_flags="--device npu-sim"), folder)


def host_steps(harness):
    (variant,) = json.loads(corbel("inspect", harness.artifact, "--json"))["variants"]
    return variant["host_steps"]


def convolutions():
    x = Input("n", 3, 13, 12)
    x = op.Relu(op.Conv(x, weight(20, 3, 3, 3, fan_in=27), weight(20), pads=[1] * 4))
    y = op.Conv(x, weight(20, 10, 3, 3, fan_in=90), group=2, pads=[2] * 4, dilations=[2, 2])
    return op.MaxPool(x + y, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)


def transformer():
    x = op.LayerNormalization(Input(2, "n", 40), weight(40), weight(40))
    q, k, v = (x @ weight(40, 40, fan_in=40) for _ in range(3))
    x = x + op.Softmax(q @ op.Transpose(k, perm=[0, 2, 1]) * 0.2) @ v
    return op.Gelu(x @ weight(40, 150, fan_in=40)) @ weight(150, 33, fan_in=150)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize(("graph", "sizes"), [(convolutions, [0, 3]), (transformer, [1, 131])])
def test_layers(tmp_path, machine, graph, sizes):
    harness = on_machine(tmp_path, MACHINES[machine])
    harness.check(graph(), n=sizes)
    assert not host_steps(harness)


@pytest.mark.parametrize("machine", ["atom", "cramped", "bytes_only"])
@pytest.mark.parametrize(("precision", "error"), [("fp16", 1e-2), ("bf16", 8e-2)])
def test_narrow_floats(tmp_path, machine, precision, error):
    harness = on_machine(tmp_path, MACHINES[machine], f"--precision {precision}")
    harness.check(transformer(), tolerance=Tolerance(error, error), n=[67])


@pytest.mark.parametrize("machine", ["atom", "odd", "no_bytes"])
def test_bytes_are_exact(tmp_path, machine):
    w = integers(-128, 128)((301, 70)).astype(np.int8)
    x = Input("n", 301, dtype=np.uint8, values=integers(0, 256))
    on_machine(tmp_path, MACHINES[machine]).check(
        op.MatMulInteger(x, w), lambda x: x.astype(np.int32) @ w, n=[1, 150]
    )


def test_a_long_epilogue_gets_smaller_tiles(tmp_path):
    """The cost model counts two temporaries, and here all twelve terms are live at once."""
    x = Input("n", 64) @ weight(64, 96, fan_in=64)
    terms = [op.Tanh(x * (0.1 * k)) for k in range(1, 13)]
    total = op.Sum(*terms)
    for term in terms:
        total = op.Sin(total) + term
    harness = on_machine(tmp_path, {"tiles.scratchpad_kib": 16})
    harness.check(total, n=[100])
    assert len(harness.launches()) == 1
    assert not host_steps(harness)


def test_doubles_run_on_the_host(tmp_path):
    y = op.Cast(Input("n", 33) @ weight(33, 17, fan_in=33), to=11)
    y = op.Cast(op.CumSum(y, 1), to=1) @ weight(17, 5)
    harness = on_machine(tmp_path, {})
    harness.check(y, n=[1, 50])
    assert any("float64" in step["description"] for step in host_steps(harness))
    assert [launch["kind"] for launch in harness.launches()][-1] == "matmul"


def test_what_fits_no_scratchpad_runs_on_the_host(tmp_path):
    q, k, v = (Input(1, 2, 5, 512) for _ in range(3))
    harness = on_machine(tmp_path, {"tiles.scratchpad_kib": 16})
    harness.check(op.Softmax(q @ op.Transpose(k, perm=[0, 1, 3, 2]) * 0.1) @ v)
    (step,) = host_steps(harness)
    assert "does not fit" in step["description"]


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_large_layer_keeps_the_arrays_busy(tmp_path, precision):
    """Simulated cycles are exact, so this fails if loads stop overlapping with products."""
    harness = on_machine(tmp_path, {}, f"--precision {precision}")
    x = op.Relu(Input(1, 128, 28, 28))
    for _ in range(3):
        x = op.Relu(op.Conv(x, weight(128, 128, 3, 3, fan_in=1152), pads=[1] * 4))
    harness.compile(to_model([x])[0])
    report = json.loads(corbel("bench", harness.artifact, "--timing-only", "--json"))
    middle = [layer for layer in report["simulation"]["layers"] if layer["array_cycles"]][1]
    assert middle["utilisation"]["array"] > 0.8
    assert middle["dram_written_bytes"] == 0
