"""Writes the tests that come with the `onnx` package as cases in the test-data layout."""

import json
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper
from onnx.backend.test.case import model, node
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.runner import Runner

from devtools.cases import MODEL, load_value
from devtools.project import BUILD

# Two units in the last place, which ONNX's own runner allows whatever a test states.
BFLOAT16_RTOL = 2**-6


def to_proto(value: Any, declared: onnx.ValueInfoProto) -> Any:
    if isinstance(value, onnx.TensorProto):
        return value
    if declared.type.HasField("sequence_type"):
        return numpy_helper.from_list(value, declared.name)
    if declared.type.HasField("optional_type"):
        return numpy_helper.from_optional(value, declared.name)
    if declared.type.HasField("map_type"):
        return numpy_helper.from_dict(value, declared.name)
    return numpy_helper.from_array(value, declared.name)


def fed_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    initialised = {tensor.name for tensor in graph.initializer}
    return [x for x in graph.input if x.name not in initialised]


def write_case(test: TestCase, folder: Path) -> None:
    assert test.model
    assert test.data_sets
    graph = test.model.graph
    folder.mkdir(parents=True)
    onnx.save(test.model, folder / MODEL)
    narrow = all(y.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16 for y in graph.output)
    rtol = max(test.rtol, BFLOAT16_RTOL) if narrow else test.rtol
    (folder / "data.json").write_text(json.dumps({"rtol": rtol, "atol": test.atol}))

    def write(path: Path, values: Sequence[Any], declared: Sequence[onnx.ValueInfoProto]) -> None:
        for i, value in enumerate(values):
            Path(f"{path}_{i}.pb").write_bytes(to_proto(value, declared[i]).SerializeToString())

    for number, (inputs, outputs) in enumerate(test.data_sets):
        data = folder / f"test_data_set_{number}"
        data.mkdir()
        write(data / "input", inputs, fed_inputs(graph))
        write(data / "output", outputs, graph.output)


def with_light_model(test: TestCase) -> TestCase:
    """A test of a real architecture names a model with constant weights, and has no inputs."""
    assert test.url
    path = Path(onnx.__file__).parents[1] / test.url
    light = onnx.load(path)
    inputs = [Runner.generate_dummy_data(x) for x in fed_inputs(light.graph)]
    outputs: list[Any] = [
        load_value(path.with_name(f"{path.stem}_output_{i}.pb"), y.type)
        for i, y in enumerate(light.graph.output)
    ]
    return replace(test, model=light, data_sets=[(inputs, outputs)])


def collect_tests() -> Iterator[tuple[str, TestCase]]:
    with warnings.catch_warnings(action="ignore"):  # Some tests overflow on purpose.
        yield from (("node", test) for test in node.collect_testcases())
        for test in model.collect_testcases():
            yield "model", with_light_model(test) if test.kind == "real" else test


def onnx_cases() -> Path:
    """The folder that holds node/TEST and model/TEST, written once for each release of `onnx`."""
    folder = BUILD / f"onnx-{onnx.__version__}"
    if not folder.exists():
        print(f"Writing the tests of onnx {onnx.__version__} into {folder}")
        BUILD.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
            partial = Path(scratch) / "cases"
            for kind, test in collect_tests():
                write_case(test, partial / kind / test.name)
            try:
                partial.rename(folder)
            except OSError:
                if not folder.exists():  # Else another run has written the same.
                    raise
    return folder
