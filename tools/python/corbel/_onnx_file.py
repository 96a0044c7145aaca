"""Reads the outline of an ONNX file, with no need of the onnx package and no copy of a weight."""

from collections.abc import Iterator
from typing import TypedDict

from corbel._types import ELEMENT_TYPES, decode_text

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5

# The fields of onnx.proto that lead to a tensor.
NESTED = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}


class Declaration(TypedDict):
    """An input or output. `type` is as "seq(tensor(float))", and an unknown rank has no shape."""

    name: str
    type: str
    shape: list[int | str | None] | None


class Outline(TypedDict):
    producer_name: str
    domain: str
    description: str
    version: int | None
    graph_name: str
    graph_description: str
    metadata: dict[str, str]
    inputs: list[Declaration]
    # The inputs that have an initializer.
    defaults: list[Declaration]
    outputs: list[Declaration]
    external_files: list[str]


def read_varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
    raise ValueError("a number is too long")


def read_fields(data: memoryview) -> Iterator[tuple[int, int | memoryview]]:
    position = 0
    while position < len(data):
        tag, position = read_varint(data, position)
        number, wire = tag >> 3, tag & 7
        if number == 0 or wire not in (VARINT, FIXED64, DELIMITED, FIXED32):
            raise ValueError("this is not a field")
        if wire in (FIXED64, FIXED32):
            position += 8 if wire == FIXED64 else 4
            continue
        value, position = read_varint(data, position)
        if wire == VARINT:
            yield number, value - (value >> 63 << 64)
        else:
            yield number, data[position : position + value]
            position += value


class Message:
    """A protobuf message, whose fields go by their numbers in onnx.proto."""

    def __init__(self, *parts: memoryview) -> None:
        self.integers: dict[int, int] = {}
        self.delimited: dict[int, list[memoryview]] = {}
        for part in parts:
            for number, value in read_fields(part):
                if isinstance(value, int):
                    self.integers[number] = value
                else:
                    self.delimited.setdefault(number, []).append(value)

    def __contains__(self, number: int) -> bool:
        return number in self.delimited

    def text(self, number: int) -> str:
        return decode_text(bytes(self.delimited[number][-1])) if number in self else ""

    def child(self, number: int) -> "Message":
        return Message(*self.delimited.get(number, ()))

    def children(self, number: int) -> Iterator["Message"]:
        return map(Message, self.delimited.get(number, ()))

    def entries(self, number: int) -> dict[str, str]:
        return {entry.text(1): entry.text(2) for entry in self.children(number)}


def read_size(dimension: Message) -> int | str | None:
    size = dimension.integers.get(1, -1)
    return size if size >= 0 else dimension.text(2) or None


def read_type(message: Message) -> tuple[str, list[int | str | None] | None]:
    if 4 in message:
        return f"seq({read_type(message.child(4).child(1))[0]})", []
    if 9 in message:
        content, shape = read_type(message.child(9).child(1))
        return f"optional({content})", shape
    tensor = message.child(1)
    element = ELEMENT_TYPES.get(tensor.integers.get(1, 0))
    shape = list(map(read_size, tensor.child(2).children(1))) if 2 in tensor else None
    return f"tensor({element.onnx_name})" if element else "", shape


def read_declaration(value: Message) -> Declaration:
    spelling, shape = read_type(value.child(2))
    return {"name": value.text(1), "type": spelling, "shape": shape}


def find_external_files(message: Message, kind: str) -> Iterator[str]:
    if kind == "tensor" and message.integers.get(14) == 1:
        yield message.entries(13).get("location", "")
    for number, child_kind in NESTED.get(kind, {}).items():
        for child in message.children(number):
            yield from find_external_files(child, child_kind)


def read_outline(data: memoryview) -> Outline | None:
    """None if it is not a model. The compiler can then say what it is."""
    try:
        model = Message(data)
        graph = model.child(7)
        stored = {tensor.text(8) for tensor in graph.children(5)}
        stored |= {sparse.child(1).text(8) for sparse in graph.children(15)}
        inputs = list(map(read_declaration, graph.children(11)))
        outline: Outline = {
            "producer_name": model.text(2),
            "domain": model.text(4),
            "description": model.text(6),
            "version": model.integers.get(5),
            "graph_name": graph.text(2),
            "graph_description": graph.text(10),
            "metadata": model.entries(14),
            "inputs": [value for value in inputs if value["name"] not in stored],
            "defaults": [value for value in inputs if value["name"] in stored],
            "outputs": list(map(read_declaration, graph.children(12))),
            "external_files": sorted(set(find_external_files(model, "model"))),
        }
    except (IndexError, ValueError, RecursionError):
        return None
    return outline if 7 in model else None
