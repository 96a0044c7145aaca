"""Puts trained weights into an ONNX model, under the names of compiler/import/Parameters.cpp."""

import collections
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from corbel._checkpoint import Checkpoint, misfit
from corbel._compiler import run_compiler
from corbel._errors import FileError, from_system
from corbel._files import replace
from corbel._model import Model
from corbel._source import Source
from corbel._types import Array

# Protobuf's limit is 2 GiB for the whole file.
MAX_INLINE_BYTES = 2_000_000_000


def load(content: Path | bytes) -> onnx.ModelProto:
    try:
        if isinstance(content, bytes):
            return onnx.load_from_string(content)
        return onnx.load(content, "protobuf")
    except OSError as error:
        raise from_system("read", content, error) from None
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise FileError(f"cannot read the model: {error}") from None


def clear(node: onnx.NodeProto, name: str) -> None:
    for attribute in node.attribute:
        if attribute.name == name:
            attribute.i = 0


def read_by(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for graph in (attribute.g for attribute in node.attribute):
        yield from (output.name for output in graph.output)
        for inner in graph.node:
            yield from read_by(inner)


def needed_by(graph: onnx.GraphProto, outputs: list[str]) -> set[str]:
    producers = {output: node for node in graph.node for output in node.output if output}
    needed, waiting = set(), list(outputs)
    while waiting:
        if (name := waiting.pop()) and name not in needed:
            needed.add(name)
            waiting += read_by(producers[name]) if name in producers else []
    return needed


class Editor:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.model, self.graph = model, model.graph
        self.initializers = {tensor.name: tensor for tensor in self.graph.initializer}
        self.stored = set(self.initializers)
        counts = collections.Counter(node.name for node in self.graph.node)
        nodes = [node for node in self.graph.node if node.output]
        self.nodes = {x.name if x.name and counts[x.name] == 1 else x.output[0]: x for x in nodes}
        self.readers = {
            f"@{node.output[0]}:{position}": (node, position)
            for node in nodes
            for position in range(len(node.input))
        }

    def store(self, name: str, array: Array) -> str:
        if name not in self.initializers:
            self.initializers[name] = self.graph.initializer.add()
        self.initializers[name].CopyFrom(numpy_helper.from_array(array, name))
        return name

    def set_weight(self, name: str, array: Array) -> None:
        old = self.initializers.get(name)
        if old is None:
            # It is one reader's copy of a shared vector.
            endings = (name[start:] for start, letter in enumerate(name) if letter == "@")
            if not (reader := next(filter(None, map(self.readers.get, endings)), None)):
                raise misfit(name)
            node, position = reader
            old, node.input[position] = self.initializers.get(node.input[position]), name
        if old is None or tuple(old.dims) != array.shape:
            raise misfit(name)
        self.store(name, array.astype(helper.tensor_dtype_to_np_dtype(old.data_type)))

    def evaluate(self, name: str, feeds: dict[str, Array]) -> Array:
        """A tensor that follows from the initializers and `feeds`."""
        if name in self.initializers:
            return numpy_helper.to_array(self.initializers[name])
        needed = needed_by(self.graph, [name])
        graph = helper.make_graph(
            [node for node in self.graph.node if needed.intersection(node.output)],
            "weight",
            [],
            [onnx.ValueInfoProto(name=name)],
            [self.initializers[x] for x in sorted(needed & self.initializers.keys())]
            + [numpy_helper.from_array(array, x) for x, array in feeds.items()],
        )
        part = helper.make_model(
            graph, opset_imports=self.model.opset_import, functions=self.model.functions
        )
        with tempfile.TemporaryDirectory(prefix="corbel-") as scratch:
            run_compiler(Source(part), [], Path(scratch) / "part")
            return np.asarray(Model(Path(scratch) / "part", "cpu", None)())

    def merge(self, name: str, change: Array) -> None:
        """The node gets a matrix of floats to itself, even if it had a shared or quantised one."""
        node = self.nodes.get(name)
        if node is None or node.op_type not in ("MatMul", "Gemm", "MatMulNBits"):
            raise misfit(name)
        attributes = {each.name: each.i for each in node.attribute}
        if node.op_type == "MatMulNBits":
            old = self.unpack(node, attributes["K"])
        else:
            old = self.evaluate(node.input[1], {})
        change = change.T if attributes.get("transB") else change
        if old.shape[-2:] != change.shape:
            raise misfit(name)
        node.input[1] = self.store(f"{name}.merged", (old + change).astype(old.dtype))

    def unpack(self, node: onnx.NodeProto, depth: int) -> Array:
        """Makes a MatMulNBits a MatMul, and returns its matrix."""
        x, _, scales, _, _, bias = [*node.input, "", "", ""][:6]
        node.input[:] = [f"{node.output[0]}.identity", *node.input[1:5]]
        identity = np.eye(depth, dtype=self.evaluate(scales, {}).dtype)
        clear(node, "accuracy_level")
        matrix = self.evaluate(node.output[0], {node.input[0]: identity})
        node.CopyFrom(helper.make_node("MatMul", [x, ""], list(node.output), node.name))
        if bias:
            product = f"{node.output[0]}.product"
            addition = helper.make_node("Add", [product, bias], list(node.output))
            node.output[0] = product
            self.graph.node.insert(list(self.graph.node).index(node) + 1, addition)
        return matrix

    def leave_training_mode(self) -> None:
        for node in self.graph.node:
            if node.op_type == "Dropout":
                del node.input[2:]
            elif node.op_type == "BatchNormalization":
                del node.output[1:]
                clear(node, "training_mode")

    def prune(self) -> None:
        """Drops what nothing reads any longer. Old files list their initializers as inputs."""
        needed = needed_by(self.graph, [output.name for output in self.graph.output])
        for items, is_kept in (
            (self.graph.node, lambda node: needed.intersection(node.output)),
            (self.graph.initializer, lambda tensor: tensor.name in needed),
            (self.graph.input, lambda x: x.name in needed or x.name not in self.stored),
            (self.graph.value_info, lambda x: x.name in needed),
        ):
            for position in reversed(range(len(items))):
                if not is_kept(items[position]):
                    del items[position]
        self.model.ir_version = max(self.model.ir_version, 4)


def export_graph(content: Path | bytes, checkpoint: Checkpoint, path: Path) -> None:
    editor = Editor(load(content))
    for name, array in checkpoint.weights().items():
        editor.set_weight(name, array)
    for name, change in checkpoint.adapters().items():
        editor.merge(name, change)
    editor.leave_training_mode()
    editor.prune()

    path = path.resolve()
    is_large = sum(len(x.raw_data) for x in editor.graph.initializer) > MAX_INLINE_BYTES
    with tempfile.TemporaryDirectory(prefix=".corbel-", dir=path.parent) as scratch:
        partial, data = Path(scratch) / path.name, f"{path.name}.data"
        onnx.save(editor.model, partial, "protobuf", save_as_external_data=is_large, location=data)
        if is_large:
            replace(path.with_name(data), partial.with_name(data))
        replace(path, partial)
