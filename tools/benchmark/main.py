"""Compiles real models, checks their outputs against ONNX Runtime, and times them beside peers.

The exit status is 1 if Corbel's output is wrong or two compiles differ. It never depends on a time.
"""

import argparse
import dataclasses
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmark.chart import chart
from benchmark.cpu import geometric_means, measure_on_cpu, peer_problems, speed_table
from benchmark.cpu_peers import PEERS, Peer
from benchmark.measure import Result
from benchmark.models import MODELS
from benchmark.npu import measure_on_npu, simulation_table
from benchmark.opencl import DeviceSpeed, measure_on_opencl
from benchmark.peer import PEER
from benchmark.suites import SUITES, Suite, suites_of
from benchmark.table import table
from devtools.project import CORES, CorbelError, corbel

# An OpenCL run on a CPU can take seconds. With two rounds, each rival goes first once.
ROUNDS, OPENCL_ROUNDS = 8, 2
# An odd number, so that the median sets aside a first compile that finds the files cold.
COMPILES = 3


def compile_table(results: Sequence[Result[Any]]) -> str:
    return table(
        ["model", "size", "compile", "peak memory", "same bytes", "shapes", "tolerance used"],
        *(
            [
                result.model,
                f"{result.model_bytes / 1e6:.0f} MB",
                f"{result.compile.seconds:.2f} s",
                f"{result.compile.peak_bytes / 1e6:.0f} MB",
                {True: "yes", False: "NO", None: "-"}[result.compile.reproducible],
                str(result.accuracy.shapes_checked),
                "WRONG" if result.accuracy.mismatches else f"{result.accuracy.tolerance_used:.1%}",
            ]
            for result in results
        ),
    )


