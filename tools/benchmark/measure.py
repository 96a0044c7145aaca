"""Measures one model: its compile, its outputs against the peer's, and its speed."""

import filecmp
import statistics
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import numpy as np

from benchmark.flops import count_flops, measure_peak
from benchmark.inputs import Inputs
from benchmark.models import MODELS, Model
from benchmark.peer import PeerSession
from benchmark.seams import with_given
from benchmark.timing import alternate
from devtools.compare import Tensor, Tolerance, mismatch
from devtools.libcorbel import CorbelSession
from devtools.project import CORES, corbel

# An odd number, so that the median sets aside a first compile that finds the files cold.
COMPILES = 3

USUAL = Tolerance()
ANY_FINITE = Tolerance(0, float(np.finfo(np.float32).max))

SpeedT = TypeVar("SpeedT")


class Session(Protocol):
    def set_inputs(self, inputs: Mapping[str, Tensor]) -> None: ...
    def run(self) -> None: ...
    def outputs(self) -> list[Tensor]: ...


@dataclass
class Compile:
    seconds: float
    peak_bytes: int
    reproducible: bool


@dataclass
class Accuracy:
    shapes_checked: int
    # The largest error, as a share of what the tolerance allows for its element.
    tolerance_used: float
    mismatches: list[str]


@dataclass
class Speed:
    threads: int
    corbel_ms: float
    peer_ms: float
    speedup: float
    peak_gflops: float
    corbel_share_of_peak: float
    peer_share_of_peak: float


@dataclass
class Result(Generic[SpeedT]):
    model: str
    model_bytes: int
    flops: int
    compile: Compile
    accuracy: Accuracy
    speeds: list[SpeedT]


def measure_compile(model: Path, artifact: Path, target: str) -> Compile:
    outputs = [artifact, *(artifact.with_suffix(f".{i}.corbel") for i in range(1, COMPILES))]
    report = artifact.with_suffix(".memory")
    # A child of this process would inherit its high-water mark; a child of `time` does not.
    launcher = ["time", "--format=%M", f"--output={report}"]
    seconds, kibibytes = [], []
    for output in outputs:
        start = time.perf_counter()
        corbel("compile", model, "-o", output, "--target", target, launcher=launcher)
        seconds.append(time.perf_counter() - start)
        kibibytes.append(int(report.read_text()))
    reproducible = all(filecmp.cmp(artifact, other, shallow=False) for other in outputs[1:])
    for other in outputs[1:]:
        other.unlink()
    return Compile(statistics.median(seconds), max(kibibytes) * 1024, reproducible)


def measure_accuracy(
    model: Path, ours: Session, samples: Iterable[Inputs], limits: Tolerance = USUAL
) -> Accuracy:
    peer = PeerSession(model, CORES)
    accuracy = Accuracy(0, 0.0, [])
    for inputs in samples:
        accuracy.shapes_checked += 1
        for session in (ours, peer):
            session.set_inputs(inputs)
            session.run()
        for actual, expected in zip(ours.outputs(), peer.outputs(), strict=True):
            if difference := mismatch(actual, expected, limits):
                shape = list(next(iter(inputs.values())).shape)
                accuracy.mismatches.append(f"with input {shape}: {difference}")
            if actual.shape == expected.shape:
                used = np.abs(actual - expected) / (limits.atol + limits.rtol * np.abs(expected))
                accuracy.tolerance_used = max(accuracy.tolerance_used, float(used.max()))
    return accuracy


def check_model(model: Model, ours: Session, target: str, sweep: bool) -> Accuracy:
    """Leaves the timed inputs set in `ours`."""
    file, samples = model.file(), [*(model.swept_inputs() if sweep else ()), model.inputs()]
    if not model.seam:
        return measure_accuracy(file, ours, samples)

    with tempfile.TemporaryDirectory() as scratch:
        tapped, opened, artifact = (Path(scratch) / name for name in ("tapped", "opened", "built"))
        model.seam.write_tapped(file, tapped)
        model.seam.write_opened(file, opened)
        corbel("compile", opened, "-o", artifact, "--target", target)
        given = list(map(partial(with_given, PeerSession(tapped, CORES)), samples))
        accuracy = measure_accuracy(opened, CorbelSession(artifact, CORES), given)
    # Of the unchanged model, that leaves the shapes to check, and that every value is finite.
    accuracy.mismatches += measure_accuracy(file, ours, samples, ANY_FINITE).mismatches
    return accuracy


def measure_speed(
    model: Path, artifact: Path, inputs: Inputs, flops: int, threads: int, rounds: int
) -> Speed:
    sessions = CorbelSession(artifact, threads), PeerSession(model, threads)
    for session in sessions:
        session.set_inputs(inputs)
    peaks: list[float] = []
    ours, peer = alternate(
        [session.run for session in sessions], rounds, lambda: peaks.append(measure_peak(threads))
    )
    peak = statistics.median(peaks)
    shares = (flops / ours / peak, flops / peer / peak)
    return Speed(threads, ours * 1e3, peer * 1e3, peer / ours, peak / 1e9, *shares)


def measure(
    name: str, target: str, threads: Sequence[int], rounds: int, sweep: bool
) -> Result[Speed]:
    model = MODELS[name]
    file, inputs = model.file(), model.inputs()
    flops = count_flops(file, inputs)
    with tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch) / f"{name}.corbel"
        return Result(
            name,
            file.stat().st_size,
            flops,
            measure_compile(file, artifact, target),
            check_model(model, CorbelSession(artifact, CORES), target, sweep),
            [measure_speed(file, artifact, inputs, flops, count, rounds) for count in threads],
        )
