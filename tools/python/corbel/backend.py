"""An implementation of `onnx.backend`. Other keywords of its functions may be `CompileOptions`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from corbel._devices import devices
from corbel._errors import CompileError, DeviceError, TensorError, quote
from corbel._ort.providers import CPU, Providers
from corbel._ort.session import InferenceSession
from corbel._source import ModelLike

GPU_PROVIDERS = {"cuda": "CUDAExecutionProvider", "hip": "ROCMExecutionProvider"}


def providers_for(device: str) -> Providers | None:
    """ONNX has "CPU" and "CUDA:N". None if this machine lacks it."""
    kind, _, index = device.upper().partition(":")
    if kind == "CPU":
        return [CPU]
    for driver, provider in GPU_PROVIDERS.items() if kind in ("CUDA", "GPU") else ():
        if f"{driver}:{index or 0}" in (found.name for found in devices(driver)):
            return [(provider, {"device_id": index or 0})]
    return None


class CorbelRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session
        self.input_names = [value.name for value in session.get_inputs()]
        self.results = base.namedtupledict("Outputs", [x.name for x in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes inputs by name, in order, or a single one. The outputs go by index or name."""
        if not isinstance(inputs, Mapping):
            ordered = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(ordered) > len(self.input_names):
                raise TensorError(
                    f"got {len(ordered)} inputs, but the model has {len(self.input_names)}"
                )
            inputs = dict(zip(self.input_names, ordered, strict=False))
        return self.results(*self.session.run(None, inputs))


class CorbelBackend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return providers_for(device) is not None

    @classmethod
    def is_compatible(cls, model: ModelLike, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except (CompileError, DeviceError):
            return False
        return True

    @classmethod
    def prepare(cls, model: ModelLike, device: str = "CPU", **kwargs: Any) -> CorbelRep:
        if (providers := providers_for(device)) is None:
            raise DeviceError(f"there is no device {quote(device)}; `corbel devices` lists them")
        return CorbelRep(InferenceSession(model, providers=providers, **kwargs))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        feeds = {name: np.asarray(value) for name, value in inputs.items()}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        opsets = {node.domain: 1, "": kwargs.pop("opset_version", onnx.defs.onnx_opset_version())}
        model = helper.make_model(
            helper.make_graph([node], node.op_type, declared, results),
            opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        )
        return cls.run_model(model, feeds, device, **kwargs)


is_compatible = CorbelBackend.is_compatible
prepare = CorbelBackend.prepare
run = run_model = CorbelBackend.run_model
run_node = CorbelBackend.run_node
supports_device = CorbelBackend.supports_device
