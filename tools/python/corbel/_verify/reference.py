"""ONNX Runtime, with its optimiser off, on any part of a model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from corbel._errors import Error

FATAL_ONLY = 4


class ReferenceFailure(Error):
    """ONNX Runtime cannot run what it was given."""


class Reference:
    def __init__(self, path: Path) -> None:
        self.model = onnx.load(path, format="protobuf", load_external_data=False)
        self.folder = path.absolute().parent

    def run(self, names: Sequence[str], feeds: Mapping[str, Any]) -> list[Any]:
        """Computes any tensors of the main graph."""
        return self._run(self._copy(names), feeds)

    def run_node(self, node: onnx.NodeProto, name: str, feeds: Mapping[str, Any]) -> Any:
        """Computes one result of a node, from these values and the initializers."""
        model = self._copy([name])
        for field in "node", "input":
            model.graph.ClearField(field)
        model.graph.node.append(node)
        for key, value in feeds.items():
            if not isinstance(value, np.ndarray):
                raise ReferenceFailure(f"{key} is not a tensor")
            element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
            model.graph.input.append(onnx.helper.make_tensor_value_info(key, element, value.shape))
        return self._run(model, feeds)[0]

    def _copy(self, outputs: Sequence[str]) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        for field in "output", "value_info":
            model.graph.ClearField(field)
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(outputs))
        return model

    def _run(self, model: onnx.ModelProto, feeds: Mapping[str, Any]) -> list[Any]:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = FATAL_ONLY
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(self.folder)
        )
        # Without VNNI, its faster products of bytes saturate.
        options.add_session_config_entry("session.x64quantprecision", "1")
        try:
            session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
            return list(session.run(None, {k: v for k, v in feeds.items() if v is not None}))
        except Exception as error:  # Its types have no base of their own.
            raise ReferenceFailure(f"ONNX Runtime cannot run the model: {error}") from None
