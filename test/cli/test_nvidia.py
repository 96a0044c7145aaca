"""What `corbel compile` makes for NVIDIA's targets, with and without the CUDA Toolkit."""

import json
import shutil
import subprocess

import numpy as np
import onnx
import pytest

from devtools.project import BUILD, CorbelError, corbel
from graphs import Input, normal, op, to_model

needs_ptxas = pytest.mark.skipif(not shutil.which("ptxas"), reason="there is no ptxas")


def dense(folder, dtype=np.float16):
    x = Input("n", 256, dtype=dtype)
    onnx.save(to_model([op.Relu(x @ normal((256, 64)).astype(dtype))])[0], folder / "model.onnx")
    return folder / "model.onnx"


def ptx(model, *flags):
    return corbel("compile", model, "--emit", "asm", *flags)


def variant(artifact):
    return json.loads(corbel("inspect", artifact, "--json"))["variants"][0]


@pytest.mark.parametrize(
    ("sm", "version"),
    [(75, 6.5), (80, 7.0), (86, 7.1), (89, 7.8), (90, 7.8), (100, 8.6), (120, 8.7)],
)
def test_halves_use_tensor_cores_in_the_oldest_ptx(sm, version, tmp_path):
    text = ptx(dense(tmp_path), "--target", f"sm_{sm}")
    assert f".version {version}\n.target sm_{sm}\n" in text
    assert f"mma.sync.aligned.m16n8k{8 if sm == 75 else 16}.row.col.f32.f16.f16.f32" in text
    assert "ldmatrix" in text
    assert ("cp.async" in text) == (sm >= 80)


@pytest.mark.parametrize(
    ("sm", "precision", "expected"),
    [
        (86, "fp32", None),
        (86, "tf32", ".tf32.tf32."),
        (86, "bf16", ".bf16.bf16."),
        (86, "fp16", ".f16.f16."),
        (75, "tf32", None),
        (75, "bf16", None),
    ],
)
def test_precision_picks_the_instruction(sm, precision, expected, tmp_path):
    text = ptx(dense(tmp_path, np.float32), "--target", f"sm_{sm}", "--precision", precision)
    assert expected in text if expected else "mma." not in text


@pytest.mark.parametrize(
    ("name", "advice"),
    [("sm_87", "--target sm_86"), ("sm_90a", "--target sm_90"), ("sm_61", "--target opencl")],
)
def test_an_unknown_chip_gets_advice(name, advice, tmp_path):
    with pytest.raises(CorbelError, match=f'exited with 1.*unknown target "{name}".*{advice}'):
        ptx(dense(tmp_path), "--target", name)


@needs_ptxas
def test_cubins_are_reproducible(tmp_path):
    model = dense(tmp_path)
    for name in "ab":
        corbel("compile", model, "-o", tmp_path / name, "--target", "sm_86")
    assert variant(tmp_path / "a")["binary_bytes"] > 0
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_ptxas_that_fails_leaves_the_ptx(tmp_path, monkeypatch):
    old = tmp_path / "bin" / "ptxas"
    old.parent.mkdir()
    old.write_text("#!/bin/sh\necho \"Value 'sm_120' is not defined\" >&2\nexit 255\n")
    old.chmod(0o755)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    arguments = ["compile", dense(tmp_path), "-o", tmp_path / "out", "--target", "sm_120"]

    result = subprocess.run([BUILD / "bin" / "corbel", *arguments], capture_output=True, text=True)
    assert result.returncode == 0
    assert result.stderr.startswith("warning:")
    assert "is not defined" in result.stderr
    assert variant(tmp_path / "out")["binary_bytes"] == 0
    # One that was asked for must work.
    with pytest.raises(CorbelError, match="is not defined"):
        corbel(*arguments, "--ptxas", old)
    with pytest.raises(CorbelError, match="is not a program"):
        corbel(*arguments, "--ptxas", tmp_path / "absent")
