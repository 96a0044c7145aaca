"""Measures how compile time and memory grow with a graph: `tools/dev bench-scaling`."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import onnx

from benchmark.table import table
from devtools.graphs.builder import Builder, Tensor
from devtools.project import CORBEL

WIDTH = 32
# Each adds about so many nodes to a graph that starts at the tensor, and returns the outputs.
Form = Callable[[Builder, Tensor, int], list[Tensor]]


def chain(b: Builder, x: Tensor, nodes: int) -> list[Tensor]:
    for _ in range(nodes // 3):
        x = b.like("Tanh", b.like("Add", b.like("Mul", x, b.random()), b.weight([WIDTH])))
    return [x]


def diamonds(b: Builder, x: Tensor, nodes: int) -> list[Tensor]:
    for _ in range(nodes // 3):
        x = b.like("Add", b.like("Sigmoid", x), b.like("Mul", x, b.random()))
    return [x]


def layers(b: Builder, x: Tensor, nodes: int) -> list[Tensor]:
    for _ in range(nodes // 5):
        y = b.like("Add", b.like("MatMul", x, b.weight([WIDTH, WIDTH])), b.weight([WIDTH]))
        x = b.like("LayerNormalization", b.like("Add", x, b.like("Relu", y)), b.weight([WIDTH]))
    return [x]


def outputs(b: Builder, x: Tensor, nodes: int) -> list[Tensor]:
    return [b.like("Relu", b.like("Add", x, b.weight([WIDTH]))) for _ in range(nodes // 2)]


def concatenation(b: Builder, x: Tensor, nodes: int) -> list[Tensor]:
    return [Tensor(b.raw("Concat", *outputs(b, x, nodes), axis=1), ())]


FORMS: dict[str, Form] = {
    form.__name__: form for form in (chain, diamonds, layers, concatenation, outputs)
}


def cost_of(form: Form, nodes: int, target: str) -> tuple[float, float]:
    """Seconds, and the most megabytes."""
    b = Builder()
    b.seed(0)
    model = b.model(form(b, b.input(["n", WIDTH]), nodes))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, file := Path(folder) / "model.onnx")
        command = [
            str(x)
            for x in (CORBEL, "compile", file, "-o", file.with_suffix(""), "--target", target)
        ]
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawn(CORBEL, command, os.environ), 0)
    if status != 0:
        sys.exit("error: the compiler failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench-scaling", description=__doc__)
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--nodes", type=int, default=300, help="and ten times as many")
    parser.add_argument("--target", default="cpu")
    options = parser.parse_args()
    rows = []
    for name in options.forms:
        few, many = (cost_of(FORMS[name], n * options.nodes, options.target) for n in (1, 10))
        rows.append(
            [
                name,
                f"{many[0]:.1f} s",
                f"{many[0] / few[0]:.1f}x",
                f"{many[1]:.0f} MB",
                f"{many[1] / few[1]:.1f}x",
            ]
        )
    print(table([f"{10 * options.nodes} nodes", "time", "growth", "memory", "growth"], *rows))


if __name__ == "__main__":
    main()
