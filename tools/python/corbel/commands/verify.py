"""Compares a model's results with ONNX Runtime's, and names the first node that diverges."""

import argparse
import contextlib
import functools
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from corbel._compile import aim_at
from corbel._compiler import PROGRAMS, flags_of, run_compiler
from corbel._errors import Error, quote
from corbel._model import Model, load
from corbel._source import Source
from corbel._types import Port
from corbel._verify.compare import ROUNDING, Tolerance, Verdict, compare, describe
from corbel._verify.reference import Reference, ReferenceFailure
from corbel._verify.search import Search, names_read

AGREES, DIVERGES = 0, 1
RANDOM_OPERATORS = "Random", "Bernoulli", "Multinomial"

# Passed on as they are.
COMPILE_OPTIONS = {"shape": "INPUT=1x3x224x224", "functions": "FILE", "tensor-parallel": "N"}
RUN_OPTIONS = {"input": "[NAME=]FILE", "dim": "NAME=N", "threads": "N"}


def parse_options(arguments: list[str]) -> argparse.Namespace:
    def limit(text: str) -> float:
        if not float(text) >= 0:
            raise ValueError(text)
        return float(text)

    parser = argparse.ArgumentParser(prog="corbel verify", description=__doc__)
    parser.add_argument("model", metavar="MODEL.onnx", type=Path)
    parser.add_argument("--target", metavar="T", help="what to compile for (default: the device)")
    parser.add_argument("--device", metavar="D", help="one of `corbel devices`")
    parser.add_argument("--precision", choices=ROUNDING, default="fp32")
    parser.add_argument("-O0", dest="optimize", action="store_false", help="do not optimise")
    for command, names in ("compile", COMPILE_OPTIONS), ("run --generate", RUN_OPTIONS):
        for name, form in names.items():
            count = "+" if name == "input" else 1
            about = f"as for `corbel {command}`"
            parser.add_argument(f"--{name}", metavar=form, nargs=count, action="extend", help=about)
    parser.add_argument("--rtol", type=limit, help="default: 1e-3, or 2e-2 for narrow floats")
    parser.add_argument("--atol", type=limit, help="default: 1e-4, and more for large tensors")
    return parser.parse_args(arguments)


def passed_on(options: argparse.Namespace, names: Sequence[str]) -> list[str]:
    return [f"--{n}={each}" for n in names for each in vars(options)[n.replace("-", "_")] or ()]


def read_input(folder: Path, index: int, port: Port) -> Any:
    """What `corbel run --save-inputs` wrote."""
    if (path := folder / f"input_{index}.npy").exists():
        return np.load(path)
    content, convert = path.with_suffix(".pb").read_bytes(), onnx.numpy_helper
    if port.is_optional:
        return convert.to_optional(onnx.OptionalProto.FromString(content))
    if port.is_sequence:
        return convert.to_list(onnx.SequenceProto.FromString(content))
    return convert.to_array(onnx.TensorProto.FromString(content))


class Verification:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.artifact = options, folder / "model.corbel"
        self.tolerance = Tolerance(options.rtol, options.atol, options.precision)
        self.model = self.compile([])
        self.feeds = self.make_inputs(folder)
        self.reference = Reference(options.model)
        self.check = functools.cache(self._check)

    def compile(self, outputs: Sequence[str]) -> Model:
        given = self.options
        target = aim_at(given.device, {"target": given.target})["target"]
        flags = flags_of(
            {
                "target": target,
                "precision": given.precision,
                "optimize": given.optimize,
                "outputs": outputs,
                "flags": passed_on(given, list(COMPILE_OPTIONS)),
            }
        )
        run_compiler(Source(given.model), flags, self.artifact)
        threads = given.threads[-1] if given.threads else ""
        return load(
            self.artifact, device=given.device, threads=int(threads) if threads.isdigit() else None
        )

    def make_inputs(self, folder: Path) -> dict[str, Any]:
        """The command reads every kind of file, and makes up what is not given."""
        command = [
            *(str(PROGRAMS / "corbel"), "run", str(self.artifact), "--generate"),
            *(f"--device={self.model.device}", f"--save-inputs={folder}", f"--output-dir={folder}"),
            *passed_on(self.options, list(RUN_OPTIONS)),
        ]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        if result.returncode != 0:
            cause = result.stderr.decode(errors="backslashreplace").partition("\n")[0]
            raise Error(cause.removeprefix("error: "))
        return {port.name: read_input(folder, i, port) for i, port in enumerate(self.model.inputs)}

    def compute(self, name: str) -> Any:
        """In the graph that ends at this tensor."""
        if name in self.feeds:
            return self.feeds[name]
        model = self.compile([name])
        return model.run({port.name: self.feeds[port.name] for port in model.inputs})[name]

    def _check(self, name: str) -> Verdict:
        try:
            (expected,) = self.reference.run([name], self.feeds)
        except ReferenceFailure:
            return Verdict(True, "of a type that ONNX Runtime cannot return")
        return compare(self.compute(name), expected, self.tolerance)

    def run(self) -> int:
        print(f"{self.model.target} on {self.model.device}, against ONNX Runtime, unoptimised")
        for name, value in self.feeds.items():
            print(f"input {quote(name)}: {describe(value)}")
        actual, wrong = self.model.run(self.feeds), []
        for name, expected in zip(
            actual, self.reference.run(list(actual), self.feeds), strict=True
        ):
            verdict = compare(actual[name], expected, self.tolerance)
            print(
                f"output {quote(name)} {'agrees' if verdict.agrees else 'DIFFERS'}: {verdict.text}"
            )
            wrong += [] if verdict.agrees else [name]
        if not wrong:
            return AGREES
        print(flush=True)
        self.blame(wrong[0])
        return DIVERGES

    def blame(self, output: str) -> None:
        search = Search(self.reference.model.graph, lambda name: self.check(name).agrees)
        if output not in search.producers:
            print(f"no node computes {quote(output)}")
            return
        name = search.first_divergence(output)
        node, verdict = search.producers[name], self.check(name)
        label = quote(node.name) if node.name else f"of {quote(name)}"
        print(f"the first node that diverges is {label} ({quote(node.op_type)[1:-1]})")
        for source in search.sources(name):
            print(f"  its input {quote(source)} agrees: {self.check(source).text}")
        if verdict.agrees:
            print(
                f"  its result {quote(name)} differs only when the other outputs are computed too"
            )
            return
        print(f"  its result {quote(name)} differs: {verdict.text}")
        if node.op_type.startswith(RANDOM_OPERATORS):
            print("  it is random, and no two engines draw the same numbers")
        elif self.only_amplifies(node, name, search):
            print("  from the same inputs ONNX Runtime agrees: the node magnifies their difference")

    def only_amplifies(self, node: onnx.NodeProto, name: str, search: Search) -> bool:
        read = [each for each in names_read(node) if each in search.producers or each in self.feeds]
        with contextlib.suppress(ReferenceFailure):
            expected = self.reference.run_node(node, name, {x: self.compute(x) for x in read})
            return compare(self.compute(name), expected, self.tolerance).agrees
        return False


def main(arguments: list[str]) -> int:
    options = parse_options(arguments)
    with tempfile.TemporaryDirectory(prefix="corbel-") as folder:
        return Verification(options, Path(folder)).run()
