"""corbel.compile, corbel.load and the model that they return."""

import os
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import corbel

X, ONE = np.float32([[1, 2, 3, 4]]), np.float32([[1]])


def test_compile_save_and_load(dense, tmp_path):
    model = corbel.compile(dense)
    assert [port.type for port in model.inputs] == ["float32 [batch, 4]", "float32 [batch, 1]"]
    assert model.metadata == {"key": "value"}
    y, total = model(X, scale=ONE)
    assert (y.tolist(), total.tolist()) == ([[10, 20, 30]], 60)
    model.save(tmp_path / "saved.corbel")
    loaded = corbel.load(tmp_path / "saved.corbel", threads=1)
    assert loaded.run({"x": X, "scale": 2 * ONE}, "total") == {"total": 120}
    assert y.tolist() == [[10, 20, 30]]


def test_a_model_in_memory(dense):
    for source in dense.read_bytes(), onnx.load(dense):
        assert corbel.compile(source)(X, ONE)[1] == 60


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_arrays_as_people_have_them(dense):
    model, wide = corbel.compile(dense), np.float32([[1, 0, 2, 0, 3, 0, 4, 0]] * 2)
    rows, frozen = wide[:, ::2], np.frombuffer(wide[:, ::2].tobytes(), np.float32).reshape(2, 4)
    unaligned = np.frombuffer(b"\0" + rows.tobytes(), np.float32, offset=1).reshape(2, 4)
    scale = np.broadcast_to(ONE, (2, 1))
    for x in (
        *(rows, frozen, unaligned, np.asfortranarray(rows), rows.astype(">f4")),
        *(rows.tolist(), OnlyDLPack(rows), OnlyDLPack(frozen)),
    ):
        assert model(x, scale)[0].tolist() == [[10, 20, 30]] * 2


def test_outputs_go_to_given_memory(dense):
    model = corbel.compile(dense)
    for wrap in np.asarray, OnlyDLPack:
        y = np.zeros((1, 3), np.float32)
        model.run({"x": X, "scale": ONE}, out={"y": wrap(y)})
        assert y.tolist() == [[10, 20, 30]]
    with pytest.raises(corbel.TensorError, match=r'output "y": expected memory for float32 \[1, 3'):
        model.run({"x": X, "scale": ONE}, out={"y": np.zeros((3, 1), np.float32)})


def test_bad_inputs_are_named(dense):
    model = corbel.compile(dense)
    for feeds, message in [
        ({"x": X.astype(float)}, 'input "x": expected float32 [batch, 4], got float64 [1, 4]'),
        ({"x": X[0]}, 'input "x": expected float32 [batch, 4], got float32 [4]'),
        ({"x": "text"}, 'input "x": expected float32 [batch, 4], got a str'),
        ({"x": np.tile(X, (2, 1))}, "batch"),
        ({"z": X}, 'no input named "z"; it has "x" (float32 [batch, 4])'),
        ({}, 'missing input "x" (float32 [batch, 4])'),
    ]:
        with pytest.raises(corbel.TensorError, match=re.escape(message)):
            model.run({"scale": ONE, **feeds})
    assert model(X, ONE)[1] == 60


def test_values_that_are_not_plain_tensors(write_model):
    model = corbel.compile(
        write_model("""
        g (string[n] words, seq(float[?]) parts, bfloat16[2] half, float[k] x)
          => (string[n] same, float[?] joined, bfloat16[2] kept, int64[1, ?] places) {
          same = Identity(words)
          joined = ConcatFromSequence<axis = 0>(parts)
          kept = Identity(half)
          places = NonZero(x)
        }""")
    )
    half = np.array([1.5, -2], ml_dtypes.bfloat16)
    results = model(["é", ""], [X[0, :1], X[0]], half, [0, 3, 0, 1])
    expected = [["é", ""], [1, 1, 2, 3, 4], [1.5, -2], [[1, 3]]]
    assert [result.tolist() for result in results] == expected


def test_a_fault_is_an_exception(write_model):
    graph = "g (float[3] x, int64[1] i) => (float[1] y) { [pick] y = Gather(x, i) }"
    with pytest.raises(corbel.FaultError, match="pick"):
        corbel.compile(write_model(graph))([1, 2, 3], [7])


def test_bad_files_and_options(dense, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.onnx"):
        corbel.compile(tmp_path / "absent.onnx")
    with pytest.raises(corbel.CompileError, match="the model"):
        corbel.compile(b"not a model")
    with pytest.raises(corbel.ArtifactError, match="corbel compile"):
        corbel.load(dense)
    with pytest.raises(corbel.ArgumentError, match="no option"):
        corbel.compile(dense, colour="red")
    with pytest.raises(corbel.DeviceError, match="cpu"):
        corbel.compile(dense, device="abacus")


def test_a_crash_of_the_compiler_is_an_exception(dense, tmp_path, monkeypatch):
    (crasher := tmp_path / "crasher").write_text("#!/bin/sh\nkill -SEGV $$\n")
    crasher.chmod(0o755)
    monkeypatch.setattr(corbel._compiler, "COMPILER", crasher)
    with pytest.raises(corbel.CompileError, match="Segmentation fault"):
        corbel.compile(dense)


def test_many_threads_share_a_model(dense, request):
    model = corbel.compile(dense)
    sizes = [n * n % 211 for n in range(1000)]
    rounds = 100 if request.config.getoption("--full") else 10

    def total(n):
        return model(np.tile(X, (n, 1)), np.ones((n, 1), np.float32))[1]

    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    readings = []
    with ThreadPoolExecutor(8) as pool:
        for _ in range(rounds):
            assert list(pool.map(total, sizes)) == [60 * n for n in sizes]
            readings.append(resident_bytes())
    print(f"resident after each thousand calls: {readings}")
    assert readings[-1] - readings[rounds // 10] < 4 << 20


def test_a_run_reads_in_place_and_lets_other_threads_work(write_model):
    """The loop ends only once Python, on another thread, has written to the run's input."""
    graph = """g (float[1] flag) => (float[1] y) <bool go = {1}, float[1] zero = {0}> {
      y = Loop("", go, zero) <body = b (int64 i, bool c, float[1] a) => (bool again, float[1] z) {
        z = Max(a, flag)
        same = Equal(z, zero)
        again = Squeeze(same)
      }>
    }"""
    model, flag = corbel.compile(write_model(graph), optimize=False), np.zeros(1, np.float32)
    threading.Timer(0.1, flag.fill, [7]).start()
    assert model(flag) == 7


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_run(dense):
    model, x = corbel.compile(dense, threads=2), np.ones((10_000, 4), np.float32)
    if (child := os.fork()) == 0:
        os._exit(int(model(x, x[:, :1])[1] != 240_000))
    assert os.waitpid(child, 0)[1] == 0


def test_inputs_are_not_leaked(dense):
    model, x = corbel.compile(dense), X.copy()
    before = sys.getrefcount(x)
    model(x, ONE)
    assert sys.getrefcount(x) == before


def test_a_language_model_is_sent_to_the_generator(dense):
    for model, options in (dense, {"weights": "int8"}), (dense.parent, {}):
        with pytest.raises(corbel.ArgumentError, match="compile_to_file"):
            corbel.compile(model, **options)
