"""OpenVINO and IREE on the CPU, behind the same three calls as a Corbel session.

Both are installed at their first use, and both get the model with the shapes of the timed inputs.
"""

import functools
import hashlib
import importlib
import importlib.metadata
import site
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import onnxruntime

from benchmark.accuracy import Session
from benchmark.models import kept
from benchmark.peer import PeerSession
from devtools.compare import Tensor
from devtools.project import BUILD, ROOT

ENVIRONMENT = BUILD / "peer-environment"

# As IREE's guides to CPU deployment and to optimisation options have them.
IREE_FLAGS = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
    # With its default of 32 KiB, it refuses the transformers.
    "--iree-llvmcpu-stack-allocation-limit=262144",
)
IREE_PATIENCE_SECONDS = 900


@functools.cache
def install() -> None:
    """Makes the peers importable. The packages that .venv has too still come from there."""
    requirements = Path(__file__).with_name("peer-requirements.txt")
    subprocess.check_call([ROOT / "tools/devtools/environment.sh", ENVIRONMENT, requirements])
    site.addsitedir(sysconfig.get_path("purelib", "venv", {"base": str(ENVIRONMENT)}))
    # OpenVINO's converter is not needed, and reports each import to a server. This keeps it out.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]


def imported(module: str) -> Any:
    install()
    return importlib.import_module(module)


class OpenVINOSession:
    """Latency mode, held to f32: by itself it computes in bf16 on CPUs that have that."""

    def __init__(self, model: Path, threads: int) -> None:
        self.openvino = imported("openvino")
        self.core = self.openvino.Core()
        self.model = self.core.read_model(model)
        self.settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            # Without this it takes one thread of each core, which may be fewer than were asked for.
            "ENABLE_HYPER_THREADING": True,
        }

    def set_inputs(self, inputs: Mapping[str, Tensor]) -> None:
        self.model.reshape({name: list(value.shape) for name, value in inputs.items()})
        compiled = self.core.compile_model(self.model, "CPU", self.settings)
        self.request = compiled.create_infer_request()
        for name, value in inputs.items():
            self.request.set_tensor(name, self.openvino.Tensor(value))

    def run(self) -> None:
        self.request.infer(share_outputs=True)

    def outputs(self) -> list[Tensor]:
        return [tensor.data.copy() for tensor in self.request.output_tensors]


def write_static(model: Path, inputs: Mapping[str, Tensor], path: Path) -> None:
    """The model at these shapes, with its shape arithmetic folded by ONNX Runtime."""
    fixed = onnx.load(model)
    fixed.graph.ClearField("value_info")
    for declared in fixed.graph.input:
        if declared.name in inputs:
            dims = declared.type.tensor_type.shape.dim
            for dim, size in zip(dims, inputs[declared.name].shape, strict=True):
                dim.dim_value = size
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(fixed.SerializeToString(), options)


def run_iree_tool(name: str, *arguments: str | Path) -> None:
    command = ["timeout", str(IREE_PATIENCE_SECONDS), ENVIRONMENT / "bin" / name, *arguments]
    result = subprocess.run(list(map(str, command)), capture_output=True, errors="replace")
    if result.returncode == 124:
        raise RuntimeError(f"{name} took over {IREE_PATIENCE_SECONDS} s")
    if result.returncode != 0:
        lines = result.stderr.strip().splitlines() or [f"status {result.returncode}"]
        cause = next((line for line in lines if "error: " in line), lines[-1])
        raise RuntimeError(f"{name} failed: {cause.rpartition('error: ')[2]}")


def iree_module(model: Path, inputs: Mapping[str, Tensor]) -> Path:
    """The compiled model, kept in build/models for this file, shapes, flags, version and CPU."""

    def build(path: Path) -> None:
        print(f"Compiling {model.name} with IREE", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            static, text = Path(scratch) / "static.onnx", Path(scratch) / "model.mlir"
            write_static(model, inputs, static)
            # Its importer wants opset 17 or later, and upgrades what is older.
            opsets = onnx.load(static).opset_import
            opset = max([17, *(each.version for each in opsets if not each.domain)])
            run_iree_tool("iree-import-onnx", static, f"--opset-version={opset}", "-o", text)
            run_iree_tool("iree-compile", text, *IREE_FLAGS, "-o", path)

    with model.open("rb") as file:
        key = hashlib.file_digest(file, "sha256")
    shapes = {name: value.shape for name, value in inputs.items()}
    processor = subprocess.check_output([ENVIRONMENT / "bin" / "iree-cpuinfo"])
    key.update(repr((shapes, IREE_FLAGS, IREE.title(), processor)).encode())
    return kept(f"{model.stem}-{key.hexdigest()[:16]}.vmfb", build)


class IREESession:
    """Inputs stay on its device, and one thread means the driver that runs kernels inline."""

    def __init__(self, model: Path, threads: int) -> None:
        self.iree, self.model = imported("iree.runtime"), model
        flags = f"--task_topology_group_count={threads}", "--task_worker_stack_size=1048576"
        imported("iree.runtime.flags").parse_flags(*flags)
        # A driver reads that flag when it is made, so the process's cached one will not do.
        create_driver = imported("iree.runtime._binding").create_hal_driver
        self.driver = create_driver("local-sync" if threads == 1 else "local-task")
        self.device = self.driver.create_default_device(allocators=["caching"])

    def __del__(self) -> None:
        """Nothing of IREE's keeps alive what it was made from, so the newest must go first."""
        while vars(self):
            vars(self).popitem()

    def set_inputs(self, inputs: Mapping[str, Tensor]) -> None:
        config, path = self.iree.Config(device=self.device), iree_module(self.model, inputs)
        module = self.iree.VmModule.mmap(config.vm_instance, str(path))
        (entry,) = (x for x in module.function_names if not x.endswith(("$async", "__init")))
        self.function = self.iree.load_vm_module(module, config)[entry]
        names = [each.name for each in onnx.load(self.model).graph.input if each.name in inputs]
        self.arguments = [self.iree.asdevicearray(self.device, inputs[name]) for name in names]

    def run(self) -> None:
        self.results = self.function(*self.arguments)

    def outputs(self) -> list[Tensor]:
        results = self.results if isinstance(self.results, tuple) else (self.results,)
        return [result.to_host().copy() for result in results]


@dataclass(frozen=True)
class Peer:
    name: str
    package: str
    # Makes a session from a model and a thread count.
    open: Callable[[Path, int], Session]

    def title(self) -> str:
        if self is not ONNX_RUNTIME:
            install()
        return f"{self.name} {importlib.metadata.version(self.package)}"


ONNX_RUNTIME = Peer("ONNX Runtime", "onnxruntime", PeerSession)
OPENVINO = Peer("OpenVINO", "openvino", OpenVINOSession)
IREE = Peer("IREE", "iree-base-compiler", IREESession)
PEERS = {"onnxruntime": ONNX_RUNTIME, "openvino": OPENVINO, "iree": IREE}
