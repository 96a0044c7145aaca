"""Compiles a test's graph in one configuration, runs it, and compares it with an oracle."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from devtools import qemu
from devtools.cases import run_artifact
from devtools.compare import Tolerance, mismatch
from devtools.emulator import Emulator
from devtools.oracle import unoptimised_session
from devtools.project import TIMEOUT_SECONDS, corbel, isolating
from graphs import to_model

# Tighter than for whole models: these graphs are a few operators deep.
TOLERANCE = Tolerance(rtol=1e-4, atol=5e-5)


@dataclass(frozen=True)
class Configuration:
    name: str
    compile_flags: str
    # Says why this machine cannot run the configuration, if it cannot.
    obstacle: Callable[[], str | None] = lambda: None
    # More threads than most grids divide by.
    run_flags: str = "--threads 3"
    # Without --full, it gets one test in this many.
    sampling_period: int = 6
    emulated_chips: tuple[str, ...] = ()
    # An AArch64 target whose code runs under qemu.
    foreign_target: str = ""
    # The side of each buffer that touches a page which faults.
    guard: str = ""


def cpu_has(features):
    def obstacle():
        missing = set(features.split()) - set(Path("/proc/cpuinfo").read_text().split())
        return f"this CPU lacks {', '.join(sorted(missing))}" if missing else None

    return obstacle


def emulated(chip, flags="", name=None):
    """A configuration for an NVIDIA or AMD chip, which always runs on the emulator."""
    return Configuration(
        name or chip,
        f"--target {chip} {flags}",
        run_flags=f"--device {'cuda' if chip.startswith('sm_') else 'hip'}",
        # There are many chips, and each gets a different sample.
        sampling_period=100,
        emulated_chips=(chip,),
    )


def arm(name, target):
    """A configuration for AArch64, which always runs under qemu."""
    return Configuration(name, f"--target {target}", sampling_period=60, foreign_target=target)


CONFIGURATIONS = [
    Configuration("cpu", "--target cpu", sampling_period=1),
    Configuration("plain", "--target cpu -O0"),
    Configuration("guard_after", "--target cpu", guard="after"),
    Configuration("guard_before", "--target cpu", guard="before", sampling_period=24),
    Configuration("sse2", "--target x86-64"),
    Configuration("sse4", "--target x86-64-v2", cpu_has("sse4_2 popcnt")),
    Configuration("avx512", "--target x86-64-v4", cpu_has("avx512bw avx512dq avx512vl")),
    # The tilings for AVX-512, on machines that lack its instructions.
    Configuration("wide", "--target x86-64-v4+bf16 --instructions x86-64-v3", cpu_has("avx2 fma")),
    arm("arm", "aarch64"),
    arm("arm_dot", "aarch64+dotprod+bf16"),
    Configuration("opencl", "--target opencl", run_flags="--device opencl"),
    Configuration(
        "opencl_cpu", "--target opencl:cpu", run_flags="--device opencl", sampling_period=12
    ),
    Configuration(
        "opencl_plain", "--target opencl -O0", run_flags="--device opencl", sampling_period=24
    ),
    Configuration("npu", "--target npu", run_flags="--device npu-sim"),
    Configuration(
        "npu_xdna", "--target npu:xdna", run_flags="--device npu-sim", sampling_period=12
    ),
    *map(emulated, ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"]),
    emulated("sm_86", "-O0", name="sm_plain"),
    *map(emulated, ["gfx900", "gfx908", "gfx90a", "gfx942", "gfx950"]),
    *map(emulated, ["gfx1032", "gfx1100", "gfx1201"]),
]


def run_unoptimised(model, feeds):
    return unoptimised_session(model).run(None, feeds)


def run_numpy(function, feeds):
    """Calls the function with floats widened to float64, and narrows its results to float32."""

    def cast_floats(array, dtype):
        return array.astype(dtype) if array.dtype.kind == "f" else array

    with np.errstate(all="ignore"):
        results = function(*(cast_floats(x, np.float64) for x in feeds.values()))
        return [cast_floats(np.asarray(y), np.float32) for y in as_list(results)]


def feeds_for(model, values):
    """Arrays of the types that the model declares, by name."""
    return {
        x.name: np.asarray(
            value, onnx.helper.tensor_dtype_to_np_dtype(x.type.tensor_type.elem_type)
        )
        for x, value in zip(model.graph.input, values, strict=True)
    }


def save(stem, array):
    """Writes an input as .npy, or as .pb if NumPy has no such type, and returns the file."""
    if array.dtype.type.__module__ == "numpy":
        np.save(stem.with_suffix(".npy"), array.astype(str) if array.dtype == object else array)
        return stem.with_suffix(".npy")
    onnx.save_tensor(onnx.numpy_helper.from_array(array), stem.with_suffix(".pb"))
    return stem.with_suffix(".pb")


def as_list(values):
    return values if isinstance(values, list) else [values]


class Harness:
    """Leaves model.onnx, model.corbel and the inputs in `folder`, to look at after a failure."""

    def __init__(self, configuration, folder, **emulator_settings):
        self.configuration, self.folder = configuration, folder
        self.emulator = Emulator(configuration.emulated_chips, folder, **emulator_settings)
        self.artifact = folder / "model.corbel"

    def compile(self, model):
        onnx.save(model, self.folder / "model.onnx")
        flags = self.configuration.compile_flags.split() + self.emulator.compile_flags()
        corbel("compile", self.folder / "model.onnx", "-o", self.artifact, *flags)

    def run(self, feeds):
        files = [save(self.folder / name, array) for name, array in feeds.items()]
        flags = self.configuration.run_flags.split()
        return run_artifact(
            self.artifact, files, *flags, timeout=TIMEOUT_SECONDS, launcher=self.launcher()
        )

    def launches(self):
        (variant,) = json.loads(corbel("inspect", self.artifact, "--json"))["variants"]
        return variant["launches"]

    def launcher(self):
        if self.configuration.foreign_target:
            return qemu.launcher(self.configuration.foreign_target)
        launcher = self.emulator.launcher()
        # The emulator checks accesses against allocations by itself.
        if launcher or self.configuration.guard:
            return [*launcher, *isolating(self.configuration.guard)]
        return []

    def check(self, outputs, oracle=None, *, opset=20, tolerance=TOLERANCE, **sizes):
        """Compiles once, and runs at each size: `n=[1, 5], k=[3, 0]` makes two runs.

        The oracle is a NumPy function of the inputs, or else ONNX Runtime with its optimiser off.
        """
        __tracebackhide__ = True
        model, inputs = to_model(as_list(outputs), opset)
        self.compile(model)
        for values in zip(*sizes.values(), strict=True) if sizes else [()]:
            binding = dict(zip(sizes, values, strict=True))
            feeds = {name: x.sample(binding) for name, x in inputs.items()}
            expected = run_numpy(oracle, feeds) if oracle else run_unoptimised(model, feeds)
            for i, pair in enumerate(zip(self.run(feeds), expected, strict=True)):
                difference = mismatch(*pair, tolerance)
                assert not difference, f"output {i} at {binding} in {self.folder}: {difference}"

    def check_text(self, graph, *runs, oracle=None, opset=20):
        """The same for a graph in ONNX's text form, and the inputs of each run in their order."""
        __tracebackhide__ = True
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]> {graph}')
        self.compile(model)
        for number, values in enumerate(runs):
            feeds = feeds_for(model, values)
            expected = run_numpy(oracle, feeds) if oracle else run_unoptimised(model, feeds)
            for i, pair in enumerate(zip(self.run(feeds), expected, strict=True)):
                difference = mismatch(*pair, TOLERANCE)
                assert not difference, f"output {i} of run {number} in {self.folder}: {difference}"
        return model
