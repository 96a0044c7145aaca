"""ONNX Runtime at its best settings, behind the same three calls as a Corbel session."""

from collections.abc import Mapping
from pathlib import Path

import onnxruntime

from devtools.compare import Tensor

PEER = f"ONNX Runtime {onnxruntime.__version__}"


class PeerSession:
    """Every graph optimisation, spinning threads, and inputs and outputs bound once."""

    def __init__(self, model: Path, threads: int, exact_bytes: bool = False) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "1")
        if exact_bytes:
            # Without VNNI its faster products of bytes saturate.
            options.add_session_config_entry("session.x64quantprecision", "1")
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.binding = self.session.io_binding()
        self.inputs: dict[str, Tensor] = {}

    def set_inputs(self, inputs: Mapping[str, Tensor]) -> None:
        self.inputs.update(inputs)
        for name, value in inputs.items():
            self.binding.bind_cpu_input(name, value)
        # The first run allocates the outputs, and later ones write to the same memory.
        for output in self.session.get_outputs():
            self.binding.bind_output(output.name)

    def run(self) -> None:
        self.session.run_with_iobinding(self.binding)

    def outputs(self) -> list[Tensor]:
        return list(self.binding.copy_outputs_to_cpu())
