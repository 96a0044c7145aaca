"""How the importer reads files: encodings of tensors, external data, and what is not a model."""

import os
import random
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from devtools.project import BUILD, ROOT

IMPORT = BUILD / "bin" / "corbel-import"
# A child's peak starts at its parent's size, so a small process starts the one that is measured.
PEAK = """
import resource, subprocess, sys
subprocess.check_call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
WEIGHTS = np.array([1, 2, 3], np.float32)
PRINTED = "dense<[1.000000e+00, 2.000000e+00, 3.000000e+00]>"


def run(*arguments):
    return subprocess.run([IMPORT, *arguments], capture_output=True, errors="replace", timeout=60)


def imported(path):
    result = run(path)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(path):
    result = run(path)
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: {path}: ")
    return result.stderr.removeprefix(f"error: {path}: ")


def model_of(*tensors, sparse=()):
    """A model whose output is the initializer "w"."""
    outputs = [onnx.ValueInfoProto(name="w")]
    graph = helper.make_graph([], "g", [], outputs, tensors, sparse_initializer=sparse)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def save(path, model):
    path.write_bytes(model.SerializeToString())
    return path


def external(**entries):
    tensor = TensorProto(name="w", dims=[3], data_type=TensorProto.FLOAT)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return model_of(tensor)


@pytest.mark.parametrize(
    "name",
    [
        *["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "BOOL"],
        *[f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)],
    ],
)
def test_typed_fields_equal_raw_data(tmp_path, name):
    code = TensorProto.DataType.Value(name)
    values = np.array([0, 1, -3, 100]).astype(helper.tensor_dtype_to_np_dtype(code))
    typed = save(tmp_path / "typed.onnx", model_of(helper.make_tensor("w", code, [4], values)))
    raw = save(tmp_path / "raw.onnx", model_of(numpy_helper.from_array(values, "w")))
    assert "graph.constant" in imported(raw)
    assert imported(typed) == imported(raw)


@pytest.mark.parametrize("indices", [[1, 2], [[0, 1], [1, 0]]], ids=["offsets", "coordinates"])
def test_sparse(tmp_path, indices):
    values = numpy_helper.from_array(np.array([7, 9]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 2])
    assert "[[0, 7], [9, 0]]" in imported(save(tmp_path / "m.onnx", model_of(sparse=[sparse])))


def test_data_of_the_wrong_length(tmp_path):
    tensor = numpy_helper.from_array(WEIGHTS, "w")
    tensor.dims[0] = 2
    assert 'tensor "w": it has 12 bytes' in refusal(save(tmp_path / "m.onnx", model_of(tensor)))


@pytest.mark.parametrize("location", ["sub/w.bin", "./sub/w.bin", "sub\\w.bin"])
def test_external_data_unaligned_in_a_subfolder(tmp_path, location):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "w.bin").write_bytes(b"x" + WEIGHTS.tobytes() + b"rest")
    assert PRINTED in imported(save(tmp_path / "m.onnx", external(location=location, offset=1)))


def test_hugging_face_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    save(blobs / "1a", external(location="model.onnx_data"))
    (blobs / "2b").write_bytes(WEIGHTS.tobytes())
    (snapshot / "model.onnx").symlink_to("../../blobs/1a")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/2b")
    assert PRINTED in imported(snapshot / "model.onnx")


@pytest.mark.parametrize("location", ["../w.bin", "{root}/w.bin", "link"])
def test_external_data_stays_in_the_folder(tmp_path, location):
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "w.bin").write_bytes(WEIGHTS.tobytes())
    (folder / "link").symlink_to("../w.bin")
    model = external(location=location.format(root=tmp_path))
    assert "outside the model's folder" in refusal(save(folder / "m.onnx", model))


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"offset": 1}, "too short"),
        ({"offset": 2**64 - 4}, "too short"),
        ({"offset": -4}, "not a number of bytes"),
        ({"length": 8}, "it has 8 bytes"),
        ({"location": "absent.bin"}, "is missing"),
    ],
)
def test_bad_external_data(tmp_path, entries, cause):
    (tmp_path / "w.bin").write_bytes(WEIGHTS.tobytes())
    assert cause in refusal(save(tmp_path / "m.onnx", external(**{"location": "w.bin"} | entries)))


def test_weights_past_2_gb_are_not_read(tmp_path):
    def header(field, length):
        groups = [length >> shift & 0x7F for shift in range(0, 35, 7)]
        return bytes([field << 3 | 2, *(group | 0x80 for group in groups[:-1]), groups[-1]])

    # Protobuf merges this second graph into the first. The weights are a hole in the file.
    size = 3 << 30
    start = TensorProto(name="w", dims=[size], data_type=TensorProto.UINT8).SerializeToString()
    for field, before in [(9, start), (5, b""), (7, b"")]:
        start = before + header(field, size) if before else header(field, len(start) + size) + start
    path = tmp_path / "m.onnx"
    path.write_bytes(model_of().SerializeToString() + start)
    os.truncate(path, path.stat().st_size + size)

    output = subprocess.check_output([sys.executable, "-c", PEAK, IMPORT, path], text=True)
    assert f"<[{size}], ui8>" in output
    assert int(output.split()[-1]) * 1024 < size / 4


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n<!DOCTYPE html>", "HTML"),
        (b"PK\3\4", "PyTorch"),
        (b'\x10\0\0\0\0\0\0\0{"w":{}}', "safetensors"),
    ],
)
def test_other_kinds_of_file(tmp_path, contents, cause):
    (tmp_path / "m.onnx").write_bytes(contents)
    assert cause in refusal(tmp_path / "m.onnx")


def test_a_number_of_more_than_ten_bytes(tmp_path):
    whole = model_of(numpy_helper.from_array(WEIGHTS, "w")).SerializeToString()
    (tmp_path / "m").write_bytes(whole + b"\x28" + b"\x80" * 11 + b"\0")
    assert "truncated" in refusal(tmp_path / "m")


def test_truncated_or_damaged(tmp_path):
    whole, path = (
        model_of(numpy_helper.from_array(WEIGHTS, "w")).SerializeToString(),
        tmp_path / "m",
    )
    rng = random.Random(0)
    for length in range(1, len(whole), 3):
        path.write_bytes(whole[:length])
        assert "truncated" in refusal(path)
        path.write_bytes(whole[:length] + rng.randbytes(1) + whole[length + 1 :])
        assert run(path).returncode in (0, 1)


def test_functions_that_expand_exponentially(tmp_path):
    text = '<opset_import: ["" : 21, "f" : 1]> g (float x) => (float y) { y = f.F0(x) }'
    for level in range(40):
        call = f"f.F{level + 1}" if level < 39 else "Relu"
        text += f' <domain: "f"> F{level} (x) => (y) {{ t = {call}(x)  y = {call}(t) }}'
    assert "nodes" in refusal(save(tmp_path / "m.onnx", onnx.parser.parse_model(text)))


def test_the_documented_table_is_current():
    documented = (ROOT / "docs" / "operators.md").read_text()
    assert documented[documented.index("| operator | opsets |") :] == run("--operators").stdout


def test_the_newest_opset_is_the_pinned_one():
    assert f"\N{EN DASH}{onnx.defs.onnx_opset_version()} |" in run("--operators").stdout
