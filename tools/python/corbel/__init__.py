"""Compiles ONNX models ahead of time, and runs them. `import corbel as ort` works too."""

from corbel import capi
from corbel._compile import compile, compile_to_file
from corbel._compiler import CompileOptions
from corbel._devices import Device, devices
from corbel._errors import (
    ArgumentError,
    ArtifactError,
    CompileError,
    DeviceError,
    Error,
    FaultError,
    FileError,
    MissingFileError,
    ResourceError,
    TensorError,
)
from corbel._generator import Generator, Sampling
from corbel._model import Model, load
from corbel._native import version
from corbel._ort.binding import IOBinding, OrtValue
from corbel._ort.description import ModelMetadata, NodeArg
from corbel._ort.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    enable_telemetry_events,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from corbel._ort.providers import get_all_providers, get_available_providers, get_device
from corbel._ort.session import InferenceSession
from corbel._trainer import Trainer
from corbel._types import Port

__version__ = version

__all__ = [
    "ArgumentError",
    "ArtifactError",
    "CompileError",
    "CompileOptions",
    "Device",
    "DeviceError",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "FaultError",
    "FileError",
    "Generator",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "MissingFileError",
    "Model",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "Port",
    "ResourceError",
    "RunOptions",
    "Sampling",
    "SessionOptions",
    "TensorError",
    "Trainer",
    "capi",
    "compile",
    "compile_to_file",
    "devices",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "load",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
