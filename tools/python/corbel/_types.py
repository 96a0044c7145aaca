"""Element types, and the description of an input or output."""

import functools
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


class ElementType(NamedTuple):
    number: int
    name: str
    onnx_name: str
    bits: int
    # In NumPy, or else in ml_dtypes.
    numpy_name: str

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_named(self.numpy_name)

    @property
    def is_dense(self) -> bool:
        """Whether NumPy lays it out as the kernels do."""
        return self.bits >= 8


@functools.cache
def dtype_named(name: str) -> np.dtype[Any]:
    if name in np.sctypeDict:
        return np.dtype(name)
    import ml_dtypes  # Few models need it, and it is slow to import.

    scalar: type[np.generic] = getattr(ml_dtypes, name)
    return np.dtype(scalar)


def _row(number: int, name: str, bits: int, onnx: str = "", numpy: str = "") -> ElementType:
    return ElementType(number, name, onnx or name, bits, numpy or name)


STRING = _row(8, "string", 0, numpy="object")

# Numbered as in ONNX.
ELEMENT_TYPES = {
    row.number: row
    for row in (
        _row(1, "float32", 32, onnx="float"),
        _row(2, "uint8", 8),
        _row(3, "int8", 8),
        _row(4, "uint16", 16),
        _row(5, "int16", 16),
        _row(6, "int32", 32),
        _row(7, "int64", 64),
        STRING,
        _row(9, "bool", 8),
        _row(10, "float16", 16),
        _row(11, "float64", 64, onnx="double"),
        _row(12, "uint32", 32),
        _row(13, "uint64", 64),
        _row(14, "complex64", 64),
        _row(15, "complex128", 128),
        _row(16, "bfloat16", 16),
        _row(17, "float8e4m3fn", 8, numpy="float8_e4m3fn"),
        _row(18, "float8e4m3fnuz", 8, numpy="float8_e4m3fnuz"),
        _row(19, "float8e5m2", 8, numpy="float8_e5m2"),
        _row(20, "float8e5m2fnuz", 8, numpy="float8_e5m2fnuz"),
        _row(21, "uint4", 4),
        _row(22, "int4", 4),
        _row(23, "float4e2m1", 4, numpy="float4_e2m1fn"),
        _row(24, "float8e8m0", 8, numpy="float8_e8m0fnu"),
        _row(25, "uint2", 2),
        _row(26, "int2", 2),
        _row(27, "float6e2m3", 6, numpy="float6_e2m3fn"),
        _row(28, "float6e3m2", 6, numpy="float6_e3m2fn"),
    )
}
_BY_NUMPY_NAME = {row.numpy_name: row for row in ELEMENT_TYPES.values()}


def element_type_of(dtype: np.dtype[Any]) -> ElementType | None:
    return STRING if dtype.kind in "OSTU" else _BY_NUMPY_NAME.get(dtype.name)


def decode_text(data: bytes) -> str:
    """Names and strings need not be UTF-8, and come back as the same bytes."""
    return data.decode(errors="surrogateescape")


def encode_text(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def format_type(name: str, shape: tuple[int | str, ...]) -> str:
    return f"{name} [{', '.join(map(str, shape))}]"


class Port(NamedTuple):
    """An input or output of a model. A size that is not fixed is a name or a formula."""

    name: str
    element_type: ElementType
    shape: tuple[int | str, ...]
    is_sequence: bool
    is_optional: bool

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.element_type.dtype

    @property
    def type(self) -> str:
        """As in messages: "float32 [batch, 3]"."""
        name = self.element_type.name
        content = f"sequence of {name}" if self.is_sequence else format_type(name, self.shape)
        return f"optional {content}" if self.is_optional else content

    def __repr__(self) -> str:
        return f"<Port {self.name!r}: {self.type}>"
