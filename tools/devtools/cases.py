"""Runs one folder in the ONNX test-data layout through `corbel compile` and `corbel run`."""

import itertools
import json
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from devtools.compare import PRECISION_ERRORS, Tolerance, Value, mismatch
from devtools.emulator import Emulator
from devtools.project import CorbelError, corbel

MODEL = "model.onnx"


def numbered(folder: Path, prefix: str) -> list[Path]:
    """The entries PREFIX_0, PREFIX_1 and so on, in the order of their numbers."""
    pattern = re.compile(rf"{prefix}_(\d+)(\.pb|\.npy)?")
    found = [
        (int(match[1]), path)
        for path in folder.iterdir()
        if (match := pattern.fullmatch(path.name))
    ]
    return [path for _, path in sorted(found)]


def load_value(path: Path, declared: onnx.TypeProto | None = None) -> Value:
    """A .pb file does not say which message it holds: only the declared type does."""
    if path.suffix == ".npy":
        return np.asarray(np.load(path))
    if declared is not None and declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if declared is not None and declared.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(path))


def load_outputs(folder: Path, types: Sequence[onnx.TypeProto]) -> list[Value]:
    return [
        load_value(path, types[i] if i < len(types) else None)
        for i, path in enumerate(numbered(folder, "output"))
    ]


def run_artifact(
    artifact: Path,
    inputs: Sequence[Path],
    *flags: str,
    timeout: float,
    launcher: Sequence[str] = (),
    types: Sequence[onnx.TypeProto] = (),
) -> list[Value]:
    """Runs with one file for each input, in the graph's order, and returns the outputs.

    These are read as tensors unless `types` says otherwise.
    """
    with tempfile.TemporaryDirectory() as outputs:
        given = [argument for path in inputs for argument in ("--input", str(path))]
        corbel(
            "run",
            artifact,
            *given,
            "--output-dir",
            outputs,
            *flags,
            timeout=timeout,
            launcher=launcher,
        )
        return load_outputs(Path(outputs), types)


def stated_tolerance(case: Path) -> Tolerance | None:
    if not (case / "data.json").exists():
        return None
    stated = json.loads((case / "data.json").read_text())
    return Tolerance(**{key: stated[key] for key in ("rtol", "atol") if key in stated})


def tolerance_for(case: Path, flags: Sequence[str]) -> Tolerance | None:
    """The case's own, and more if the flags ask for less than float32."""
    stated = stated_tolerance(case)
    error = PRECISION_ERRORS[dict(itertools.pairwise(flags)).get("--precision", "fp32")]
    return replace(stated or Tolerance(), of_largest=error) if error else stated


def check_outputs(
    case: Path, artifact: Path, tolerance: Tolerance | None, timeout: float, launcher: Sequence[str]
) -> str | None:
    data_sets = numbered(case, "test_data_set")
    if not data_sets:
        return "there is no test_data_set_0 and no expect.txt"
    types = [y.type for y in onnx.load(case / MODEL, load_external_data=False).graph.output]
    for data in data_sets:
        inputs = numbered(data, "input")
        outputs = run_artifact(artifact, inputs, timeout=timeout, launcher=launcher, types=types)
        expected = load_outputs(data, types)
        if len(outputs) != len(expected):
            return f"{data.name}: expected {len(expected)} outputs, got {len(outputs)}"
        for i, pair in enumerate(zip(outputs, expected, strict=True)):
            if difference := mismatch(*pair, tolerance):
                return f"{data.name}/output_{i}: {difference}"
    return None


def check_case(
    case: Path,
    flags: Sequence[str],
    timeout: float,
    emulated: Sequence[str] = (),
    launcher: Sequence[str] = (),
) -> str | None:
    """Says why the case fails, or returns None if it passes.

    A case with an expect.txt passes if the compiler refuses it with a message that matches.
    """
    model, expect = case / MODEL, case / "expect.txt"
    refusal = expect.read_text().strip() if expect.exists() else None
    with tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch) / "model.corbel"
        emulator = Emulator(emulated, Path(scratch))
        try:
            corbel(
                "compile", model, "-o", artifact, *flags, *emulator.compile_flags(), timeout=timeout
            )
            if refusal is not None:
                return "it compiled, and should have been refused"
            tolerance = tolerance_for(case, flags)
            return check_outputs(
                case, artifact, tolerance, timeout, launcher or emulator.launcher()
            )
        except CorbelError as error:
            # The folder's name would often satisfy the pattern by itself.
            def without_paths(text: str) -> str:
                return text.replace(f"{model}: ", "").replace(str(model), "").replace(str(case), "")

            if refusal is None or error.status != 1:
                return without_paths(str(error))
            if re.search(refusal, without_paths(error.stderr), re.IGNORECASE):
                return None
            return f"the message lacks /{refusal}/: {without_paths(error.stderr)}"
