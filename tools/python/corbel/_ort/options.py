"""ONNX Runtime's settings. Those about its own allocators, logs and graph passes have no effect."""

import enum
from typing import NoReturn

from corbel._errors import ArgumentError, quote


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def look_up(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise ArgumentError(f"there is no configuration entry {quote(key)}")
    return entries[key]


class SessionOptions:
    def __init__(self) -> None:
        self.intra_op_num_threads = 0
        self.enable_profiling = False
        self.profile_file_prefix = "onnxruntime_profile_"
        self.optimized_model_filepath = ""
        self._dims: dict[str, int] = {}
        self._entries: dict[str, str] = {}

        self.inter_op_num_threads = 0
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.execution_mode = ExecutionMode.ORT_SEQUENTIAL
        self.execution_order = ExecutionOrder.DEFAULT
        self.enable_cpu_mem_arena = self.enable_mem_pattern = self.enable_mem_reuse = True
        self.use_deterministic_compute = False
        self.use_per_session_threads = True
        self.logid = ""
        self.log_severity_level = -1
        self.log_verbosity_level = 0

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """The dimension stays dynamic, which gives the same results."""

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return look_up(self._entries, key)

    def register_custom_ops_library(self, path: str) -> NoReturn:
        raise ArgumentError(
            f"cannot use ONNX Runtime's operators of {path}; define them as ONNX functions, and "
            "pass `functions=FILE` to the session"
        )


class RunOptions:
    def __init__(self) -> None:
        self.terminate = False
        self._entries: dict[str, str] = {}

        self.only_execute_path_to_fetches = False
        self.logid = ""
        self.log_severity_level = -1
        self.log_verbosity_level = 0

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return look_up(self._entries, key)


def set_default_logger_severity(level: int) -> None:
    """Corbel keeps no log."""


def set_default_logger_verbosity(level: int) -> None:
    """Corbel keeps no log."""


def disable_telemetry_events() -> None:
    """Corbel has no telemetry."""


def enable_telemetry_events() -> None:
    """Corbel has no telemetry."""


def preload_dlls(*arguments: object, **options: object) -> None:
    """Corbel needs no library but a GPU's driver."""
