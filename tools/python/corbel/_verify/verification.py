"""Runs a model in Corbel and in ONNX Runtime, and says where the two part."""

import contextlib
import functools
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from corbel._compile import aim_at
from corbel._compiler import BAD_USAGE, PROGRAMS, CompileOptions, flags_of, run_compiler
from corbel._errors import ArgumentError, DeviceError, Error, quote
from corbel._model import Model, load
from corbel._source import Source
from corbel._types import Port
from corbel._verify.compare import ROUNDING, Tolerance, Verdict, compare, describe
from corbel._verify.reference import Reference, ReferenceFailure

RANDOM_OPERATORS = "Random", "Bernoulli", "Multinomial"


@dataclass(frozen=True)
class Request:
    model: Path
    functions: Sequence[Path]
    options: CompileOptions
    device: str | None
    threads: int | None
    # Of `corbel run`, which reads or makes up the inputs.
    input_flags: Sequence[str]
    rtol: float | None
    atol: float | None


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
    def __init__(self, request: Request, folder: Path) -> None:
        self.request, self.artifact = request, folder / "model.corbel"
        self.model = self.compile(request.options["outputs"])
        self.feeds = self.make_inputs(folder)
        self.reference = Reference(request.model, request.functions)
        self.graph = self.reference.graph
        precisions = request.options["precision"], self.reference.precision()
        precision = max(precisions, key=ROUNDING.__getitem__)
        self.tolerance = Tolerance(request.rtol, request.atol, precision)
        self.check = functools.cache(self._check)

    def compile(self, outputs: Sequence[str]) -> Model:
        given = self.request
        options = aim_at(given.device, {**given.options, "outputs": outputs})
        run_compiler(Source(given.model), flags_of(options), self.artifact)
        try:
            return load(self.artifact, device=given.device, threads=given.threads)
        except DeviceError as error:
            raise DeviceError(str(error).replace(str(self.artifact), str(given.model))) from None

    def make_inputs(self, folder: Path) -> dict[str, Any]:
        """The command reads every kind of file, and makes up what is not given."""
        command = [
            *(str(PROGRAMS / "corbel"), "run", str(self.artifact), "--generate"),
            *(f"--device={self.model.device}", f"--save-inputs={folder}", f"--output-dir={folder}"),
            *self.request.input_flags,
        ]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        if result.returncode != 0:
            cause = result.stderr.decode(errors="backslashreplace").partition("\n")[0]
            kind = ArgumentError if result.returncode == BAD_USAGE else Error
            raise kind(cause.removeprefix("error: "))
        return {port.name: read_input(folder, i, port) for i, port in enumerate(self.model.inputs)}

    def compute(self, *names: str) -> dict[str, Any]:
        """In the graph that ends at these tensors."""
        model = self.compile(names)
        return model.run({port.name: self.feeds[port.name] for port in model.inputs})

    def _check(self, name: str) -> Verdict:
        try:
            (expected,) = self.reference.run([name], self.feeds)
        except ReferenceFailure:
            return Verdict(True, "of a type that ONNX Runtime cannot return")
        return compare(self.compute(name)[name], expected, self.tolerance)

    def run(self) -> bool:
        """Whether all outputs agree."""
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
        if wrong:
            print(flush=True)
            self.blame(wrong)
        return not wrong

    def label(self, name: str) -> str:
        node = self.graph.producers[name]
        called = quote(node.name) if node.name else f"that of {quote(name)}"
        return f"{called} ({quote(node.op_type)[1:-1]})"

    def blame(self, outputs: list[str]) -> None:
        if not (outputs := [name for name in outputs if name in self.graph.producers]):
            print("no node computes them")
            return
        name = self.graph.first_divergence(outputs[0], lambda each: self.check(each).agrees)
        node, verdict, sources = (
            self.graph.producers[name],
            self.check(name),
            self.graph.sources(name),
        )
        if not verdict.agrees and self.only_magnifies(name):
            print(f"{self.label(name)} magnifies the rounding errors of its inputs: {verdict.text}")
            self.blame_apart(outputs)
            return
        print(f"the first node that diverges is {self.label(name)}")
        for source in sources:
            print(f"  its input {quote(source)} agrees: {self.check(source).text}")
        if verdict.agrees:
            print(f"  its result {quote(name)} differs only if the other outputs are computed too")
            return
        print(f"  its result {quote(name)} differs: {verdict.text}")
        if node.op_type.startswith(RANDOM_OPERATORS) or (
            node.op_type == "Dropout" and node.input[2:]
        ):
            print("  it is random, and no two engines draw the same numbers")

    def check_apart(self, names: list[str], values: dict[str, Any]) -> dict[str, Verdict]:
        """Whether each tensor is what ONNX Runtime makes of its node's inputs in `values`."""
        verdicts = {}
        for name, expected in self.reference.run_apart(names, self.feeds | values).items():
            # A code may lie at a tie.
            quantises = re.match(r"(Dynamic)?Q", self.graph.producers[name].op_type)
            tolerance = self.tolerance._replace(slack=int(bool(quantises)))
            verdicts[name] = compare(values[name], expected, tolerance)
        return verdicts

    def only_magnifies(self, name: str) -> bool:
        values = {x: self.compute(x)[x] for x in (name, *self.graph.sources(name))}
        with contextlib.suppress(ReferenceFailure, KeyError):
            return self.check_apart([name], values)[name].agrees
        return False

    def blame_apart(self, outputs: list[str]) -> None:
        """All that follows such a node differs, so each is judged by its own inputs."""
        names = list(dict.fromkeys(x for output in outputs for x in self.graph.history(output)))
        verdicts = self.check_apart(names, self.compute(*names))
        for name, verdict in verdicts.items():
            if not verdict.agrees:
                print(f"the first node that diverges is {self.label(name)}")
                print(f"  from the same inputs, its result {quote(name)} differs: {verdict.text}")
                return
        print(f"from the same inputs, all {len(verdicts)} results that can be compared agree")
