"""Runs every case in the ONNX test-data layout under the given folders."""

import argparse
import os
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from devtools import qemu
from devtools.cases import MODEL, check_case
from devtools.compare import PRECISION_ERRORS
from devtools.emulator import chips_to_emulate
from devtools.project import CORES, TIMEOUT_SECONDS
from devtools.tally import Tally

# Room for an error that names a node and its shapes, but not for a dump of IR.
REASON_WIDTH = 300


class Case(NamedTuple):
    name: str
    path: Path


def find_cases(folder: Path) -> list[Case]:
    """Each case under the folder, with its name: its path from there."""
    folder = folder.resolve()
    walk = os.walk(folder, followlinks=True)
    cases = sorted(Path(path) for path, _, files in walk if MODEL in files)
    return [Case(folder.name if c == folder else str(c.relative_to(folder)), c) for c in cases]


def read_known_failures(path: Path) -> dict[str, str]:
    """Reads lines of `CASE: reason`."""
    known = {}
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            name, _, reason = line.partition(":")
            if not reason.strip():
                sys.exit(f"error: {path}:{number}: expected `CASE: reason`")
            known[name.strip()] = reason.strip()
    return known


def run_cases(
    cases: Sequence[Case], flags: Sequence[str], timeout: float = TIMEOUT_SECONDS
) -> Iterator[tuple[str, str | None]]:
    """Each case's name in turn, with why it fails if it does."""
    targets = flags[flags.index("--target") + 1] if "--target" in flags else "cpu"
    emulated, launcher = chips_to_emulate(targets), []
    if all(map(qemu.is_foreign, targets.split(","))):
        print("note: this is not an AArch64 machine, so the runtime runs under qemu")
        launcher = qemu.launcher(targets.replace(",", "+"))

    def attempt(case: Case) -> tuple[str, str | None]:
        try:
            return case.name, check_case(case.path, flags, timeout, emulated, launcher)
        except Exception as error:  # One unreadable case must not hide the results of the rest.
            return case.name, f"{type(error).__name__}: {error}"

    with ThreadPoolExecutor(CORES) as pool:
        yield from pool.map(attempt, cases)


def judge(results: Iterable[tuple[str, str | None]], known_failures: Mapping[str, str]) -> Tally:
    """Prints a line for each case that does not pass."""
    tally = Tally()
    for name, failure in results:
        if name in known_failures and failure:
            print(f"SKIP {name}: {known_failures[name]}")
            tally.skipped += 1
        elif name in known_failures or failure:
            reason = failure or "it passes; take it off the list of known failures"
            print(f"FAIL {name}: {textwrap.shorten(reason, REASON_WIDTH)}")
            tally.failed += 1
        else:
            tally.passed += 1
    return tally


def check(
    folders: Sequence[Path],
    flags: Sequence[str],
    known_failures: Mapping[str, str],
    timeout: float = TIMEOUT_SECONDS,
) -> Tally:
    cases = [case for folder in folders for case in find_cases(folder)]
    return judge(run_cases(cases, flags, timeout), known_failures)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev check", description=__doc__)
    parser.add_argument("folders", metavar="DIR", type=Path, nargs="+")
    parser.add_argument("--target", default="cpu", help="what to compile for (default: cpu)")
    parser.add_argument("-O0", action="store_true", help="use the plain pipeline")
    parser.add_argument(
        "--precision",
        choices=PRECISION_ERRORS,
        default="fp32",
        help="compile with it, and let a float differ by this share of its tensor's largest: "
        + ", ".join(f"{name} {error:g}" for name, error in PRECISION_ERRORS.items() if error),
    )
    parser.add_argument(
        "--known-failures", metavar="FILE", type=Path, help="cases that must fail, and are skipped"
    )
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=float, default=TIMEOUT_SECONDS, help="for one command"
    )
    options = parser.parse_args()
    for folder in options.folders:
        if not find_cases(folder):
            sys.exit(f"error: there is no {MODEL} under {folder}")

    flags = ["--target", options.target, *(["-O0"] if options.O0 else [])]
    flags += ["--precision", options.precision]
    known = read_known_failures(options.known_failures) if options.known_failures else {}
    tally = check(options.folders, flags, known, options.timeout)
    print(tally)
    return tally.exit_status


if __name__ == "__main__":
    sys.exit(main())
