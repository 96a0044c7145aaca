"""Runs a graph with and without the optimiser, and compares both with ONNX Runtime."""

import copy
import random
import tempfile
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime

from devtools.cases import run_artifact
from devtools.compare import Tensor, Value, describe
from devtools.emulator import Emulator
from devtools.graphs.builder import LARGEST_BINDING, SYMBOLS, UNIT, declare
from devtools.oracle import unoptimised_session
from devtools.project import TIMEOUT_SECONDS, CorbelError, corbel

# Inputs and weights are moved by this share of their size, which is a hundred roundings.
NUDGE, NUDGES = 1e-5, 4
# Of an element, and of the largest in its tensor.
RELATIVE, OF_LARGEST = 1e-3, 1e-4


class Run(NamedTuple):
    feeds: dict[str, Tensor]
    expected: list[Tensor]
    # How far each element may be off.
    slack: list[Tensor]


def weights_of(model: onnx.ModelProto) -> dict[str, Tensor]:
    """Not the round numbers, which are exponents, bounds and the like."""
    arrays = {x.name: onnx.numpy_helper.to_array(x) for x in model.graph.initializer}
    return {name: x for name, x in arrays.items() if x.dtype == np.float32 and (x % 0.25).any()}


def consult(
    session: onnxruntime.InferenceSession,
    weights: dict[str, Tensor],
    sizes: dict[str, int],
    seed: int,
) -> Run | None:
    """A graph may magnify rounding errors, most of all at a step, as in Floor. So the slack
    includes how far the oracle's own results move with its inputs, and with its weights, since
    quantising an input hides its moves.

    None if it has no finite answer.
    """
    rng = np.random.default_rng(seed)
    shapes = {x.name: [sizes.get(size, size) for size in x.shape] for x in session.get_inputs()}
    feeds = {
        name: np.asarray(rng.standard_normal(shape), np.float32) for name, shape in shapes.items()
    }
    try:
        expected = session.run(None, feeds)
    except Exception:
        return None
    if not all(np.isfinite(y).all() for y in expected):
        return None
    moves, movable = [np.zeros_like(y) for y in expected], feeds | weights
    for _ in range(NUDGES):
        shares = {name: NUDGE * rng.standard_normal(x.shape) for name, x in movable.items()}
        for sign in 1, -1:
            near = {
                name: np.asarray(x * (1 + sign * shares[name]), np.float32)
                for name, x in movable.items()
            }
            moves = [
                np.maximum(move, abs(z - y))
                for move, y, z in zip(moves, expected, session.run(None, near), strict=True)
            ]
    slack = [
        2 * move + RELATIVE * abs(y) + OF_LARGEST * abs(y).max(initial=0.1)
        for move, y in zip(moves, expected, strict=True)
    ]
    return Run(feeds, expected, slack)


def consult_at_sizes(model: onnx.ModelProto, seed: int) -> list[Run]:
    # A weight that is an input too may be fed.
    weights, opened = weights_of(model), copy.deepcopy(model)
    opened.graph.input.extend(declare(name, shape=x.shape) for name, x in weights.items())
    try:
        session = unoptimised_session(opened)
    except Exception:
        return []
    rng = random.Random(seed)
    bindings = [{name: rng.randint(2, LARGEST_BINDING) for name in SYMBOLS}]
    if any(size in SYMBOLS for x in session.get_inputs() for size in x.shape):
        # ONNX leaves the mean of nothing undefined.
        least = int(b"ReduceMean" in model.SerializeToString())
        bindings.append({name: rng.choice([least, 1, 1, 2]) for name in SYMBOLS})
    return list(
        filter(None, (consult(session, weights, sizes | {UNIT: 1}, seed) for sizes in bindings))
    )


def runs_of(model: onnx.ModelProto, seed: int) -> list[Run]:
    """The oracle has a process to itself, since a few graphs crash it."""
    with ProcessPoolExecutor(1) as pool:
        try:
            return pool.submit(consult_at_sizes, model, seed).result()
        except BrokenExecutor:
            return []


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
