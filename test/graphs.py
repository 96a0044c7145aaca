"""Builds small ONNX models from expressions.

    x = Input("batch", 7)
    model = to_model([op.Relu(x @ weight(7, 5) + 1.0)])

Arrays and numbers become initializers: a Python float is float32, and an int is int64.
"""

import itertools
import zlib

import numpy as np
import onnx
from onnx import helper

_creation_order = itertools.count()
_rng = np.random.default_rng(0)


def reseed(name):
    """Makes the weights and inputs that follow depend on `name` alone."""
    global _rng
    _rng = np.random.default_rng(zlib.crc32(name.encode()))


def normal(shape):
    return _rng.standard_normal(shape)


def integers(low, high):
    return lambda shape: _rng.integers(low, high, shape)


def uniform(low, high):
    return lambda shape: _rng.uniform(low, high, shape)


def weight(*shape, fan_in=1):
    """Random values, scaled so that a sum of `fan_in` products stays near 1."""
    return np.asarray(normal(shape) / np.sqrt(max(fan_in, 1)), np.float32)


def _operator(name):
    def forward(self, other):
        return getattr(op, name)(self, other)

    def reflected(self, other):
        return getattr(op, name)(other, self)

    return forward, reflected


class Value:
    __array_ufunc__ = None  # So that `array @ value` comes here too.
    __add__, __radd__ = _operator("Add")
    __sub__, __rsub__ = _operator("Sub")
    __mul__, __rmul__ = _operator("Mul")
    __truediv__, __rtruediv__ = _operator("Div")
    __matmul__, __rmatmul__ = _operator("MatMul")


class Input(Value):
    """A model's input, in order of creation. A string is a dynamic dimension."""

    def __init__(self, *dims, dtype=np.float32, values=normal):
        self.dims, self.dtype, self.values = dims, np.dtype(dtype), values
        self.order = next(_creation_order)

    @staticmethod
    def of(array, dtype=np.float32):
        """An input that is always fed this array."""
        return Input(*np.shape(array), dtype=dtype, values=lambda shape: array)

    def sample(self, sizes):
        return np.asarray(self.values([sizes.get(dim, dim) for dim in self.dims]), self.dtype)


class Node:
    def __init__(self, kind, operands, attributes, result_count):
        self.kind, self.operands, self.attributes = kind, operands, attributes
        self.results = [Result(self) for _ in range(result_count)]


class Result(Value):
    def __init__(self, node):
        self.node = node


class Operators:
    """`op.Name(operands..., attribute=...)`; with `results=N`, a list of N values."""

    def __init__(self, domain=None):
        self.domain = domain

    def __getattr__(self, kind):
        def build(*operands, results=None, **attributes):
            attributes.setdefault("domain", self.domain)
            node = Node(kind, operands, attributes, results or 1)
            return node.results if results else node.results[0]

        return build


op = Operators()
microsoft = Operators("com.microsoft")


def to_model(outputs, opset=20):
    """Returns the model that computes `outputs`, and its inputs, named x0, x1 and so on."""
    names, nodes, initializers, inputs = {}, [], [], {}

    def name(value):
        if value is None:
            return ""
        if id(value) in names:
            return names[id(value)]
        if isinstance(value, Result):
            node = value.node
            operands = [name(operand) for operand in node.operands]
            label = f"{node.kind}_{len(nodes)}"
            results = {id(result): f"{label}_{i}" for i, result in enumerate(node.results)}
            names.update(results)
            nodes.append(
                helper.make_node(node.kind, operands, results.values(), label, **node.attributes)
            )
        else:
            array = np.asarray(value, np.float32 if isinstance(value, float) else None)
            names[id(value)] = f"constant_{len(initializers)}"
            initializers.append(onnx.numpy_helper.from_array(array, names[id(value)]))
        return names[id(value)]

    for i, value in enumerate(_find_inputs(outputs)):
        names[id(value)] = f"x{i}"
        inputs[f"x{i}"] = value
    declared_inputs = [
        helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(x.dtype), x.dims)
        for key, x in inputs.items()
    ]
    declared_outputs = [onnx.ValueInfoProto(name=name(output)) for output in outputs]
    graph = helper.make_graph(nodes, "test", declared_inputs, declared_outputs, initializers)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", opset)])
    for domain in sorted({node.domain for node in nodes} - {""}):
        model.opset_import.append(helper.make_opsetid(domain, 1))
    return onnx.shape_inference.infer_shapes(model), inputs


def _find_inputs(outputs):
    seen, pending = set(), list(outputs)
    while pending:
        value = pending.pop()
        if isinstance(value, Value) and value not in seen:
            seen.add(value)
            pending += value.node.operands if isinstance(value, Result) else ()
    return sorted((value for value in seen if isinstance(value, Input)), key=lambda x: x.order)
