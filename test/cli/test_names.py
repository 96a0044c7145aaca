"""A name stays text wherever it is written."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from devtools.cases import run_artifact
from devtools.project import TIMEOUT_SECONDS, corbel

ODD = '../a b\t"c"\\\n*/ ??/ #error {0} %s %n @x = <é, 名>\r\0\x1b[31m\\'


@pytest.mark.parametrize("target", ["cpu", "opencl"])
def test_odd_characters_in_every_name(tmp_path, target):
    x, found, y, size, node = (f"{ODD}{letter}" for letter in "xfysn")
    nodes = [
        helper.make_node("NonZero", [x], [found], f"{node}1"),
        helper.make_node("Gather", [x, found], [y], node * 300),
    ]
    declared = helper.make_tensor_value_info(x, TensorProto.FLOAT, [size])
    graph = helper.make_graph(nodes, ODD, [declared], [onnx.ValueInfoProto(name=y)])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    helper.set_model_props(model, {ODD: ODD})
    source, artifact, given = (tmp_path / name for name in ("m.onnx", "m.corbel", "x.npy"))
    onnx.save(model, source)
    np.save(given, np.float32([0, 5, 0, 7]))

    corbel("compile", source, "-o", artifact, "--target", target)
    assert run_artifact(artifact, [given], timeout=TIMEOUT_SECONDS)[0].tolist() == [[5, 7]]
    described = json.loads(corbel("inspect", artifact, "--json"))
    assert [port["name"] for port in described["inputs"] + described["outputs"]] == [x, y]
    json.loads(corbel("bench", artifact, "--input", given, "--profile", "--json"))

    before = set(tmp_path.iterdir())
    shown = corbel("inspect", artifact, "--extract", tmp_path / "code")
    assert set(tmp_path.iterdir()) - before == {tmp_path / "code"}
    for text in (shown, *(corbel("compile", source, "--emit", s) for s in ("plan", "asm"))):
        assert not set(text) & {"\0", "\x1b"}
