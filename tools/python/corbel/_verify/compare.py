"""Whether a value agrees with the reference's."""

from typing import Any, NamedTuple

import numpy as np

from corbel._types import Array, format_type

# By --precision, as a share of a tensor's largest element: the error of a sum goes by the size of
# its terms, not by its own.
ROUNDING = {"fp32": 1e-5, "tf32": 1e-2, "fp16": 1e-2, "bf16": 8e-2}


class Tolerance(NamedTuple):
    rtol: float | None
    atol: float | None
    precision: str
    # By how much integers may differ.
    slack: int = 0

    def allowed(self, expected: Array, wide: Array) -> Array:
        rtol, atol = (1e-3, 1e-4) if expected.itemsize >= 4 else (2e-2, 2e-2)
        sizes = np.where(np.isfinite(wide), np.abs(wide), 0)
        atol += ROUNDING[self.precision] * sizes.max(initial=0)
        return np.asarray(
            (atol if self.atol is None else self.atol)
            + (rtol if self.rtol is None else self.rtol) * sizes
        )


class Verdict(NamedTuple):
    agrees: bool
    text: str


def describe(value: Any) -> str:
    if value is None:
        return "no value"
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    return format_type("string" if value.dtype == object else value.dtype.name, value.shape)


def compare(actual: Any, expected: Any, tolerance: Tolerance) -> Verdict:
    """NaN agrees with NaN."""
    if describe(actual) != describe(expected):
        return Verdict(False, f"expected {describe(expected)}, got {describe(actual)}")
    if isinstance(expected, np.ndarray):
        return compare_tensors(actual, expected, tolerance)
    for position, pair in enumerate(zip(actual or (), expected or (), strict=True)):
        if not (verdict := compare(pair[0], pair[1], tolerance)).agrees:
            return Verdict(False, f"at position {position}: {verdict.text}")
    return Verdict(True, describe(expected))


def compare_tensors(actual: Array, expected: Array, tolerance: Tolerance) -> Verdict:
    is_same = (actual == expected) | ((actual != actual) & (expected != expected))
    errors = np.where(is_same, 0.0, np.inf)
    wrong = errors > 0
    is_float = "float" in expected.dtype.name
    if is_float or (tolerance.slack and expected.dtype.kind in "iu"):
        wide = expected.astype(np.float64)
        with np.errstate(invalid="ignore"):
            errors = np.where(is_same, 0, np.abs(actual.astype(np.float64) - wide))
        wrong = ~(errors <= (tolerance.allowed(expected, wide) if is_float else tolerance.slack))
    if not wrong.any():
        largest = errors.max(initial=0)
        closeness = f"within {largest:.2g}" if largest else "equal"
        return Verdict(True, f"{describe(expected)}, {closeness}")
    worst = np.unravel_index(np.where(wrong, errors, 0).argmax(), expected.shape)
    return Verdict(
        False,
        f"{np.count_nonzero(wrong)} of {expected.size} elements differ, most at "
        f"{list(map(int, worst))}: expected {expected[worst]!s}, got {actual[worst]!s}",
    )
