"""Finds the inputs that ONNX Runtime accepts, and the model as it is declared does not.

There an input may have no declared rank, two sizes of one name may differ, and an initializer may
be fed. Each takes a compile of its own, in which `--shape` declares those inputs anew.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from corbel._onnx_file import Declaration, Outline

Shapes: TypeAlias = dict[str, tuple[int | None, ...]]


def shape_of(value: Any) -> tuple[int, ...] | None:
    try:
        return tuple(value.shape if hasattr(value, "shape") else np.shape(value))
    except ValueError:
        return None


def unnamed(declared: Declaration, rank: int) -> tuple[int | None, ...]:
    if declared["shape"] is None:
        return (None,) * rank
    return tuple(size if isinstance(size, int) else None for size in declared["shape"])


def shapes_to_declare(outline: Outline, feeds: Mapping[str, Any]) -> Shapes:
    shapes: Shapes = {}
    sizes: dict[str, int] = {}
    for declared in outline["inputs"] + outline["defaults"]:
        name, labels = declared["name"], declared["shape"]
        if name not in feeds or not declared["type"].startswith("tensor"):
            continue
        if (shape := shape_of(feeds[name])) is None:
            continue
        disagreements = [
            sizes.setdefault(label, size) != size
            for label, size in zip(labels or (), shape, strict=False)
            if isinstance(label, str)
        ]
        if labels is None or any(disagreements) or declared in outline["defaults"]:
            shapes[name] = unnamed(declared, len(shape))
    return shapes
