"""Checks a model that is chaotic at one tensor: up to that tensor, and on from the peer's value."""

from dataclasses import dataclass
from pathlib import Path

import onnx
from onnx import helper

from benchmark.inputs import Inputs
from benchmark.peer import PeerSession

GIVEN = "corbel.given"


@dataclass(frozen=True)
class Seam:
    # The float tensor in which rounding errors become whole units.
    tensor: str
    # Tensors before it that are compared.
    probes: tuple[str, ...]

    def write_tapped(self, model: Path, path: Path) -> None:
        """The model with the tensor as its only output."""
        tapped = onnx.load(model)
        tapped.graph.ClearField("output")
        tapped.graph.output.append(float_tensor(self.tensor))
        onnx.save(tapped, path)

    def write_opened(self, model: Path, path: Path) -> None:
        """The model with the probes as outputs, and an input that stands in for the tensor."""
        opened = onnx.load(model)
        graph, stand_in, shape = opened.graph, f"{GIVEN}.shaped", f"{GIVEN}.shape"
        for node in graph.node:
            node.input[:] = [stand_in if name == self.tensor else name for name in node.input]
        graph.node.append(helper.make_node("Shape", [self.tensor], [shape]))
        graph.node.append(helper.make_node("Reshape", [GIVEN, shape], [stand_in]))
        graph.input.append(float_tensor(GIVEN, ["corbel.elements"]))
        graph.output.extend(map(float_tensor, self.probes))
        onnx.save(opened, path)


def float_tensor(name: str, shape: list[str] | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def with_given(tapped: PeerSession, inputs: Inputs) -> Inputs:
    """The inputs of the opened model."""
    tapped.set_inputs(inputs)
    tapped.run()
    return inputs | {GIVEN: tapped.outputs()[0].ravel()}
