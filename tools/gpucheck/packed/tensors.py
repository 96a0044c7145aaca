"""Reads and compares the .npy files that Corbel and the packer write, without NumPy."""

import ast
import math
import struct
from dataclasses import dataclass
from pathlib import Path

from gpucheck.packed.manifest import Expected

# By NumPy's name for a type: the struct module's, and ONNX's number.
TYPES = {
    "<f4": ("f", 1),
    "|u1": ("B", 2),
    "|i1": ("b", 3),
    "<u2": ("H", 4),
    "<i2": ("h", 5),
    "<i4": ("i", 6),
    "<i8": ("q", 7),
    "|b1": ("?", 9),
    "<f2": ("e", 10),
    "<f8": ("d", 11),
    "<u4": ("I", 12),
    "<u8": ("Q", 13),
}


@dataclass(frozen=True)
class Tensor:
    type: str
    shape: tuple[int, ...]
    data: bytes

    @staticmethod
    def load(path: Path) -> "Tensor":
        content = path.read_bytes()
        start = 10 if content[6] == 1 else 12
        end = start + int.from_bytes(content[8:start], "little")
        header = ast.literal_eval(content[start:end].decode())
        return Tensor(header["descr"], header["shape"], content[end:])

    def values(self) -> tuple[float, ...]:
        return struct.unpack(f"<{math.prod(self.shape)}{TYPES[self.type][0]}", self.data)


def is_close(actual: float, expected: float, rtol: float, atol: float) -> bool:
    if not math.isfinite(expected):
        return actual == expected or (math.isnan(actual) and math.isnan(expected))
    return abs(actual - expected) <= atol + rtol * abs(expected)


def mismatch(actual: Tensor, reference: Expected, pack: Path) -> str | None:
    expected = Tensor.load(pack / reference.file)
    if (actual.type, actual.shape) != (expected.type, expected.shape):
        return f"expected {expected.type} {expected.shape}, got {actual.type} {actual.shape}"
    pairs = list(zip(actual.values(), expected.values(), strict=True))
    wrong = [i for i, xy in enumerate(pairs) if not is_close(*xy, reference.rtol, reference.atol)]
    if not wrong:
        return None
    got, wanted = pairs[wrong[0]]
    return (
        f"{len(wrong)} of {len(pairs)} elements differ, "
        f"first at {wrong[0]}: expected {wanted:.7g}, got {got:.7g}"
    )
