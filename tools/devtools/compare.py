"""When an output matches the expected one. It is independent of `corbel verify`."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[Any]
# A sequence is a list, and an optional is its content or None.
Value = Tensor | list["Value"] | None


@dataclass(frozen=True)
class Tolerance:
    rtol: float = 1e-3
    atol: float = 1e-4
    # A share of the largest finite magnitude in the expected tensor, which is added to `atol`.
    of_largest: float = 0.0

    def absolute(self, expected: Tensor) -> float:
        sizes = np.abs(expected.astype(np.float64))
        return self.atol + self.of_largest * float(sizes.max(initial=0, where=np.isfinite(sizes)))


# What --precision may add to the difference from float32. A sum's error goes by the size of its
# terms, not by its own. Each is about 20 roundings: tf32 and fp16 have 11 bits, and bf16 has 8.
PRECISION_ERRORS = {"fp32": 0.0, "tf32": 1e-2, "fp16": 1e-2, "bf16": 8e-2}

# By type. Every type that is not listed must match exactly.
DEFAULT_TOLERANCES = {
    np.dtype(np.float64): Tolerance(),
    np.dtype(np.float32): Tolerance(),
    np.dtype(np.float16): Tolerance(2e-2, 2e-2),
    np.dtype(ml_dtypes.bfloat16): Tolerance(2e-2, 2e-2),
}


def describe(value: Value) -> str:
    if value is None:
        return "an empty optional"
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    return f"{value.dtype} {list(value.shape)}"


def mismatch(actual: Value, expected: Value, tolerance: Tolerance | None = None) -> str | None:
    """Says in a line how two values differ, or returns None if they match. NaN matches NaN."""
    actual, expected = as_objects(actual), as_objects(expected)
    if describe(actual) != describe(expected):
        return f"expected {describe(expected)}, got {describe(actual)}"
    if isinstance(actual, list) and isinstance(expected, list):
        for i, pair in enumerate(zip(actual, expected, strict=True)):
            if difference := mismatch(*pair, tolerance):
                return f"at position {i}: {difference}"
    elif isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray):
        return differing_elements(actual, expected, tolerance)
    return None


def as_objects(value: Value) -> Value:
    """NumPy has several types for text; ONNX reads its strings as objects."""
    is_text = isinstance(value, np.ndarray) and value.dtype.kind in "UT"
    return np.asarray(value, object) if is_text else value


def differing_elements(actual: Tensor, expected: Tensor, tolerance: Tolerance | None) -> str | None:
    if expected.dtype in DEFAULT_TOLERANCES:
        limits = tolerance or DEFAULT_TOLERANCES[expected.dtype]
        wide, wide_expected = actual.astype(np.float64), expected.astype(np.float64)
        atol = limits.absolute(expected)
        matches = np.isclose(wide, wide_expected, limits.rtol, atol, equal_nan=True)
    else:
        matches = (actual == expected) | ((actual != actual) & (expected != expected))
    if np.all(matches):
        return None
    first = tuple(int(i) for i in np.unravel_index(np.argmin(matches), expected.shape))
    return (
        f"{expected.size - np.count_nonzero(matches)} of {expected.size} elements differ, "
        f"first at {list(first)}: expected {expected[first]!s}, got {actual[first]!s}"
    )
