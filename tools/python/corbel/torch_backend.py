"""`torch.compile(model, backend="corbel")`, for inference.

Each graph that TorchDynamo captures goes through PyTorch's ONNX exporter at its first call, with
its parameters and buffers as constants. `options` may be those of `corbel.compile`.
"""

import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from corbel._compile import compile as compile_model
from corbel._errors import CompileError, TensorError
from corbel._model import Model
from corbel._types import Array


def is_weight(value: object) -> bool:
    """TorchDynamo passes a module's parameters and buffers as arguments, and marks the latter."""
    return isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")


def to_torch(array: Array) -> Any:
    if array.dtype.type.__module__ == "numpy":
        return torch.from_numpy(array)
    bits = array.view(np.dtype(f"int{8 * array.itemsize}"))
    return torch.from_numpy(bits).view(getattr(torch, array.dtype.name))


class Arguments:
    """What a graph's arguments are: inputs, sizes of those, or else constants."""

    def __init__(self, graph: Any, examples: Sequence[Any]) -> None:
        traced = [node.meta["example_value"] for node in graph.graph.find_nodes(op="placeholder")]
        self.inputs = [
            position
            for position, value in enumerate(examples)
            if isinstance(value, torch.Tensor) and not is_weight(value)
        ]
        self.dynamic_axes = [
            [axis for axis, size in enumerate(traced[at].shape) if isinstance(size, torch.SymInt)]
            for at in self.inputs
        ]
        places = {
            str(traced[at].shape[axis]): (index, axis)
            for index, at in enumerate(self.inputs)
            for axis in self.dynamic_axes[index]
        }
        # By position, the input and the axis.
        self.sizes = {
            position: places[str(value)]
            for position, value in enumerate(traced)
            if isinstance(value, torch.SymInt) and str(value) in places
        }
        self.constants = sorted(set(range(len(examples))) - {*self.inputs, *self.sizes})


class Frozen(torch.nn.Module):  # type: ignore[misc]
    """The graph as a function of its inputs alone, which returns only tensors."""

    def __init__(self, graph: Any, layout: Arguments, values: Sequence[Any]) -> None:
        super().__init__()
        self.graph, self.layout, self.count = graph, layout, len(values)
        for at in layout.constants:
            if isinstance(values[at], torch.Tensor):
                self.register_buffer(f"argument_{at}", values[at].detach())
            else:
                setattr(self, f"argument_{at}", values[at])

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        values = {at: getattr(self, f"argument_{at}") for at in self.layout.constants}
        values |= dict(zip(self.layout.inputs, inputs, strict=True))
        values |= {at: inputs[i].shape[axis] for at, (i, axis) in self.layout.sizes.items()}
        results = self.graph(*(values[at] for at in range(self.count)))
        return tuple(x if isinstance(x, torch.Tensor) else torch.tensor(x) for x in results)


class CompiledGraph:
    def __init__(self, graph: Any, examples: Sequence[Any], options: dict[str, Any]) -> None:
        self.graph, self.layout, self.options = graph, Arguments(graph, examples), options
        (output,) = graph.graph.find_nodes(op="output")
        self.results = [node.meta["example_value"] for node in output.args[0]]
        # By the constants' identities: the tensors themselves, so that no other takes their place,
        # their versions, and models. There are several if the exporter fixes a dynamic size.
        self.compiled: dict[tuple[Any, ...], tuple[list[Any], list[Any], list[Model]]] = {}

    def __call__(self, *values: Any) -> list[Any]:
        inputs = tuple(values[at] for at in self.layout.inputs)
        models = self.models_for([values[at] for at in self.layout.constants])
        for model in models:
            try:
                return self.run(model, inputs)
            except TensorError:
                continue
        models.append(self.compile(values, inputs))
        return self.run(models[-1], inputs)

    def models_for(self, constants: list[Any]) -> list[Model]:
        """None of those that were compiled before a weight changed."""
        tensors = [x for x in constants if isinstance(x, torch.Tensor)]
        key = tuple(id(x) if isinstance(x, torch.Tensor) else x for x in constants)
        versions = [(x.data_ptr(), x.is_inference() or x._version) for x in tensors]
        if key not in self.compiled or self.compiled[key][1] != versions:
            self.compiled[key] = tensors, versions, []
        return self.compiled[key][2]

    def run(self, model: Model, inputs: tuple[Any, ...]) -> list[Any]:
        arrays = model._run(None, inputs, None)
        return [
            to_torch(array).to(traced.device) if isinstance(traced, torch.Tensor) else array.item()
            for array, traced in zip(arrays, self.results, strict=True)
        ]

    def compile(self, values: Sequence[Any], inputs: tuple[Any, ...]) -> Model:
        shapes = [dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in self.layout.dynamic_axes]
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            program = torch.export.export(
                Frozen(self.graph, self.layout, values).eval(),
                tuple(x.detach().clone() for x in inputs),
                dynamic_shapes=(tuple(shapes),) if inputs else None,
                strict=False,
            )
            exported = torch.onnx.export(program, dynamo=True, verbose=False)
        signature = exported.exported_program.graph_signature
        if signature.user_inputs_to_mutate or signature.buffers_to_mutate:
            raise CompileError(
                "the graph changes an input or a buffer in place, which Corbel cannot do; "
                "is the model in training mode?"
            )
        device = next((x.device for x in inputs if x.device.type == "cuda"), None)
        name = device and f"{'hip' if torch.version.hip else 'cuda'}:{device.index or 0}"
        with tempfile.TemporaryDirectory(prefix="corbel-") as folder:
            exported.save(path := Path(folder) / "graph.onnx")
            return compile_model(path, **{"device": name, **self.options})


def compile_graph(
    graph: Any, examples: Sequence[Any], options: dict[str, Any] | None = None, mode: object = None
) -> Callable[..., list[Any]]:
    return CompiledGraph(graph, examples, options or {})
