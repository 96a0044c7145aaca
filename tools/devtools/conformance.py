"""Runs the tests that come with the `onnx` package, against one list of known failures."""

import argparse
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path

import onnx

from devtools.cases import MODEL
from devtools.check import Case, find_cases, judge, read_known_failures, run_cases
from devtools.emulator import gpu_chips
from devtools.onnx_cases import onnx_cases
from devtools.project import ROOT
from devtools.tally import Tally

KNOWN_FAILURES = ROOT / "test" / "onnx-failures.txt"

# Unless all are asked for, a target runs one test in this many. An OpenCL program takes ten times
# as long to build as the CPU's, and emulated chips share most of their code with it.
SAMPLING = {"cpu": 1, "opencl": 20, "sm_86": 50, "gfx942": 101, "gfx1032": 103}

# Their expected values come from NumPy's generator, or from an image library.
UNCOUNTED_OPERATORS = {
    "Bernoulli",
    "ImageDecoder",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def is_counted(case: Path) -> bool:
    """False for tests of random values, of ImageDecoder and of other domains."""
    if case.name.startswith("test_training_dropout") and "zero_ratio" not in case.name:
        return False
    return all(
        node.domain in ("", "ai.onnx") and node.op_type not in UNCOUNTED_OPERATORS
        for node in all_nodes(onnx.load(case / MODEL).graph)
    )


def known_failures(target: str, cases: Sequence[Case]) -> dict[str, str]:
    """A line is for one target if it reads `CASE on TARGET: reason`, and else for all."""
    known, names = {}, {case.name for case in cases}
    for key, reason in read_known_failures(KNOWN_FAILURES).items():
        name, _, only = key.partition(" on ")
        if name not in names or not (only in ("", *SAMPLING) or gpu_chips(only)):
            sys.exit(f"error: {KNOWN_FAILURES}: there is no test {key}")
        if only in ("", target):
            known[name] = reason
    return known


def print_counts(target: str, cases: Sequence[Case], failures: Mapping[str, str | None]) -> None:
    nodes = [case for case in cases if case.name.startswith("node/")]
    groups = {
        "node tests, less random values, ImageDecoder and other domains": [
            case for case in nodes if is_counted(case.path)
        ],
        "node tests in all": nodes,
        "model tests": [case for case in cases if case.name.startswith("model/")],
    }
    for title, group in groups.items():
        if group:
            passed = sum(failures[case.name] is None for case in group)
            print(f"{target}: {passed} of {len(group)} ({passed / len(group):.1%}) {title}")


def conformance(target: str, one_in: int = 1, patterns: Sequence[str] = ("*",)) -> Tally:
    """Runs a fixed sample of the tests whose names match."""
    cases = find_cases(onnx_cases())
    known = known_failures(target, cases)
    chosen = [
        case
        for case in cases
        if zlib.crc32(case.name.encode()) % one_in == 0
        and any(
            fnmatch(name, pattern) for pattern in patterns for name in (case.name, case.path.name)
        )
    ]
    failures = dict(run_cases(chosen, ["--target", target]))
    tally = judge(failures.items(), known)
    print_counts(target if one_in == 1 else f"{target}, one test in {one_in}", chosen, failures)
    return tally


def conformance_suite(full: bool) -> Tally:
    tallies = [conformance(target, 1 if full else one_in) for target, one_in in SAMPLING.items()]
    return sum(tallies, Tally())


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev onnx", description=__doc__)
    parser.add_argument(
        "patterns",
        metavar="PATTERN",
        nargs="*",
        default=["*"],
        help="such as 'test_resize*' or 'node/*'",
    )
    parser.add_argument("--target", default="cpu", help="what to compile for (default: cpu)")
    options = parser.parse_args()
    tally = conformance(options.target, patterns=options.patterns)
    print(tally)
    return tally.exit_status


if __name__ == "__main__":
    sys.exit(main())
