"""Compares a model's results with ONNX Runtime's, and names the first node that diverges."""

import argparse
import math
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from corbel._compiler import BAD_USAGE, CompileOptions
from corbel._errors import ArgumentError
from corbel._verify.compare import ROUNDING
from corbel._verify.verification import Request, Verification
from corbel.commands import number

AGREES, DIVERGES = 0, 1

# Passed on as they are.
COMPILE_OPTIONS = {"shape": "INPUT=1x3x224x224", "functions": "FILE", "tensor-parallel": "N"}
RUN_OPTIONS = {"input": "[NAME=]FILE", "dim": "NAME=N"}


def parse_options(arguments: list[str]) -> argparse.Namespace:
    limit = number("tolerance", float, 0, math.inf)
    parser = argparse.ArgumentParser(prog="corbel verify", description=__doc__)
    parser.add_argument("model", metavar="MODEL.onnx", type=Path)
    parser.add_argument("--target", metavar="T", help="what to compile for (default: the device)")
    parser.add_argument("--device", metavar="D", help="one of `corbel devices`")
    parser.add_argument("--threads", metavar="N", type=number("count", int, 1), help="on the CPU")
    parser.add_argument("--precision", choices=ROUNDING, default="fp32")
    parser.add_argument("-O0", dest="optimize", action="store_false", help="do not optimise")
    parser.add_argument("--outputs", metavar="NAME", action="append", help="tensors to compare")
    for command, names in ("compile", COMPILE_OPTIONS), ("run --generate", RUN_OPTIONS):
        for name, form in names.items():
            count = "+" if name == "input" else 1
            about = f"as for `corbel {command}`"
            parser.add_argument(f"--{name}", metavar=form, nargs=count, action="extend", help=about)
    parser.add_argument("--rtol", type=limit, help="default: 1e-3, or 2e-2 for narrow floats")
    parser.add_argument("--atol", type=limit, help="default: 1e-4, and more for large tensors")
    return parser.parse_args(arguments)


def request_of(given: argparse.Namespace) -> Request:
    def passed_on(names: Iterable[str]) -> list[str]:
        return [f"--{n}={each}" for n in names for each in vars(given)[n.replace("-", "_")] or ()]

    # A range is for the compiler, and a size for the inputs.
    bounds = [flag for flag in passed_on(["dim"]) if ":" in flag.rpartition("=")[2]]
    options: CompileOptions = {
        "target": given.target,
        "precision": given.precision,
        "optimize": given.optimize,
        "outputs": given.outputs or [],
        "flags": [*passed_on(COMPILE_OPTIONS), *bounds],
    }
    return Request(
        model=given.model,
        functions=list(map(Path, given.functions or ())),
        options=options,
        device=given.device,
        threads=given.threads,
        input_flags=[flag for flag in passed_on(RUN_OPTIONS) if flag not in bounds],
        rtol=given.rtol,
        atol=given.atol,
    )


def main(arguments: list[str]) -> int:
    request = request_of(parse_options(arguments))
    try:
        with tempfile.TemporaryDirectory(prefix="corbel-") as folder:
            return AGREES if Verification(request, Path(folder)).run() else DIVERGES
    except ArgumentError as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_USAGE
