"""Runs a graph with and without the optimiser, and compares both with ONNX Runtime."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from devtools.cases import run_artifact
from devtools.compare import Tensor, Value, describe
from devtools.emulator import Emulator
from devtools.graphs.expectations import Run
from devtools.project import TIMEOUT_SECONDS, CorbelError, corbel


def difference(actual: Value, expected: Tensor, slack: Tensor) -> str | None:
    if not isinstance(actual, np.ndarray) or describe(actual) != describe(expected):
        return f"expected {describe(expected)}, got {describe(actual)}"
    if not (wrong := ~(abs(actual - expected) <= slack)).any():
        return None
    first = np.unravel_index(np.argmax(wrong), wrong.shape)
    return (
        f"{wrong.sum()} of {wrong.size} differ, first at {list(map(int, first))}: "
        f"expected {expected[first]}, got {actual[first]}"
    )


@dataclass(frozen=True)
class Trial:
    target: str
    emulated_chips: Sequence[str]
    launcher: Sequence[str] = ()

    def fault(self, model: onnx.ModelProto, runs: Sequence[Run]) -> str | None:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            onnx.save(model, folder / "model.onnx")
            for label, flags in ("optimised", []), ("-O0", ["-O0"]):
                try:
                    found = self.compare(folder, flags, runs)
                except CorbelError as error:
                    found = str(error)
                if found:
                    return f"{label}: {found}"
        return None

    def compare(self, folder: Path, flags: list[str], runs: Sequence[Run]) -> str | None:
        emulator, artifact = Emulator(self.emulated_chips, folder), folder / "model.corbel"
        corbel(
            "compile",
            folder / "model.onnx",
            "-o",
            artifact,
            "--target",
            self.target,
            *flags,
            *emulator.compile_flags(),
        )
        for run in runs:
            files = [folder / f"{name}.npy" for name in run.feeds]
            for file, array in zip(files, run.feeds.values(), strict=True):
                np.save(file, array)
            outputs = run_artifact(
                artifact,
                files,
                timeout=TIMEOUT_SECONDS,
                launcher=[*emulator.launcher(), *self.launcher],
            )
            for number, triple in enumerate(zip(outputs, run.expected, run.slack, strict=True)):
                if found := difference(*triple):
                    shapes = [list(x.shape) for x in run.feeds.values()]
                    return f"output {number} for {shapes}: {found}"
        return None
