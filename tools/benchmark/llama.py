"""Layers of a Llama-style decoder with a key/value cache, spelled as exporters do."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import DTypeLike


@dataclass(frozen=True)
class Widths:
    heads: int
    key_heads: int
    head: int
    inner: int

    @property
    def hidden(self) -> int:
        return self.heads * self.head

    def matrices(self) -> dict[str, tuple[int, int]]:
        """Those of one layer."""
        keys = self.key_heads * self.head
        return {
            **dict.fromkeys(["q", "o"], (self.hidden, self.hidden)),
            **dict.fromkeys(["k", "v"], (self.hidden, keys)),
            **dict.fromkeys(["gate", "up"], (self.hidden, self.inner)),
            "down": (self.inner, self.hidden),
        }


LLAMA_3_8B = Widths(heads=32, key_heads=8, head=128, inner=14336)


def heads_of(name: str, count: int, widths: Widths) -> str:
    return f"""
        {name}_flat@ = MatMul(normal@, w_{name}@)
        {name}_shape@ = Constant<value_ints = [0, 0, {count}, {widths.head}]>()
        {name}_split@ = Reshape({name}_flat@, {name}_shape@)
        {name}@ = Transpose<perm = [0, 2, 1, 3]>({name}_split@)"""


def layer(number: int, widths: Widths) -> str:
    text = f"""
        normal@ = RMSNormalization(x@, scale)
        {heads_of("q", widths.heads, widths)}
        {heads_of("k", widths.key_heads, widths)}
        {heads_of("v", widths.key_heads, widths)}
        q_turned@ = RotaryEmbedding(q@, cos, sin)
        k_turned@ = RotaryEmbedding(k@, cos, sin)
        mixed@, keys@, values@ = Attention(q_turned@, k_turned@, v@, , past_keys@, past_values@)
        rows@ = Transpose<perm = [0, 2, 1, 3]>(mixed@)
        flat_shape@ = Constant<value_ints = [0, 0, {widths.hidden}]>()
        flat@ = Reshape(rows@, flat_shape@)
        attended@ = MatMul(flat@, w_o@)
        middle@ = Add(x@, attended@)
        again@ = RMSNormalization(middle@, scale)
        gate@ = MatMul(again@, w_gate@)
        up@ = MatMul(again@, w_up@)
        open@ = Sigmoid(gate@)
        swish@ = Mul(gate@, open@)
        inner@ = Mul(swish@, up@)
        down@ = MatMul(inner@, w_down@)
        x{number + 1} = Add(middle@, down@)"""
    return text.replace("@", str(number))


def decoder(
    widths: Widths,
    layers: int,
    dtype: DTypeLike,
    matrix: Callable[[str, tuple[int, int]], onnx.TensorProto],
) -> onnx.ModelProto:
    """Takes x0, cos, sin and each layer's past keys and values. `matrix` makes a named weight."""
    kind = {"float16": "float16", "float32": "float"}[np.dtype(dtype).name]

    def caches(prefix: str, length: str) -> str:
        shape = f"[batch, {widths.key_heads}, {length}, {widths.head}]"
        names = (f"{prefix}{name}{n}" for n in range(layers) for name in ("keys", "values"))
        return ", ".join(f"{kind}{shape} {name}" for name in names)

    tokens, angles = (
        f"{kind}[batch, seq, {widths.hidden}]",
        f"{kind}[batch, seq, {widths.head // 2}]",
    )
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 23]>
        decoder ({tokens} x0, {angles} cos, {angles} sin, {caches("past_", "past")})
            => ({tokens} x{layers}, {caches("", "total")})
        {{ {"".join(layer(number, widths) for number in range(layers))} }}""")
    model.graph.initializer.append(
        onnx.numpy_helper.from_array(np.ones(widths.hidden, dtype), "scale")
    )
    for number in range(layers):
        model.graph.initializer.extend(
            matrix(f"w_{name}{number}", shape) for name, shape in widths.matrices().items()
        )
    return model
