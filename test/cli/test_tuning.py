"""`--tune`, and its file. Which schedule wins is a matter of time, so no test asks."""

import json

import numpy as np
import onnx
import pytest

from devtools.project import corbel
from graphs import Input, op, to_model, weight

KEY = "product 1x40x48x32x1 f32 f32 f32 cost 0"


@pytest.fixture
def product(model):
    w = weight(32, 48)
    onnx.save(to_model([op.MatMul(Input(40, 32), w)])[0], model)
    return model, w


def write(path, schedule, encoding="utf-8", version=1):
    content = {
        "format": "corbel-tuning",
        "version": version,
        "targets": {"x86-64": {KEY: schedule}},
    }
    path.write_text(json.dumps(content, indent=1), encoding, newline="\r\n")
    return path


def tiles(model, *flags):
    return corbel("compile", model, "--emit", "tile", "--target", "x86-64", *flags)


@pytest.mark.parametrize("target", ["x86-64", "npu"])
def test_tuning_is_right_and_repeatable(product, tmp_path, target):
    (model, w), artifact = product, tmp_path / "tuned.corbel"
    x = weight(40, 32)
    np.save(tmp_path / "x.npy", x)
    corbel(
        "compile", model, "-o", artifact, "--target", target, "--tune", "--tune-with=--threads 1"
    )
    corbel("run", artifact, "--input", tmp_path / "x.npy", "--output-dir", tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), x @ w, atol=1e-4)

    file, again = tmp_path / "tuned.corbel.tuning", tmp_path / "again.corbel"
    assert target != "x86-64" or KEY in json.loads(file.read_text())["targets"][target]
    # Nothing is left to time, so the device need not exist.
    flags = "--tune", "--tune-with=--device absent", "--tuning", file
    corbel("compile", model, "-o", again, "--target", target, *flags)
    assert again.read_bytes() == artifact.read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_version_1_chooses_the_schedule(product, tmp_path, encoding):
    assert "tile = array<i64: 6, 8, 4>" in tiles(product[0])
    file = write(tmp_path / "file", "tile 5x8x4 block 1x2", encoding)
    assert "tile = array<i64: 5, 8, 4>" in tiles(product[0], "--tuning", file)


def test_a_schedule_that_is_not_offered_is_passed_over(product, tmp_path):
    file = write(tmp_path / "file", "tile 0x7x99 block 1x1")
    assert "tile = array<i64: 6, 8, 4>" in tiles(product[0], "--tuning", file)


def test_bad_files_are_refused_and_kept(product, tmp_path, refusal):
    file, command = tmp_path / "file", ("compile", product[0], "-o", tmp_path / "out")
    assert "No such file" in refusal(*command, "--tuning", file)
    assert "newer Corbel" in refusal(*command, "--tuning", write(file, "", version=2))
    assert "is damaged" in refusal(*command, "--tuning", write(file, 3))
    file.write_text("my notes")
    assert "not a tuning file" in refusal(*command, "--tune", "--tuning", file)
    assert "overwrite" in refusal("compile", product[0], "--tuning", file, "-o", file, status=2)
    assert file.read_text() == "my notes"
    assert "cannot run the model" in refusal(*command, "--tune", "--tune-with=--device absent")
