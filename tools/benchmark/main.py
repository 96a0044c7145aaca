"""Compiles real models, checks their outputs against ONNX Runtime, and times them beside a peer.

The exit status is 1 if an output is wrong or two compiles differ. It never depends on a time.
"""

import argparse
import dataclasses
import json
import sys
from collections.abc import Sequence
from typing import Any

from benchmark.measure import Result, Speed, measure
from benchmark.models import MODELS
from benchmark.npu import measure_on_npu, simulation_table
from benchmark.opencl import DeviceSpeed, measure_on_opencl
from benchmark.peer import PEER
from benchmark.table import table
from devtools.project import CORES, CorbelError, corbel

# An OpenCL run on a CPU can take seconds. With two rounds, each rival goes first once.
ROUNDS, OPENCL_ROUNDS = 8, 2


def compile_table(results: Sequence[Result[Any]]) -> str:
    return table(
        ["model", "size", "compile", "peak memory", "same bytes", "shapes", "tolerance used"],
        *(
            [
                result.model,
                f"{result.model_bytes / 1e6:.0f} MB",
                f"{result.compile.seconds:.2f} s",
                f"{result.compile.peak_bytes / 1e6:.0f} MB",
                "yes" if result.compile.reproducible else "NO",
                str(result.accuracy.shapes_checked),
                "WRONG" if result.accuracy.mismatches else f"{result.accuracy.tolerance_used:.1%}",
            ]
            for result in results
        ),
    )


def speed_table(results: Sequence[Result[Speed]]) -> str:
    return table(
        ["model", "threads", "Corbel", "of peak", "peer", "of peak", "speed-up", "FMA peak"],
        *(
            [
                result.model,
                str(speed.threads),
                f"{speed.corbel_ms:.2f} ms",
                f"{speed.corbel_share_of_peak:.0%}",
                f"{speed.peer_ms:.2f} ms",
                f"{speed.peer_share_of_peak:.0%}",
                f"{speed.speedup:.2f}x",
                f"{speed.peak_gflops:.0f} GFLOP/s",
            ]
            for result in results
            for speed in result.speeds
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
                f"{result.flops / speed.corbel_ms / 1e6:.1f}",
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


def on_opencl(options: argparse.Namespace) -> bool:
    return bool(options.target.startswith("opencl"))


def on_npu(options: argparse.Namespace) -> bool:
    return bool(options.target.startswith("npu"))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument(
        "models", metavar="MODEL", nargs="*", help=f"{', '.join(MODELS)} (default: all)"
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
    options = parser.parse_args()
    if unknown := [name for name in options.models if name not in MODELS]:
        parser.error(f"no model named {', '.join(unknown)}; there are {', '.join(MODELS)}")
    if options.beam and not on_opencl(options):
        parser.error("--beam needs --target opencl")
    return options


def measure_model(name: str, options: argparse.Namespace) -> Result[Any]:
    if on_npu(options):
        return measure_on_npu(name, options.target, options.sweep)
    if on_opencl(options):
        return measure_on_opencl(
            name, options.target, options.rounds or OPENCL_ROUNDS, options.sweep, options.beam
        )
    return measure(name, options.target, options.threads, options.rounds or ROUNDS, options.sweep)


def main() -> int:
    options = parse_options()
    results, problems = [], []
    for name in options.models or MODELS:
        print(f"Measuring {name}", file=sys.stderr)
        try:
            result = measure_model(name, options)
        except (CorbelError, RuntimeError) as error:
            problems.append(f"{name}: {error}")
            continue
        results.append(result)
        problems += [f"{name}: {text}" for text in result.accuracy.mismatches]
        if not result.compile.reproducible:
            problems.append(f"{name}: two compiles gave different bytes")

    if options.json:
        report = {
            "peer": PEER,
            "target": options.target,
            "devices": json.loads(corbel("devices", "--json")),
            "results": [dataclasses.asdict(result) for result in results],
        }
        print(json.dumps(report, indent=2))
    else:
        if on_npu(options):
            role, speeds = "Reference", simulation_table(results)
        elif on_opencl(options):
            role, speeds = "Reference", device_speed_table(results)
        else:
            role, speeds = "Peer", speed_table(results)
        setting = f"{corbel('devices').rstrip()}\nTarget: {options.target}. {role}: {PEER}."
        print(setting, compile_table(results), speeds, sep="\n\n")
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
