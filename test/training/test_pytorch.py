"""Adam's losses follow PyTorch's, on every kind of device."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from devtools.emulator import Emulator

# A process of its own, since a driver is chosen when its library is first opened.
PROGRAM = """
import sys, corbel, numpy
stem, steps, target, *flags = sys.argv[1:]
trainer = corbel.Trainer(stem + ".onnx", learning_rate=3e-3, target=target, flags=flags)
run = numpy.load(stem + ".npz")
print([trainer.step(*batch) for batch in zip(run["x"][: int(steps)], run["labels"])])
"""


def test_losses_follow_pytorch(framework_python, tmp_path):
    subprocess.check_output(
        [framework_python, Path(__file__).with_name("pytorch_runs.py"), tmp_path]
    )
    for name in "cnn", "transformer":
        expected = np.load(tmp_path / f"{name}.npz")["losses"]
        assert expected[-1] < expected[0] / 2
        for target, steps in ("cpu", 50), ("opencl", 50), ("sm_86", 3), ("gfx1032", 3), ("npu", 3):
            emulator = Emulator([target] if target.startswith(("sm_", "gfx")) else [], tmp_path)
            arguments = tmp_path / name, str(steps), target, *emulator.compile_flags()
            variables = os.environ | emulator.environment() | {"CORBEL_CACHE_DIR": ""}
            output = subprocess.check_output(
                [sys.executable, "-c", PROGRAM, *arguments], env=variables
            )
            errors = abs(np.array(json.loads(output)) / expected[:steps] - 1)
            print(f"{name} on {target}: {steps} losses within {errors.max():.1e}")
            assert errors.max() < 0.01, (name, target)
