"""The commands, used as documented."""

import json

import numpy as np
import onnx
import pytest

from devtools.project import corbel
from graphs import Input, op, to_model
from layers import conv, layer_norm, linear

FLAGS = {
    "compile": ["--target", "--dim", "--shape", "--emit"],
    "run": ["--input", "--output-dir", "--device", "--threads"],
    "bench": ["--input", "--threads", "--profile", "--json"],
    "inspect": ["--json", "--extract"],
    "devices": ["--json"],
}


@pytest.mark.parametrize("command", FLAGS)
def test_help(command):
    assert command in corbel("--help")
    text = corbel(command, "--help")
    assert [flag for flag in FLAGS[command] if flag not in text] == []


@pytest.mark.parametrize("arguments", ["", "frobnicate", "compile", "run", "devices --frobnicate"])
def test_bad_usage(refusal, arguments):
    assert refusal(*arguments.split(), status=2).strip()


def test_run_with_a_named_input(artifact, row, tmp_path):
    outputs = tmp_path / "a new" / "folder"
    corbel("run", artifact, "--input", f"x0={row}", "--output-dir", outputs)
    assert np.load(outputs / "output_0.npy").tolist() == [[10, 20, 30]]


@pytest.mark.parametrize("flags", [("--dim", "batch=2"), ("--shape", "x0=2x4")])
def test_fixed_sizes(refusal, model, row, tmp_path, flags):
    artifact = tmp_path / "fixed.corbel"
    corbel("compile", model, "-o", artifact, *flags)
    run = ("run", artifact, "--input", row, "--output-dir", tmp_path)
    assert "[2, 4]" in refusal(*run)
    np.save(row, np.ones((2, 4), np.float32))
    corbel(*run)
    assert np.load(tmp_path / "output_0.npy").tolist() == [[4, 8, 12]] * 2


@pytest.mark.parametrize(
    ("stage", "text"),
    [("graph", "graph."), ("tile", "tile."), ("plan", "plan."), ("llvm", "define"), ("asm", "ret")],
)
def test_emit(model, tmp_path, stage, text):
    corbel("compile", model, "-o", tmp_path / "emitted", "--emit", stage)
    assert text in (tmp_path / "emitted").read_text()


def test_emit_writes_through_a_link(model, tmp_path):
    (tmp_path / "link").symlink_to("emitted")
    corbel("compile", model, "-o", tmp_path / "link", "--emit", "graph")
    assert (tmp_path / "link").is_symlink()
    assert "graph." in (tmp_path / "emitted").read_text()


def test_inspect_lists_and_extracts_variants(model, artifact, tmp_path):
    corbel("compile", model, "-o", artifact, "--target", "x86-64-v2,x86-64-v4")
    variants = json.loads(corbel("inspect", artifact, "--json"))["variants"]
    assert sorted(variant["target"] for variant in variants) == ["x86-64-v2", "x86-64-v4"]
    corbel("inspect", artifact, "--extract", tmp_path / "code")
    assert [path.read_bytes()[:4] for path in tmp_path.glob("code/*.so")] == [b"\x7fELF"] * 2


@pytest.mark.parametrize("targets", ["opencl,opencl:cpu", "opencl:cpu,opencl"])
def test_an_opencl_device_takes_the_variant_made_for_it(model, artifact, row, targets):
    corbel("compile", model, "-o", artifact, "--target", targets)
    ran = json.loads(corbel("bench", artifact, "--input", row, "--json"))
    listing = corbel("devices").splitlines()
    level = next(x.split()[2] for x in listing if x.startswith(ran["device"]))
    assert ran["target"].partition("+")[0] == level


def test_bench(artifact, row):
    assert json.loads(corbel("bench", artifact, "--input", row, "--json"))["median_ms"] > 0


@pytest.fixture
def network(tmp_path):
    """Enough different kernels that they are compiled in parallel."""
    x = Input(2, 3, 30, 30)
    for channels, filters in ((3, 17), (17, 40), (40, 64)):
        x = op.Relu(conv(x, channels, filters, (3, 3)))
    x = op.Softmax(layer_norm(linear(op.Flatten(x), 64 * 24 * 24, 70), 70))
    onnx.save(to_model([x])[0], tmp_path / "network.onnx")
    return tmp_path / "network.onnx"


def test_same_bytes_wherever_it_is_compiled(network, tmp_path):
    first, elsewhere = tmp_path / "first.corbel", tmp_path / "elsewhere"
    corbel("compile", network, "-o", first)
    elsewhere.mkdir()
    network.rename(elsewhere / network.name)
    corbel("compile", network.name, "-o", "second.corbel", cwd=elsewhere)
    assert (elsewhere / "second.corbel").read_bytes() == first.read_bytes()


def test_same_result_on_any_number_of_threads(network, tmp_path):
    artifact, image = tmp_path / "network.corbel", tmp_path / "image.npy"
    corbel("compile", network, "-o", artifact)
    np.save(image, Input(2, 3, 30, 30).sample({}))
    results = set()
    for threads in ("1", "2", "7"):
        corbel("run", artifact, "--input", image, "--output-dir", tmp_path, "--threads", threads)
        results.add((tmp_path / "output_0.npy").read_bytes())
    assert len(results) == 1
