"""Writes the timed networks, and the timed product, as ONNX models."""

import math
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from gpucheck.packed.networks import Array, Network

OPSET = 20


class OnnxEngine:
    """Spells each layer much as PyTorch's exporter does. A value is a name."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []

    def op(self, kind: str, *operands: str | Array, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in operands]
        result = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result], result, **attributes))
        return result

    def constant(self, array: Array) -> str:
        self.initializers.append(numpy_helper.from_array(array, f"w{len(self.initializers)}"))
        return self.initializers[-1].name

    def conv(self, x: str, w: Array, bias: Array, stride: int) -> str:
        return self.op("Conv", x, w, bias, strides=[stride] * 2, pads=[w.shape[-1] // 2] * 4)

    def max_pool(self, x: str) -> str:
        return self.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def average(self, x: str) -> str:
        return self.op("Flatten", self.op("GlobalAveragePool", x))

    def attend(self, q: str, k: str, v: str, mask: str, size: int) -> str:
        def split(x: str, *order: int) -> str:
            return self.op(
                "Transpose", self.op("Reshape", x, np.array([0, 0, -1, size])), perm=order
            )

        def number(value: float) -> Array:
            return np.array(value, np.float32)

        kept = self.op("Cast", self.op("Unsqueeze", mask, np.array([1, 2])), to=TensorProto.FLOAT)
        bias = self.op(
            "Mul", self.op("Sub", number(1), kept), number(float(np.finfo(np.float32).min))
        )
        scores = self.op("MatMul", split(q, 0, 2, 1, 3), split(k, 0, 2, 3, 1))
        scores = self.op("Add", self.op("Div", scores, number(math.sqrt(size))), bias)
        y = self.op("MatMul", self.op("Softmax", scores), split(v, 0, 2, 1, 3))
        return self.op("Reshape", self.op("Transpose", y, perm=[0, 2, 1, 3]), np.array([0, 0, -1]))

    def linear(self, x: str, w: Array, bias: Array) -> str:
        return self.op("Add", self.op("MatMul", x, w.T), bias)

    def layer_norm(self, x: str, scale: Array, bias: Array) -> str:
        return self.op("LayerNormalization", x, scale, bias, epsilon=1e-12)

    def embed(self, ids: str, table: Array) -> str:
        return self.op("Gather", table, ids)

    def add(self, x: str, y: str) -> str:
        return self.op("Add", x, y)

    def relu(self, x: str) -> str:
        return self.op("Relu", x)

    def gelu(self, x: str) -> str:
        return self.op("Gelu", x)

    def model(self, inputs: list[onnx.ValueInfoProto], output: str) -> onnx.ModelProto:
        outputs = [onnx.ValueInfoProto(name=output)]
        graph = helper.make_graph(self.nodes, "timed", inputs, outputs, self.initializers)
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])


def network_model(network: Network) -> onnx.ModelProto:
    inputs = [
        helper.make_tensor_value_info(f"x{i}", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for i, x in enumerate(network.inputs())
    ]
    engine = OnnxEngine()
    return engine.model(inputs, network.build(engine, *(x.name for x in inputs)))


def product_model(side: int) -> onnx.ModelProto:
    inputs = [helper.make_tensor_value_info(x, TensorProto.FLOAT16, [side, side]) for x in "ab"]
    engine = OnnxEngine()
    return engine.model(inputs, engine.op("MatMul", "a", "b"))
