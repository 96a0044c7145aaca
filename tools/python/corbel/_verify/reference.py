"""ONNX Runtime, with its optimiser off, on any part of a model."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from corbel._errors import Error
from corbel._verify.search import Graph, names_read

FATAL_ONLY = 4
OWN_DOMAINS = "", "ai.onnx", "com.microsoft"
NARROW_FLOATS = {onnx.TensorProto.BFLOAT16: "bf16", onnx.TensorProto.FLOAT16: "fp16"}


class ReferenceFailure(Error):
    """ONNX Runtime cannot run what it was given."""


def read_functions(path: Path) -> Sequence[onnx.FunctionProto]:
    """Those of a model, or else the file is one. The compiler has already accepted it."""
    content = path.read_bytes()
    # A model starts with its ir_version, and a function with its name.
    if content.startswith(b"\x08"):
        return list(onnx.ModelProto.FromString(content).functions)
    return [onnx.FunctionProto.FromString(content)]


def can_be_fed(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.type.__module__ == "numpy"


class Reference:
    def __init__(self, path: Path, function_files: Iterable[Path]) -> None:
        self.model = onnx.load(path, format="protobuf", load_external_data=False)
        self.graph, self.folder = Graph(self.model.graph), path.absolute().parent
        # An operator that it has stays its own, so that a definition of one can be checked.
        for file in function_files:
            self.model.functions.extend(
                x for x in read_functions(file) if x.domain not in OWN_DOMAINS
            )

    def precision(self) -> str:
        """The narrowest floats that the model stores or casts to, as --precision spells them."""
        graph = self.model.graph
        types = {tensor.data_type for tensor in graph.initializer}
        types |= {x.i for node in graph.node if node.op_type == "Cast" for x in node.attribute}
        return next((name for number, name in NARROW_FLOATS.items() if number in types), "fp32")

    def run(self, names: Sequence[str], feeds: Mapping[str, Any]) -> list[Any]:
        """Computes any tensors of the main graph."""
        nodes = self.graph.nodes_for(names)
        read = {*names, *(name for node in nodes for name in names_read(node))}
        inputs = [each for each in self.model.graph.input if each.name in read]
        return self._run(nodes, inputs, names, feeds)

    def run_apart(self, names: Sequence[str], values: Mapping[str, Any]) -> dict[str, Any]:
        """Computes each tensor by its node alone, from `values`, if ONNX Runtime can take those."""
        nodes: list[onnx.NodeProto] = []
        inputs, renamed = {}, {}
        for name in names:
            node = onnx.NodeProto()
            node.CopyFrom(self.graph.producers[name])
            read = [each for each in names_read(node) if each in values]
            if not all(can_be_fed(values[each]) for each in (name, *read)):
                continue
            node.name = ""
            node.output[:] = [each and f"{each} for {len(nodes)}" for each in node.output]
            renamed[name] = f"{name} for {len(nodes)}"
            nodes.append(node)
            for each in read:
                element = onnx.helper.np_dtype_to_tensor_dtype(values[each].dtype)
                inputs[each] = onnx.helper.make_tensor_value_info(each, element, values[each].shape)
        results = self._run(nodes, list(inputs.values()), list(renamed.values()), values)
        return dict(zip(renamed, results, strict=True))

    def _run(
        self,
        nodes: Sequence[onnx.NodeProto],
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Sequence[str],
        feeds: Mapping[str, Any],
    ) -> list[Any]:
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        for field in "node", "input", "output", "value_info":
            model.graph.ClearField(field)
        model.graph.node.extend(nodes)
        model.graph.input.extend(inputs)
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = FATAL_ONLY
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(self.folder)
        )
        # Without VNNI, its faster products of bytes saturate.
        options.add_session_config_entry("session.x64quantprecision", "1")
        given = {x.name: feeds[x.name] for x in inputs if feeds.get(x.name) is not None}
        try:
            session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
            return list(session.run(None, given))
        except Exception as error:  # Its types have no base of their own.
            raise ReferenceFailure(f"ONNX Runtime cannot run the model: {error}") from None
