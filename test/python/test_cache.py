"""The cache of compiled models."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import corbel

X, ONE = np.float32([[1, 2, 3, 4]]), np.float32([[1]])


@pytest.fixture
def compiles(monkeypatch):
    calls, real = [], corbel._compile.run_compiler
    monkeypatch.setattr(corbel._compile, "run_compiler", lambda *x: calls.append(real(*x)))
    return calls


def test_the_key_is_the_content_and_the_options(dense, compiles):
    corbel.compile(dense)
    corbel.compile(copy := dense.rename(dense.with_name("copy.onnx")))
    assert len(compiles) == 1
    corbel.compile(copy, dims={"batch": 1})
    corbel.compile(copy, target="x86-64")
    assert len(compiles) == 3


def test_external_weights_are_part_of_the_key(dense):
    model = onnx.load(dense)
    model.graph.initializer[0].CopyFrom(
        onnx.numpy_helper.from_array(np.ones((4, 3), np.float32), "w")
    )
    onnx.save(model, dense, save_as_external_data=True, location="weights", size_threshold=0)
    assert corbel.compile(dense)(X, ONE)[1] == 30
    dense.with_name("weights").write_bytes(np.full(12, 2, np.float32).tobytes())
    assert corbel.compile(dense)(X, ONE)[1] == 60


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:5000] + b"?" + data[5001:]],
)
def test_a_damaged_entry_is_rebuilt(dense, cache, compiles, damage):
    corbel.InferenceSession(dense)
    for entry in cache.iterdir():
        data = entry.read_bytes()
        entry.unlink()
        entry.write_bytes(damage(data))
    assert corbel.InferenceSession(dense).run(["total"], {"x": X, "scale": ONE}) == [60]
    assert len(compiles) == 2


def test_the_least_recently_used_entry_goes(dense, cache, compiles, monkeypatch):
    corbel.compile(dense, dims={"batch": 1})
    size = next(cache.glob("*.corbel")).stat().st_size
    monkeypatch.setenv("CORBEL_CACHE_SIZE", str(int(2.7 * size)))
    for batch in 2, 1, 3, 1:
        corbel.compile(dense, dims={"batch": batch})
    assert len(compiles) == 3
    assert len(list(cache.glob("*.corbel"))) == 2


@pytest.mark.parametrize("folder", ["", "/proc/absent"])
def test_no_cache(dense, monkeypatch, folder):
    monkeypatch.setenv("CORBEL_CACHE_DIR", folder)
    assert corbel.compile(dense)(X, ONE)[1] == 60


def test_processes_that_start_together(dense, cache):
    script = "import corbel, sys; print(corbel.compile(sys.argv[1])([[1, 2, 3, 4]], [[1]])[1])"
    command = [sys.executable, "-c", script, dense]
    children = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [child.communicate()[0] for child in children] == ["60.0\n"] * 3
    assert [path.suffix for path in cache.iterdir() if path.suffix != ".record"] == [".corbel"]
