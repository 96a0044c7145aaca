"""Compares random graphs with ONNX Runtime, and shrinks those that fail."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import onnx

from devtools.emulator import chips_to_emulate
from devtools.graphs.expectations import runs_of
from devtools.graphs.programs import Program
from devtools.graphs.trial import Trial
from devtools.project import BUILD, CORES, isolating
from devtools.tally import Tally

FINDINGS = BUILD / "findings"
# Seeds take turns: guards find stray accesses, but leave the memory planner nothing to do.
LAUNCHERS = [[], isolating("after"), [], isolating("before")]


def shrink(trial: Trial, program: Program, fault: str) -> tuple[Program, str]:
    for smaller in program.smaller():
        model = smaller.build()
        if (runs := runs_of(model, smaller.seed)) and (found := trial.fault(model, runs)):
            return shrink(trial, smaller, found)
    return program, fault


def try_seed(trial: Trial, seed: int) -> Tally:
    """A graph for which the oracle has no answer is skipped."""
    program, trial = Program.of(seed), replace(trial, launcher=LAUNCHERS[seed % len(LAUNCHERS)])
    if not (runs := runs_of(model := program.build(), seed)):
        return Tally(skipped=1)
    if not (fault := trial.fault(model, runs)):
        return Tally(passed=1)
    program, fault = shrink(trial, program, fault)
    model, file = program.build(), FINDINGS / f"{seed}.onnx"
    FINDINGS.mkdir(exist_ok=True)
    onnx.save(model, file)
    print(
        f"FAIL {file}: {' '.join(node.op_type for node in model.graph.node)}\n  {fault}", flush=True
    )
    return Tally(failed=1)


def hunt(target: str, seeds: range) -> Tally:
    with ProcessPoolExecutor(CORES) as pool:
        return sum(
            pool.map(partial(try_seed, Trial(target, chips_to_emulate(target))), seeds), Tally()
        )


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev hunt", description=__doc__)
    parser.add_argument("--target", default="cpu", help="what to compile for (default: cpu)")
    parser.add_argument("--seed", type=int, default=0, help="that of the first graph")
    parser.add_argument("--graphs", type=int, default=1000)
    options = parser.parse_args()
    tally = hunt(options.target, range(options.seed, options.seed + options.graphs))
    print(tally)
    return tally.exit_status


if __name__ == "__main__":
    sys.exit(main())
