"""Whichever call of a driver fails, the result is right or there is an error and no result."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

from devtools.emulator import Emulator
from devtools.project import BUILD, CORBEL, ROOT, TIMEOUT_SECONDS, corbel
from graphs import Input, op, to_model


def calls_of_opencl():
    header = (ROOT / "runtime/drivers/opencl/Library.h").read_text()
    return dict.fromkeys(re.findall(r"X\((cl\w+)\)", header), 2)


@pytest.mark.parametrize(
    ("target", "device"), [("sm_86", "cuda"), ("gfx1032", "hip"), ("opencl", "opencl")]
)
def test_each_call_fails_in_turn(target, device, row, tmp_path, request):
    # Weights, a temporary, and a kernel that can report a fault.
    weights = np.tile(np.float32([1, 2, 3]), (4, 1))
    x = Input("batch", 4)
    y = op.Gather(x @ weights, op.ArgMin(x, axis=1, keepdims=0), axis=0)
    onnx.save(to_model([y])[0], tmp_path / "m.onnx")
    emulator = Emulator([] if target == "opencl" else [target], tmp_path, counts=True)
    artifact, out = tmp_path / "m.corbel", tmp_path / "out"
    flags = "--target", target, *emulator.compile_flags()
    corbel("compile", tmp_path / "m.onnx", "-o", artifact, *flags)
    variables = emulator.environment() | {
        "CORBEL_CACHE_DIR": tmp_path / "cache",
        "CORBEL_OPENCL_LIBRARY": BUILD / "lib/libfailing-opencl.so",
    }

    def run(call):
        shutil.rmtree(out, ignore_errors=True)
        settings = (f"{name}={value}" for name, value in variables.items())
        command = "run", artifact, "--device", device, "--input", row, "--output-dir", out
        result = subprocess.run(
            ["env", *settings, f"CORBEL_EMULATOR_FAIL={call}", CORBEL, *command],
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        results = [np.load(file).tolist() for file in out.glob("*")]
        if result.returncode == 0:
            assert results == [[[10, 20, 30]]], call
        else:
            assert (result.returncode, results) == (1, []), f"{call}: {result.stderr}"
            assert "error: " in result.stderr, call
        return result.returncode

    assert run("none") == 0
    counts = emulator.counters()["calls"] if emulator.chips else calls_of_opencl()
    is_full = request.config.getoption("--full")
    errors = sum(
        run(f"{function}:{turn}")
        for function, count in counts.items()
        for turn in (range(1, count + 1) if is_full else [count])
    )
    assert errors >= 5


PROGRAM = """
import sys, corbel, numpy as np
path, target, *flags = sys.argv[1:]
try:
    trainer = corbel.Trainer(
        path, loss="mse", optimizer="sgd", learning_rate=0.1, target=target, flags=flags
    )
    for index in 9, 0, 0, 0:
        try:
            before = trainer.steps
            trainer.step(np.array([index]), np.zeros((1, 1), "f"))
            print(index, "steps", trainer.steps - before)
        except corbel.Error as error:
            print(index, "fault" if "out of range" in str(error) else "driver")
except corbel.Error:
    pass
"""


@pytest.mark.parametrize(
    ("target", "function", "turns"),
    [("sm_86", "cuStreamSynchronize", 16), ("opencl", "clEnqueueWriteBuffer", 14)],
)
def test_a_failure_repeats_no_step_and_leaves_no_fault_behind(target, function, turns, tmp_path):
    y = op.Gather(np.float32([[1], [2]]), Input(1, dtype=np.int64))
    onnx.save(to_model([y])[0], tmp_path / "m.onnx")
    emulator = Emulator([] if target == "opencl" else [target], tmp_path)
    command = sys.executable, "-c", PROGRAM, tmp_path / "m.onnx", target, *emulator.compile_flags()
    variables = os.environ | emulator.environment()
    variables["CORBEL_CACHE_DIR"] = str(tmp_path / "cache")
    variables["CORBEL_OPENCL_LIBRARY"] = str(BUILD / "lib/libfailing-opencl.so")
    seen = set()
    for turn in range(4, turns):
        failure = {"CORBEL_EMULATOR_FAIL": f"{function}:{turn}"}
        seen |= {*subprocess.check_output(command, env=variables | failure, text=True).splitlines()}
    assert {"9 fault", "0 steps 1"} <= seen <= {"9 fault", "0 steps 1", "9 driver", "0 driver"}
