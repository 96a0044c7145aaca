"""Converts between Python's values and the runtime's, wherever an array is not usable as it is."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from corbel._dlpack import DeviceTensor, view_of
from corbel._errors import TensorError, quote
from corbel._types import (
    STRING,
    Array,
    ElementType,
    Port,
    decode_text,
    element_type_of,
    encode_text,
    format_type,
)


class Encoded(NamedTuple):
    """A tensor as the C API takes it."""

    type: int
    shape: tuple[int, ...]
    data: Array | list[bytes] | DeviceTensor


def pack(array: Array, bits: int) -> Array:
    """Elements narrower than a byte have one each in NumPy, and lie side by side in ONNX."""
    spread = np.unpackbits(array.reshape(-1, 1).view(np.uint8), 1, bits, bitorder="little")
    return np.packbits(spread, bitorder="little")


def unpack(data: bytearray, element: ElementType, count: int) -> Array:
    spread = np.unpackbits(np.frombuffer(data, np.uint8), None, count * element.bits, "little")
    return np.packbits(spread.reshape(count, element.bits), 1, "little").view(element.dtype)


def from_numbers(value: object, element: ElementType) -> Array:
    """Python's numbers have no width, so they take the input's, if no integer is changed by it."""
    try:
        array = np.asarray(value, object if element is STRING else None)
    except ValueError:
        raise ValueError("lists of unequal lengths") from None
    if element is STRING:
        return array
    if array.dtype.kind not in "biuf":
        raise ValueError(f"a {type(value).__name__} that is not made of numbers")
    with np.errstate(invalid="ignore", over="ignore"):
        converted = array.astype(element.dtype)
    if "float" not in element.name and (changed := array[converted != array]).size:
        raise ValueError(f"the number {changed[0]}, which does not fit")
    return converted


def as_tensor(value: Any, element: ElementType, is_written: bool = False) -> Array | DeviceTensor:
    """Shares the value's memory if it has any. Raises `ValueError` with what the value is."""
    if isinstance(value, DeviceTensor):
        return value
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if hasattr(value, "__dlpack__"):
        try:
            return view_of(value, is_written)
        except ValueError:
            if is_written or not hasattr(value, "__array__"):
                raise
    if is_written or value is None:
        raise ValueError("None" if value is None else f"a {type(value).__name__}")
    if hasattr(value, "__array__") or isinstance(value, memoryview):
        return np.asarray(value)
    return from_numbers(value, element)


def encode_string(element: object) -> bytes:
    if isinstance(element, str):
        return encode_text(element)
    if isinstance(element, bytes):
        return bytes(element)
    raise ValueError(f"an element of type {type(element).__name__}")


def encode(tensor: Array | DeviceTensor) -> Encoded:
    """Keeps the tensor's own type and shape, which the runtime checks."""
    element = element_type_of(tensor.dtype)
    if element is None:
        raise ValueError(format_type(tensor.dtype.name, tensor.shape))
    if isinstance(tensor, DeviceTensor):
        return Encoded(element.number, tensor.shape, tensor)
    if element is STRING:
        return Encoded(element.number, tensor.shape, list(map(encode_string, tensor.flat)))
    dense = np.require(tensor, element.dtype, ["C", "A"])
    return Encoded(
        element.number, tensor.shape, dense if element.is_dense else pack(dense, element.bits)
    )


def refuse_name(role: str, name: object, ports: Sequence[Port]) -> NoReturn:
    names = ", ".join(f"{quote(port.name)} ({port.type})" for port in ports) or "none"
    raise TensorError(f"the model has no {role} named {quote(name)}; it has {names}")


class Codec:
    """The slow paths of `_native.Runner`."""

    def __init__(self, inputs: Sequence[Port], outputs: Sequence[Port], device: str) -> None:
        self.inputs, self.outputs, self.device = inputs, outputs, device

    @staticmethod
    def dense_dtype(port: Port) -> np.dtype[Any] | None:
        return port.dtype if port.element_type.is_dense and not port.is_sequence else None

    @staticmethod
    def as_dict(feeds: object) -> dict[str, Any]:
        if not isinstance(feeds, Mapping):
            raise TensorError(f"expected a dict of inputs by name, got a {type(feeds).__name__}")
        return dict(feeds)

    def refuse_feeds(self, feeds: dict[str, Any] | tuple[Any, ...]) -> NoReturn:
        names = [port.name for port in self.inputs]
        if isinstance(feeds, tuple) and len(feeds) > len(names):
            known = ", ".join(map(quote, names)) or "none"
            raise TensorError(f"got {len(feeds)} inputs, but the model has {len(names)}: {known}")
        given = names[: len(feeds)] if isinstance(feeds, tuple) else feeds
        for name in given:
            if name not in names:
                refuse_name("input", name, self.inputs)
        missing = [port for port in self.inputs if port.name not in given and not port.is_optional]
        raise TensorError(
            "missing " + ", ".join(f"input {quote(port.name)} ({port.type})" for port in missing)
        )

    def refuse_output(self, name: object) -> NoReturn:
        refuse_name("output", name, self.outputs)

    def encode_input(self, index: int, value: Any) -> Encoded | list[Encoded] | None:
        port = self.inputs[index]
        try:
            if value is None and port.is_optional:
                return None
            if port.is_sequence and isinstance(value, list | tuple):
                return [encode(self.place(as_tensor(x, port.element_type), "cpu")) for x in value]
            return encode(self.place(as_tensor(value, port.element_type), self.device))
        except (ValueError, TypeError) as got:
            message = f"input {quote(port.name)}: expected {port.type}, got {got}"
            raise TensorError(message) from None

    def encode_output(self, index: int, value: Any, shape: tuple[int, ...] | None) -> Encoded:
        """`shape` has -1 for each size that is not known yet."""
        port = self.outputs[index]
        label = f"output {quote(port.name)}"
        if shape is None or not port.element_type.is_dense:
            raise TensorError(f"{label} is {port.type}, which cannot be written to given memory")
        try:
            tensor = self.place(as_tensor(value, port.element_type, is_written=True), self.device)
            fits = len(tensor.shape) == len(shape) and all(
                wanted in (-1, size) for size, wanted in zip(tensor.shape, shape, strict=True)
            )
            if tensor.dtype != port.dtype or not fits:
                raise ValueError(format_type(str(tensor.dtype), tensor.shape))
            if isinstance(tensor, np.ndarray) and not tensor.flags.carray:
                raise ValueError("an array that is not writable, aligned and contiguous")
        except ValueError as got:
            sizes = tuple("?" if size < 0 else size for size in shape)
            expected = format_type(port.element_type.name, sizes)
            raise TensorError(f"{label}: expected memory for {expected}, got {got}") from None
        return Encoded(port.element_type.number, tensor.shape, tensor)

    def decode_output(
        self, index: int, shape: tuple[int, ...], data: bytearray | list[bytes]
    ) -> Array:
        element = self.outputs[index].element_type
        if isinstance(data, list):
            return np.array(list(map(decode_text, data)), object).reshape(shape)
        if element.is_dense:
            return np.frombuffer(data, element.dtype).reshape(shape)
        return unpack(data, element, math.prod(shape)).reshape(shape)

    @staticmethod
    def place(tensor: Array | DeviceTensor, device: str) -> Array | DeviceTensor:
        if isinstance(tensor, DeviceTensor) and tensor.device != device:
            raise ValueError(f"a tensor on {tensor.device}; move it to {device}")
        return tensor
