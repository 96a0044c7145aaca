"""Views of memory that belongs to others: tensors with `__dlpack__`, and bare pointers."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from corbel import _native
from corbel._types import Array, dtype_named

# By DLDataTypeCode.
TYPE_NAMES = {
    0: "int{}",
    1: "uint{}",
    2: "float{}",
    4: "bfloat{}",
    5: "complex{}",
    6: "bool",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
}
# By DLDeviceType. Pinned memory is the host's.
DRIVERS = {1: "cpu", 2: "cuda", 3: "cpu", 10: "hip", 11: "cpu", 13: "cuda"}

# As `corbel_memory_wrap` demands.
DEVICE_ALIGNMENT = 16


class DeviceTensor(NamedTuple):
    """A dense tensor in a GPU's memory."""

    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    device: str
    owner: object = None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class HostMemory:
    """What `np.asarray` makes a view of, which keeps `owner` alive."""

    def __init__(self, interface: dict[str, object], owner: object) -> None:
        self.__array_interface__, self.owner = interface, owner


def view_of_host(
    address: int,
    dtype: np.dtype[Any],
    shape: Sequence[int],
    strides: Sequence[int] | None = None,
    owner: object = None,
) -> Array:
    """`strides` count elements."""
    if 0 in shape:
        return np.empty(shape, dtype)
    interface = {
        "version": 3,
        "data": (address, False),
        "typestr": f"|V{dtype.itemsize}",
        "shape": tuple(shape),
        "strides": tuple(step * dtype.itemsize for step in strides) if strides else None,
    }
    return np.asarray(HostMemory(interface, owner)).view(dtype)


def is_dense(shape: Sequence[int], strides: Sequence[int]) -> bool:
    return 0 in shape or all(
        shape[axis] == 1 or strides[axis] == math.prod(shape[axis + 1 :])
        for axis in range(len(shape))
    )


def view_of(tensor: Any, is_written: bool = False) -> Array | DeviceTensor:
    """Raises `ValueError` with what the tensor is, if there can be no view of it."""
    if getattr(tensor, "requires_grad", False):
        tensor = tensor.detach()
    described = _native.import_dlpack(tensor, is_written)
    if described is None:
        raise ValueError(f"a {type(tensor).__name__} that does not share its memory by DLPack")
    address, (code, bits), shape, strides, (device_type, index), owner = described
    if code not in TYPE_NAMES or bits < 8 or (code, bits) == (5, 32):
        raise ValueError(f"a tensor of DLPack's type {code}, with {bits} bits")
    if device_type not in DRIVERS:
        raise ValueError(f"a tensor on DLPack's device type {device_type}; copy it to the host")
    dtype, driver = dtype_named(TYPE_NAMES[code].format(bits)), DRIVERS[device_type]
    if driver == "cpu":
        return view_of_host(address, dtype, shape, strides, owner)
    if is_dense(shape, strides) and address % DEVICE_ALIGNMENT == 0:
        return DeviceTensor(address, dtype, tuple(shape), f"{driver}:{index}", tensor)
    # Only its own library can copy it: PyTorch spells that one way, and CuPy and JAX another.
    if not is_written and hasattr(tensor, "contiguous"):
        return view_of(tensor.contiguous().clone())
    if not is_written and hasattr(tensor, "copy"):
        return view_of(tensor.copy())
    raise ValueError(f"a tensor on {driver} that is not contiguous and aligned to 16 bytes")