def device_speed_table(results: Sequence[Result[DeviceSpeed]]) -> str:
    return table(
        ["model", "device", "launches", "Corbel", "GFLOP/s", "peer", "peer's time", "speed-up"],
        *(
            [
                result.model,
                speed.device,
                str(speed.launches),
                f"{speed.corbel_ms:.2f} ms",
                f"{speed.flops / speed.corbel_ms / 1e6:.1f}",
                speed.peer or "-",
                f"{speed.peer_ms:.2f} ms" if speed.peer else "-",
                f"{speed.speedup:.2f}x" if speed.peer else "-",
            ]
            for result in results
            for speed in result.speeds
        ),
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def thread_counts(text: str) -> list[int]:
    return [positive(count) for count in text.split(",")]


def peer_list(text: str) -> list[Peer]:
    names = dict.fromkeys(text.split(","))
    if not names.keys() <= PEERS.keys():
        raise argparse.ArgumentTypeError(f"the peers are {', '.join(PEERS)}")
    return [PEERS[name] for name in names]


def on_opencl(options: argparse.Namespace) -> bool:
    return bool(options.target.startswith("opencl"))


def on_npu(options: argparse.Namespace) -> bool:
    return bool(options.target.startswith("npu"))


def on_cpu(options: argparse.Namespace) -> bool:
    return not on_opencl(options) and not on_npu(options)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument(
        "names",
        metavar="NAME",
        nargs="*",
        default=["headline"],
        help=f"a suite: {', '.join(SUITES)} (default: headline); or a model, with sizes if you "
        f"like, as in resnet50:8 or bert_base:1x7: {', '.join(MODELS)}",
    )
    parser.add_argument(
        "--peers",
        metavar="PEER,...",
        type=peer_list,
        help=f"{', '.join(PEERS)} (default: the suite's, or else all)",
    )
    parser.add_argument(
        "--threads",
        metavar="N,...",
        type=thread_counts,
        default=sorted({1, min(2, CORES)}),
        help="thread counts to time on the CPU (default: 1,2)",
    )
    parser.add_argument("--target", default="cpu", help="what to compile for (default: cpu)")
    parser.add_argument(
        "--rounds",
        type=positive,
        help=f"turns for each (default: {ROUNDS}; OpenCL: {OPENCL_ROUNDS})",
    )
    parser.add_argument(
        "--compiles",
        metavar="N",
        type=positive,
        default=COMPILES,
        help=f"times to compile each model (default: {COMPILES})",
    )
    parser.add_argument(
        "--beam",
        metavar="N",
        type=positive,
        default=0,
        help="let tinygrad tune its OpenCL kernels with a search this wide (default: no search)",
    )
    parser.add_argument(
        "--sweep", action="store_true", help="also check other batches, lengths and padded masks"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument(
        "--chart", metavar="FILE", type=Path, help="also draw the CPU's speeds, as an SVG"
    )
    options = parser.parse_args()
    try:
        options.suites = suites_of(options.names)
    except ValueError as error:
        parser.error(str(error))
    if options.beam and not on_opencl(options):
        parser.error("--beam needs --target opencl")
    sized = any(case.sizes for suite in options.suites.values() for case in suite.cases)
    if (options.peers or options.chart or sized) and not on_cpu(options):
        parser.error("--peers, --chart and sizes need a CPU target")
    if options.chart and not options.chart.parent.is_dir():
        parser.error(f"there is no folder {options.chart.parent} for the chart")
    return options


def measure_model(name: str, suite: Suite, options: argparse.Namespace) -> Result[Any]:
    target, sweep, compiles = options.target, options.sweep, options.compiles
    if on_npu(options):
        return measure_on_npu(name, target, sweep, compiles)
    if on_opencl(options):
        rounds = options.rounds or OPENCL_ROUNDS
        return measure_on_opencl(name, target, rounds, sweep, options.beam, compiles)
    cases = [case for case in suite.cases if case.model == name]
    peers, rounds = options.peers or suite.peers, options.rounds or ROUNDS
    return measure_on_cpu(cases, peers, target, options.threads, rounds, sweep, compiles)


def measure_suite(
    suite: Suite, options: argparse.Namespace, problems: list[str]
) -> list[Result[Any]]:
    results = []
    for name in dict.fromkeys(case.model for case in suite.cases):
        print(f"Measuring {name}", file=sys.stderr)
        try:
            result = measure_model(name, suite, options)
        except (CorbelError, RuntimeError) as error:
            problems.append(f"{name}: {error}")
            continue
        results.append(result)
        problems += [f"{name}: {text}" for text in result.accuracy.mismatches]
        if result.compile.reproducible is False:
            problems.append(f"{name}: two compiles gave different bytes")
    return results


def tables(results: list[Result[Any]], options: argparse.Namespace) -> list[str]:
    if on_npu(options):
        return [compile_table(results), simulation_table(results)]
    if on_opencl(options):
        return [compile_table(results), device_speed_table(results)]
    return [compile_table(results), speed_table(results), *peer_problems(results)]


def main() -> int:
    options = parse_options()
    peers = [peer for suite in options.suites.values() for peer in options.peers or suite.peers]
    titles = [peer.title() for peer in dict.fromkeys(peers) if on_cpu(options)]
    if not options.json:
        print(f"{corbel('devices').rstrip()}\nTarget: {options.target}. Reference: {PEER}.")
        if titles:
            print(f"Peers: {', '.join(titles)}.")

    measured: dict[str, list[Result[Any]]] = {}
    problems: list[str] = []
    for name, suite in options.suites.items():
        measured[name] = measure_suite(suite, options, problems)
        if not options.json:
            print(f"\n{name.capitalize()}:", *tables(measured[name], options), sep="\n\n")

    results = [result for suite in measured.values() for result in suite]
    if options.json:
        report = {
            "peer": PEER,
            "peers": titles,
            "target": options.target,
            "devices": json.loads(corbel("devices", "--json")),
            "results": [dataclasses.asdict(result) for result in results],
            "geometric_means": {
                name: geometric_means(suite) for name, suite in measured.items() if on_cpu(options)
            },
        }
        print(json.dumps(report, indent=2))
    if options.chart and results:
        options.chart.write_text(chart([speed for result in results for speed in result.speeds]))
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
