"""Profiles, traces, pictures and generated inputs."""

import json
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from devtools.project import corbel
from graphs import Input, op, to_model, weight

AWKWARD_NAME = '</text><script>alert("&")</script>\x01'


@pytest.fixture
def network(model):
    x = Input("batch", 64)
    hidden = op.Relu(x @ weight(64, 96))
    built = to_model([op.Softmax(hidden @ weight(96, 64) + x)])[0]
    built.graph.node[0].name = AWKWARD_NAME
    onnx.save(built, model)
    corbel("compile", model, "-o", model.with_suffix(".corbel"))
    return model.with_suffix(".corbel")


def test_a_profile_counts_work_and_compares_it_with_the_roofline(network, tmp_path):
    flags = (
        "--profile",
        "--json",
        "--dim=batch=5",
        "--peak-gflops=100",
        "--peak-gbps=1e6",
        "--timeline",
    )
    report = json.loads(corbel("bench", network, *flags, tmp_path / "trace.json"))
    assert report["min_ms"] <= report["p50_ms"] <= report["p99_ms"]
    first = report["profile"][0]
    assert first["nodes"] == [AWKWARD_NAME, "Relu_1"]
    assert first["flops"] == 2 * 5 * 64 * 96 + 5 * 96
    assert first["bytes"] == 4 * (5 * 64 + 64 * 96 + 5 * 96)
    assert first["limit"] == "compute"
    assert first["roofline_share"] == pytest.approx(first["gflops"] / 100)

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert [x["args"]["nodes"] for x in slices] == [x["nodes"] for x in report["profile"]]


def test_the_picture_keeps_names_as_text(network, tmp_path):
    corbel("inspect", network, "--svg", tmp_path / "plan.svg", "--dim", "batch=8")
    elements = list(ElementTree.parse(tmp_path / "plan.svg").iter())
    assert not any(element.tag.endswith("script") for element in elements)
    text = "\n".join(element.text or "" for element in elements)
    assert AWKWARD_NAME[:-1] in text
    assert f"{4 * 8 * 96} bytes at" in text


def generated(graph, folder, *flags):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> {graph}')
    onnx.save(model, folder / "model.onnx")
    corbel("compile", folder / "model.onnx", "-o", folder / "model.corbel")
    places = "--output-dir", folder, "--save-inputs", folder
    corbel("run", folder / "model.corbel", "--generate", *places, *flags)
    return [np.load(path) for path in sorted(folder.glob("input_*.npy"))]


def test_generated_inputs_suit_their_names_and_their_table(tmp_path):
    graph = """g (int64[batch, seq] input_ids, int64[batch, seq] attention_mask,
                  float[batch, 3, height, width] image) => (float[batch, seq] y)
               <float[12] table = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}> {
      y = Gather(table, input_ids) }"""
    ids, mask, image = generated(graph, tmp_path, "--dim", "width=50")
    assert ids.shape == mask.shape == (1, 128)
    assert 1 < ids.max() < 12
    assert mask.all()
    assert image.shape == (1, 3, 224, 50)
    assert image.min() < 0 < image.max()


def test_generated_inputs_avoid_nan(tmp_path):
    (x,) = generated("g (float[2, 50] x) => (float[2, 50] y) { y = Log(x) }", tmp_path)
    assert x.min() > 0
