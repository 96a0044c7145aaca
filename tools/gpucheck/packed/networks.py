"""ResNet-50 and BERT-base, written once for both engines, with weights that follow a formula.

Pretrained weights would fill a pack many times over. Here each tensor repeats a short table of its
own, so it compresses to almost nothing, yet is stored and read in full like any other.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# A tensor of an engine's.
Value = Any

# The tables' lengths. With one length, a layer's outputs would repeat in step with the next layer's
# weights, and grow.
PERIODS = 251, 257, 263, 269, 271, 277, 281, 283, 293, 307, 311, 313, 317


class Engine(Protocol):
    """Images are [batch, channels, height, width], and weights are laid out as in PyTorch."""

    def conv(self, x: Value, w: Array, bias: Array, stride: int) -> Value:
        """Padded by half the filter."""

    def max_pool(self, x: Value) -> Value:
        """3x3, with a stride of 2 and padded by 1."""

    def average(self, x: Value) -> Value:
        """Over the pixels, which the result lacks."""

    def attend(self, q: Value, k: Value, v: Value, mask: Value, size: int) -> Value:
        """Of [batch, tokens, heads x size]. The mask, of [batch, tokens], is 0 for padding."""

    def linear(self, x: Value, w: Array, bias: Array) -> Value: ...
    def layer_norm(self, x: Value, scale: Array, bias: Array) -> Value: ...
    def embed(self, ids: Value, table: Array) -> Value: ...
    def add(self, x: Value, y: Value) -> Value: ...
    def relu(self, x: Value) -> Value: ...
    def gelu(self, x: Value) -> Value: ...


def scrambled(count: int, seed: int) -> Array:
    """Evenly spread numbers, of mean 0 and variance 1, that no version of NumPy can change."""
    keys = np.arange(1, count + 1, dtype=np.uint64) + np.uint64(seed << 32)
    for _ in range(3):
        keys = (keys ^ (keys >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(np.linspace(-1, 1, count)[np.argsort(keys)] * math.sqrt(3), np.float32)


class Weights:
    def __init__(self) -> None:
        self.count = 0

    def make(self, *shape: int, size: float) -> Array:
        self.count += 1
        table = scrambled(PERIODS[self.count % len(PERIODS)], self.count) * np.float32(size)
        return np.resize(table, shape)

    def layer(self, *shape: int, gain: float = 1) -> tuple[Array, Array]:
        """Weights and a bias."""
        size = gain / math.sqrt(math.prod(shape[1:]))
        return self.make(*shape, size=size), self.make(shape[0], size=0.1)

    def norm(self, width: int) -> tuple[Array, Array]:
        return 1 + self.make(width, size=0.1), self.make(width, size=0.1)


def resnet50(engine: Engine, pixels: Value) -> Value:
    """Version 1.5, as in torchvision, with each BatchNorm already folded into its convolution."""
    weights = Weights()

    def conv(x: Value, shape: tuple[int, int, int], stride: int = 1, gain: float = 1.4) -> Value:
        inputs, outputs, side = shape
        return engine.conv(x, *weights.layer(outputs, inputs, side, side, gain=gain), stride)

    x, channels = engine.max_pool(engine.relu(conv(pixels, (3, 64, 7), 2))), 64
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = engine.relu(conv(x, (channels, width, 1)))
            y = engine.relu(conv(y, (width, width, 3), stride))
            y = conv(y, (width, 4 * width, 1), gain=0.5)
            if block == 0:
                x = conv(x, (channels, 4 * width, 1), stride, gain=1)
            x, channels = engine.relu(engine.add(x, y)), 4 * width
    return engine.linear(engine.average(x), *weights.layer(1000, channels))


def bert_base(engine: Engine, ids: Value, positions: Value, types: Value, mask: Value) -> Value:
    """The encoder, without the pooler."""
    weights, width = Weights(), 768
    words, places, kinds = (
        engine.embed(x, weights.make(rows, width, size=1))
        for x, rows in ((ids, 30522), (positions, 512), (types, 2))
    )
    x = engine.layer_norm(engine.add(engine.add(words, kinds), places), *weights.norm(width))
    for _ in range(12):
        q, k, v = (engine.linear(x, *weights.layer(width, width)) for _ in range(3))
        y = engine.linear(engine.attend(q, k, v, mask, 64), *weights.layer(width, width, gain=0.5))
        x = engine.layer_norm(engine.add(x, y), *weights.norm(width))
        y = engine.gelu(engine.linear(x, *weights.layer(4 * width, width)))
        y = engine.linear(y, *weights.layer(width, 4 * width, gain=0.5))
        x = engine.layer_norm(engine.add(x, y), *weights.norm(width))
    return x


def image() -> list[Array]:
    return [scrambled(3 * 224 * 224, 0).reshape(1, 3, 224, 224)]


def sentence() -> list[Array]:
    """128 tokens, of which the last 8 are padding."""
    places = np.arange(128, dtype=np.int64)[None]
    return [1000 + places**2, places, places // 64, (places < 120).astype(np.int64)]


@dataclass(frozen=True)
class Network:
    build: Callable[..., Value]
    inputs: Callable[[], list[Array]]


NETWORKS = {"resnet50": Network(resnet50, image), "bert_base": Network(bert_base, sentence)}
