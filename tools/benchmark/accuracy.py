"""Checks an engine's outputs against ONNX Runtime's."""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from benchmark.inputs import Inputs
from benchmark.models import Model
from benchmark.peer import PeerSession
from benchmark.seams import with_given
from devtools.compare import Tensor, Tolerance, mismatch
from devtools.libcorbel import CorbelSession
from devtools.project import CORES, corbel

USUAL = Tolerance()
ANY_FINITE = Tolerance(0, float(np.finfo(np.float32).max))

# How much further from the unquantised outputs an engine may be than the reference is.
QUANTIZATION_MARGIN = 1.5
# Beyond this share of the outputs' size, the margin would let in outputs that mean nothing.
LARGEST_QUANTIZATION_ERROR = 0.5


class Session(Protocol):
    def set_inputs(self, inputs: Mapping[str, Tensor]) -> None: ...
    def run(self) -> None: ...
    def outputs(self) -> list[Tensor]: ...


@dataclass
class Accuracy:
    shapes_checked: int = 0
    # The largest error, as a share of what the tolerance allows.
    tolerance_used: float = 0.0
    mismatches: list[str] = field(default_factory=list)

    def add(self, other: "Accuracy") -> None:
        self.tolerance_used = max(self.tolerance_used, other.tolerance_used)
        self.mismatches += other.mismatches


def outputs_for(session: Session, inputs: Inputs) -> list[Tensor]:
    session.set_inputs(inputs)
    session.run()
    return session.outputs()


class Reference:
    """Compares element by element."""

    def __init__(self, model: Path, limits: Tolerance = USUAL) -> None:
        self.session, self.limits = PeerSession(model, CORES, exact_bytes=True), limits

    def compare(self, actual: Tensor, expected: Tensor) -> Accuracy:
        accuracy = Accuracy()
        if difference := mismatch(actual, expected, self.limits):
            accuracy.mismatches.append(difference)
        if actual.shape == expected.shape:
            allowed = self.limits.atol + self.limits.rtol * np.abs(expected)
            accuracy.tolerance_used = float((np.abs(actual - expected) / allowed).max())
        return accuracy

    def comparisons(self, inputs: Inputs) -> list[Callable[[Tensor], Accuracy]]:
        """One for each output."""
        return [partial(self.compare, expected=x) for x in outputs_for(self.session, inputs)]

    def judge(self, inputs: Inputs) -> Callable[[Session], Accuracy]:
        """Returns a check of any session at these inputs, which leaves them set."""
        comparisons, shape = self.comparisons(inputs), list(next(iter(inputs.values())).shape)

        def check(session: Session) -> Accuracy:
            accuracy = Accuracy()
            for compare, actual in zip(comparisons, outputs_for(session, inputs), strict=True):
                accuracy.add(compare(actual))
            accuracy.mismatches = [f"with input {shape}: {x}" for x in accuracy.mismatches]
            return accuracy

        return check

    def check(self, session: Session, samples: Iterable[Inputs]) -> Accuracy:
        accuracy = Accuracy()
        for inputs in samples:
            accuracy.shapes_checked += 1
            accuracy.add(self.judge(inputs)(session))
        return accuracy


def distance(actual: Tensor, expected: Tensor) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


class QuantizedReference(Reference):
    """Compares how far the outputs are from those of the unquantised model.

    One code that rounds the other way changes many in the next layer, so two correct engines differ
    by about as much as quantisation itself does.
    """

    def __init__(self, model: Path, original: Path) -> None:
        super().__init__(model)
        self.original = PeerSession(original, CORES)

    def compare_errors(self, actual: Tensor, expected: Tensor, exact: Tensor) -> Accuracy:
        if difference := mismatch(actual, expected, ANY_FINITE):
            return Accuracy(mismatches=[difference])
        error, usual = distance(actual, exact), distance(expected, exact)
        accuracy = Accuracy(tolerance_used=error / (QUANTIZATION_MARGIN * usual))
        if usual > LARGEST_QUANTIZATION_ERROR or accuracy.tolerance_used > 1:
            accuracy.mismatches.append(f"{error:.1%} from fp32, and the reference {usual:.1%}")
        return accuracy

    def comparisons(self, inputs: Inputs) -> list[Callable[[Tensor], Accuracy]]:
        pairs = zip(*(outputs_for(x, inputs) for x in (self.session, self.original)), strict=True)
        return [partial(self.compare_errors, expected=x, exact=y) for x, y in pairs]


def reference_for(model: Model) -> Reference:
    if model.original:
        return QuantizedReference(model.file(), model.original.file())
    # Across a seam, that leaves the shapes to check, and that every value is finite.
    return Reference(model.file(), ANY_FINITE if model.seam else USUAL)


def check_seam(model: Model, target: str, samples: Iterable[Inputs]) -> Accuracy:
    """Checks a copy of the model that is opened at its seam, if it has one."""
    if not model.seam:
        return Accuracy()
    with tempfile.TemporaryDirectory() as scratch:
        tapped, opened, artifact = (Path(scratch) / name for name in ("tapped", "opened", "built"))
        model.seam.write_tapped(model.file(), tapped)
        model.seam.write_opened(model.file(), opened)
        corbel("compile", opened, "-o", artifact, "--target", target)
        given = list(map(partial(with_given, PeerSession(tapped, CORES)), samples))
        return Reference(opened).check(CorbelSession(artifact, CORES), given)


def check_model(model: Model, ours: Session, target: str, sweep: bool) -> Accuracy:
    """Leaves the timed inputs set in `ours`."""
    samples = [*(model.swept_inputs() if sweep else ()), model.inputs()]
    accuracy = reference_for(model).check(ours, samples)
    accuracy.add(check_seam(model, target, samples))
    return accuracy
