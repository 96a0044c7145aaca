"""What was stored with, or written against, an earlier release still works.

The files in `first` never change, and their suffixes keep formatters away. A new format gets a
folder of its own. The artifacts are for x86-64, of `model.txt`, of a step that trains it, and of a
seeded GPT-2.
"""

import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import corbel
from devtools.project import BUILD

FIRST = Path(__file__).with_name("first")

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is for x86-64")


def test_a_model():
    model = corbel.load(FIRST / "model.artifact")
    y, places = model(x=np.float32([[1, 2, 3, 4], [-1, 0, 0, 0]]))
    assert y.tolist() == [[10, 20, 30], [0, 0, 0]]
    assert places.tolist() == [[0, 0, 0], [0, 1, 2]]


def test_a_language_model():
    model = corbel.Generator(FIRST / "decoder.artifact")
    assert model.stop_tokens == (7,)
    assert list(model.generate([1, 2, 3], corbel.Sampling(max_tokens=8, ignore_end=True))) == [
        5,
        5,
        5,
        5,
        5,
        5,
        24,
        24,
    ]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("run", ["model.artifact"], "10 20 30"),
        ("generate", ["decoder.artifact", "1", "1,2,3"], "1 5 "),
    ],
)
def test_a_program_built_against_the_first_header(name, arguments, expected, tmp_path):
    shutil.copyfile(FIRST / "corbel.h.txt", tmp_path / "corbel.h")
    libraries = f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lcorbel"
    subprocess.check_call(
        ["clang-22", "-xc", f"{name}.c.txt", f"-I{tmp_path}", *libraries, "-o", tmp_path / name],
        cwd=FIRST,
    )
    output = subprocess.check_output([tmp_path / name, *arguments], cwd=FIRST, text=True)
    assert " ".join(output.split()).startswith(expected)


def test_a_step_of_training():
    step = corbel.load(FIRST / "step.artifact")
    feeds = np.float32([[1, 2, 3, 4]]), np.float32([[11, 21, 31]]), np.float32(0.01)
    assert [step(*feeds)[0] for _ in range(2)] == pytest.approx([1, 0.81], 1e-4)


def test_a_checkpoint():
    model = onnx.parser.parse_model((FIRST / "model.txt").read_text())
    trainer = corbel.Trainer(model, loss="mse")
    trainer.load_checkpoint(FIRST / "checkpoint.safetensors")
    assert (trainer.steps, trainer.learning_rate) == (1, 0.01)
    assert trainer.step([[1, 2, 3, 4]], [[11, 21, 31]]) == pytest.approx(0.81, 1e-4)
