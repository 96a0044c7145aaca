"""Every kind of bad input gets exit status 1 and a message that names its cause."""

import re

import numpy as np
import onnx
import pytest

from devtools.project import corbel
from graphs import Input, op, to_model

OLD_CPU = ["qemu-x86_64", "-cpu", "Nehalem"]


@pytest.fixture
def refused_run(refusal, tmp_path):
    def run(artifact, given, **options):
        return refusal("run", artifact, "--input", given, "--output-dir", tmp_path / "o", **options)

    return run


def test_missing_files(refusal, refused_run, artifact, row, tmp_path):
    for message in (
        refusal("compile", tmp_path / "absent.onnx", "-o", tmp_path / "out.corbel"),
        refusal("inspect", tmp_path / "absent.corbel"),
        refused_run(tmp_path / "absent.corbel", row),
        refused_run(artifact, tmp_path / "absent.npy"),
    ):
        assert re.search(r"absent\..*(no such file|not exist)", message, re.IGNORECASE)


def test_folder_in_place_of_a_file(refusal, refused_run, row, tmp_path):
    assert re.search("directory|folder", refusal("compile", tmp_path, "-o", tmp_path / "o.corbel"))
    assert re.search("directory|folder", refused_run(tmp_path, row))


def test_output_that_cannot_be_written(refusal, model):
    assert "out.corbel" in refusal("compile", model, "-o", model / "out.corbel")


def test_unsupported_operators_are_all_listed(refusal, tmp_path):
    model, _ = to_model([op.Neg(op.Relu(op.Abs(Input(4))))])
    first, _, last = model.graph.node
    first.op_type, first.name = "Frobnicate", "/block/first"
    last.op_type, last.name = "Twiddle", "/block/last"
    onnx.save(model, tmp_path / "model.onnx")
    message = refusal("compile", tmp_path / "model.onnx", "-o", tmp_path / "out.corbel")
    for word in ("Frobnicate", "/block/first", "Twiddle", "/block/last"):
        assert word in message
    assert not (tmp_path / "out.corbel").exists()


def test_failed_compile_leaves_the_output_alone(refusal, model, artifact, tmp_path):
    before, files = artifact.read_bytes(), set(tmp_path.iterdir())
    model.write_bytes(model.read_bytes()[:60])
    assert "model.onnx" in refusal("compile", model, "-o", artifact)
    assert artifact.read_bytes() == before
    assert set(tmp_path.iterdir()) == files


def test_wrong_input_name(refused_run, artifact, row):
    message = refused_run(artifact, f"pixels={row}")
    assert "pixels" in message
    assert "x0" in message


@pytest.mark.parametrize(
    ("array", "given"),
    [
        (np.zeros((1, 4), np.float64), "float64 [1, 4]"),
        (np.zeros((1, 5), np.float32), "float32 [1, 5]"),
        (np.zeros(4, np.float32), "float32 [4]"),
    ],
)
def test_wrong_input_type_or_shape(refused_run, artifact, row, array, given):
    np.save(row, array)
    message = refused_run(artifact, row)
    for words in ("x0", "float32 [batch, 4]", given):
        assert words in message


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.99])
def test_truncated_artifact(refused_run, artifact, row, share):
    data = artifact.read_bytes()
    artifact.write_bytes(data[: int(len(data) * share)])
    assert re.search("truncated|not a Corbel artifact", refused_run(artifact, row))


def test_damaged_code(refused_run, artifact, row):
    data = bytearray(artifact.read_bytes())
    data[data.index(b"\x7fELF") + 100] ^= 1
    artifact.write_bytes(data)
    assert "damaged" in refused_run(artifact, row)


def test_model_in_place_of_an_artifact(refused_run, model, row):
    assert "not a Corbel artifact" in refused_run(model, row)


@pytest.mark.unsanitized("qemu")
def test_cpu_without_the_instructions(refused_run, model, artifact, row):
    corbel("compile", model, "-o", artifact, "--target", "x86-64-v3")
    message = refused_run(artifact, row, launcher=OLD_CPU)
    assert "avx2" in message.lower()
    assert "--target" in message


@pytest.mark.parametrize("targets", ["x86-64", "x86-64-v2", "x86-64-v4,x86-64-v2"])
@pytest.mark.unsanitized("qemu")
def test_the_same_cpu_runs_what_suits_it(model, artifact, row, tmp_path, targets):
    corbel("compile", model, "-o", artifact, "--target", targets)
    corbel("run", artifact, "--input", row, "--output-dir", tmp_path, launcher=OLD_CPU)
    assert np.load(tmp_path / "output_0.npy").tolist() == [[10, 20, 30]]


@pytest.mark.parametrize(
    ("flag", "value", "word"),
    [("--target", "z80", "z80"), ("--dim", "length=3", "length"), ("--shape", "x0=2x5", "x0")],
)
def test_flag_that_does_not_fit(refusal, model, tmp_path, flag, value, word):
    assert word in refusal("compile", model, "-o", tmp_path / "out.corbel", flag, value)
