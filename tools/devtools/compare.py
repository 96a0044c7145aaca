"""The one definition of when an output matches the expected one."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[Any]


@dataclass(frozen=True)
class Tolerance:
    rtol: float = 1e-3
    atol: float = 1e-4


# By type. Every type that is not listed must match exactly.
DEFAULT_TOLERANCES = {
    np.dtype(np.float64): Tolerance(),
    np.dtype(np.float32): Tolerance(),
    np.dtype(np.float16): Tolerance(2e-2, 2e-2),
    np.dtype(ml_dtypes.bfloat16): Tolerance(2e-2, 2e-2),
}


def mismatch(actual: Tensor, expected: Tensor, tolerance: Tolerance | None = None) -> str | None:
    """Says in a line how two tensors differ, or returns None if they match. NaN matches NaN."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return (
            f"expected {expected.dtype} {list(expected.shape)}, "
            f"got {actual.dtype} {list(actual.shape)}"
        )
    if expected.dtype in DEFAULT_TOLERANCES:
        limits = tolerance or DEFAULT_TOLERANCES[expected.dtype]
        wide, wide_expected = actual.astype(np.float64), expected.astype(np.float64)
        matches = np.isclose(wide, wide_expected, limits.rtol, limits.atol, equal_nan=True)
    else:
        matches = (actual == expected) | ((actual != actual) & (expected != expected))
    if np.all(matches):
        return None
    first = tuple(int(i) for i in np.unravel_index(np.argmin(matches), expected.shape))
    return (
        f"{expected.size - np.count_nonzero(matches)} of {expected.size} elements differ, "
        f"first at {list(first)}: expected {expected[first]!s}, got {actual[first]!s}"
    )
