"""Measures one model on the NPU simulator, in fp32 and in fp16."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmark.accuracy import check_model
from benchmark.inputs import Inputs
from benchmark.measure import Result, measure_compile
from benchmark.models import MODELS
from benchmark.peer import PeerSession
from benchmark.table import table
from devtools.libcorbel import CorbelSession
from devtools.project import CORES, corbel


@dataclass
class Simulation:
    precision: str
    simulated_ms: float
    share_of_roofline: float
    dram_bytes: int
    launches: int
    host_steps: int
    # The largest difference from the peer's outputs, over the largest of those.
    error: float


def largest_error(file: Path, artifact: Path, inputs: Inputs) -> float:
    sessions = CorbelSession(artifact, CORES), PeerSession(file, CORES)
    for session in sessions:
        session.set_inputs(inputs)
        session.run()
    pairs = zip(*(session.outputs() for session in sessions), strict=True)
    return max(float(np.abs(ours - peer).max() / np.abs(peer).max()) for ours, peer in pairs)


def simulate(file: Path, artifact: Path, precision: str, inputs: Inputs) -> Simulation:
    given = []
    for number, (name, array) in enumerate(inputs.items()):
        path = artifact.with_suffix(f".{number}.npy")
        np.save(path, array)
        given += ["--input", f"{name}={path}"]
    report = json.loads(corbel("bench", artifact, *given, "--json"))
    (variant,) = json.loads(corbel("inspect", artifact, "--json"))["variants"]
    counts = report["simulation"]
    return Simulation(
        precision,
        report["median_ms"],
        counts["roofline"]["share"],
        counts["dram_read_bytes"] + counts["dram_written_bytes"],
        len(variant["launches"]),
        len(variant["host_steps"]),
        largest_error(file, artifact, inputs),
    )


def measure_on_npu(name: str, target: str, sweep: bool, compiles: int) -> Result[Simulation]:
    model = MODELS[name]
    file, inputs = model.file(), model.inputs()
    with tempfile.TemporaryDirectory() as scratch:
        exact, narrow = Path(scratch) / "fp32.corbel", Path(scratch) / "fp16.corbel"
        compiled = measure_compile(file, exact, target, compiles)
        accuracy = check_model(model, CorbelSession(exact, CORES), target, sweep)
        corbel("compile", file, "-o", narrow, "--target", target, "--precision", "fp16")
        runs = [simulate(file, artifact, artifact.stem, inputs) for artifact in (exact, narrow)]
    return Result(name, file.stat().st_size, compiled, accuracy, runs)


def simulation_table(results: list[Result[Simulation]]) -> str:
    return table(
        ["model", "type", "simulated", "of roofline", "DRAM", "launches", "on host", "error"],
        *(
            [
                result.model,
                run.precision,
                f"{run.simulated_ms:.3f} ms",
                f"{run.share_of_roofline:.1%}",
                f"{run.dram_bytes / 1e6:.1f} MB",
                str(run.launches),
                str(run.host_steps),
                f"{run.error:.1e}",
            ]
            for result in results
            for run in result.speeds
        ),
    )
