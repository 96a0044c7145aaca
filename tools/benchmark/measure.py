"""What is measured of a model on every device, and how a compile is."""

import filecmp
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from benchmark.accuracy import Accuracy
from devtools.project import corbel

SpeedT = TypeVar("SpeedT")


@dataclass
class Compile:
    seconds: float
    peak_bytes: int
    # Unknown after a single compile.
    reproducible: bool | None


@dataclass
class Result(Generic[SpeedT]):
    model: str
    model_bytes: int
    compile: Compile
    accuracy: Accuracy
    speeds: list[SpeedT]


def measure_compile(model: Path, artifact: Path, target: str, times: int) -> Compile:
    outputs = [artifact, *(artifact.with_suffix(f".{i}.corbel") for i in range(1, times))]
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
    verdict = reproducible if times > 1 else None
    return Compile(statistics.median(seconds), max(kibibytes) * 1024, verdict)
