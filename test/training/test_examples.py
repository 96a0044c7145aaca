"""The examples train, and the C API steps an artifact."""

import os
import pickle
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest

from decoders import folder_of, write_tokenizer
from devtools.project import BUILD, ROOT, corbel
from examples.images import cifar10, digits
from graphs import Input, to_model
from harness import run_unoptimised


def run_example(name, *arguments):
    command = [sys.executable, "-m", f"examples.{name}", *arguments]
    return subprocess.check_output(command, cwd=ROOT / "tools", text=True)


def test_the_cnn_learns_digits(tmp_path):
    output = run_example("train_cnn", "-o", tmp_path / "cnn.onnx")
    _, held_out = digits()
    (scores,) = run_unoptimised(onnx.load(tmp_path / "cnn.onnx"), {"x": held_out.pixels})
    accuracy = np.mean(scores.argmax(1) == held_out.labels)
    assert accuracy >= 0.97
    assert f"{accuracy:.1%} of 360" in output
    assert "<polyline" in (tmp_path / "cnn.svg").read_text()


def test_both_forms_of_cifar(tmp_path):
    pixels, labels = np.uint8(np.arange(2 * 3072).reshape(2, -1) % 251), [7, 3]
    (binary := tmp_path / "b/cifar-10-batches-bin").mkdir(parents=True)
    for name in *(f"data_batch_{number}" for number in range(1, 6)), "test_batch":
        np.uint8(np.c_[labels, pixels]).tofile(binary / f"{name}.bin")
        (tmp_path / name).write_bytes(pickle.dumps({b"data": pixels, b"labels": labels}, 3))
    for folder in tmp_path, binary.parent:
        train, test = cifar10(folder)
        assert (train.labels.tolist(), test.labels.tolist()) == (labels * 5, labels)
        assert test.pixels[1, 2, 3, 4] == pytest.approx(pixels[1, 2048 + 96 + 4] / 127.5 - 1)
    assert "of 2 held-out" in run_example(
        "train_cnn", binary, "--epochs=1", "-o", tmp_path / "m.onnx"
    )
    (tmp_path / "test_batch").write_bytes(pickle.dumps(os.getpid))
    with pytest.raises(pickle.UnpicklingError, match="getpid"):
        cifar10(tmp_path)


def test_lora_lowers_the_held_out_loss(tmp_path):
    folder = write_tokenizer(folder_of("llama", tmp_path))
    output = run_example(
        "train_lora", ROOT / "LICENSE", "--model", folder, "-o", tmp_path / "tuned"
    )
    before, after = map(float, re.search(r"held-out loss: (\S+) -> (\S+)", output).groups())
    assert after < before - 0.5
    corbel("compile", tmp_path / "tuned", "-o", tmp_path / "m.corbel")


def test_the_c_program_of_the_manual(tmp_path):
    onnx.save(to_model([Input("n", 1) @ np.float32([[0]])])[0], tmp_path / "line.onnx")
    page = (ROOT / "docs/training.md").read_text()
    (tmp_path / "fit.c").write_text(re.search(r"```c\n(.*?)```", page, re.DOTALL)[1])
    flags = "--train", "--loss=mse", "--optimizer=sgd"
    corbel("compile", "line.onnx", *flags, "-o", "step.corbel", cwd=tmp_path)
    libraries = f"-I{BUILD}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lcorbel"
    subprocess.check_call(["clang-22", "-Wall", "-Werror", "fit.c", *libraries], cwd=tmp_path)
    assert subprocess.check_output(["./a.out"], cwd=tmp_path, text=True) == "constant_0 = 3.000\n"
    assert "optimizer/steps" in corbel("inspect", tmp_path / "step.corbel")
    corbel("inspect", tmp_path / "step.corbel", "--svg", tmp_path / "step.svg")
