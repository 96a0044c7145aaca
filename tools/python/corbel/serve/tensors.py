"""Tensors as the Open Inference Protocol has them: in JSON, or as bytes after it."""

import math
import struct
from typing import Any

import numpy as np

from corbel._errors import quote
from corbel._types import STRING, Array, ElementType, Port, decode_text, encode_text
from corbel.serve.errors import Refusal, bad_request

RENAMED = {
    "float16": "FP16",
    "float32": "FP32",
    "float64": "FP64",
    "bfloat16": "BF16",
    "string": "BYTES",
}
DATATYPES = {"BOOL", *RENAMED.values(), *(f"{u}INT{n}" for u in ("", "U") for n in (8, 16, 32, 64))}
JSON_KINDS: dict[str, set[type]] = {"BYTES": {str}, "BOOL": {bool}}
# Comes before each string.
LENGTH = struct.Struct("<I")


def datatype_of(element: ElementType) -> str:
    return RENAMED.get(element.name, element.name.upper())


def misfit(port: Port, problem: str) -> Refusal:
    return bad_request(f"input {quote(port.name)}: {problem}")


def shaped(port: Port, flat: Array, shape: list[int]) -> Array:
    try:
        if flat.size == math.prod(shape):
            return flat.reshape(shape)
    except ValueError:
        raise misfit(port, f"the shape {shape} is too large") from None
    raise misfit(port, f"it has {flat.size} elements, and its shape is {shape}")


def from_json(port: Port, data: list[Any], shape: list[int]) -> Array:
    while data and isinstance(data[0], list):
        if not all(isinstance(row, list) for row in data):
            raise misfit(port, "its data is nested unevenly")
        data = [x for row in data for x in row]
    datatype = datatype_of(port.element_type)
    kinds = JSON_KINDS.get(datatype, {int} if "INT" in datatype else {int, float})
    if not set(map(type, data)) <= kinds:
        raise misfit(port, f"its data is not all {datatype}")
    out_of_range = misfit(port, f"a number is out of the range of {datatype}")
    if kinds == {int} and data:
        limits = np.iinfo(port.dtype)
        if min(data) < limits.min or max(data) > limits.max:
            raise out_of_range
    try:
        with np.errstate(over="ignore"):
            flat = np.array(data, float if float in kinds else port.dtype).astype(port.dtype)
    except OverflowError:
        raise out_of_range from None
    return shaped(port, flat, shape)


def from_bytes(port: Port, data: memoryview, shape: list[int]) -> Array:
    if port.element_type != STRING:
        if len(data) % port.dtype.itemsize:
            raise misfit(port, f"its {len(data)} bytes are not whole elements")
        # The copy is aligned, and a boolean in it is 0 or 1.
        stored = np.frombuffer(data, np.uint8 if port.dtype == bool else port.dtype)
        return shaped(port, stored.astype(port.dtype), shape)
    strings = []
    while data:
        end = LENGTH.size + (LENGTH.unpack_from(data)[0] if len(data) >= LENGTH.size else 0)
        if end > len(data):
            raise misfit(port, "a string runs past its bytes")
        strings.append(decode_text(bytes(data[LENGTH.size : end])))
        data = data[end:]
    return shaped(port, np.array(strings, object), shape)


def to_json(array: Array) -> list[Any]:
    flat: list[Any] = (
        (array.astype(np.float32) if array.dtype.name == "bfloat16" else array).ravel().tolist()
    )
    return flat


def to_bytes(array: Array) -> bytes:
    if array.dtype != object:
        return array.tobytes()
    return b"".join(LENGTH.pack(len(text)) + text for text in map(encode_text, array.flat))
