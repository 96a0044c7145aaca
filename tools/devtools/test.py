"""Runs the tests, and ends with one line that counts them all."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from devtools.check import check, read_known_failures
from devtools.conformance import conformance_suite
from devtools.graphs.main import hunt
from devtools.lint import lint
from devtools.project import CORES, ROOT, TESTED
from devtools.tally import Tally

LIT = Path("/usr/lib/llvm-22/bin/lit")
SHARED_CASES = ROOT.parent / "shared" / "cases"
KNOWN_FAILURES = ROOT / "test" / "known-failures.txt"


def run_with_report(*command: str | Path, report_flag: str) -> Tally:
    """Runs a test runner and counts its JUnit report. A runner that crashes counts as a failure."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.xml"
        status = subprocess.run([*command, f"{report_flag}{report}"], cwd=ROOT).returncode
        tally = Tally.from_junit(report) if report.exists() else Tally(failed=1)
    if status != 0:
        tally.failed = max(tally.failed, 1)
    return tally


def unit_tests() -> Tally:
    tallies = [
        run_with_report(program, "--gtest_brief=1", report_flag="--gtest_output=xml:")
        for program in sorted((TESTED / "bin").glob("*-tests"))
    ]
    return sum(tallies, Tally())


def lit_tests() -> Tally:
    flags = ["--succinct", "--verbose", "--no-progress-bar", "--show-unsupported"]
    return run_with_report(LIT, *flags, TESTED / "test", report_flag="--xunit-xml-output=")


def python_tests(full: bool) -> Tally:
    flags = ["--quiet", "--tb=short", f"--numprocesses={CORES}", *(["--full"] if full else [])]
    return run_with_report(sys.executable, "-m", "pytest", *flags, report_flag="--junitxml=")


def shared_cases() -> Tally:
    if not SHARED_CASES.is_dir():
        print("SKIP: there is no ../shared/cases beside the project")
        return Tally(skipped=1)
    return check([SHARED_CASES], [], read_known_failures(KNOWN_FAILURES))


def main() -> int:
    suites: dict[str, Callable[[], Tally]] = {
        "unit": unit_tests,
        "lit": lit_tests,
        "python": lambda: python_tests(options.full),
        "cases": shared_cases,
        "onnx": lambda: conformance_suite(options.full),
        "graphs": lambda: hunt("cpu", range(2000 if options.full else 100)),
    }
    parser = argparse.ArgumentParser(prog="tools/dev test", description=__doc__)
    parser.add_argument(
        "suites", metavar="SUITE", nargs="*", help=f"{', '.join(suites)} (default: all)"
    )
    parser.add_argument("--full", action="store_true", help="run every test in every configuration")
    parser.add_argument("--lint", action="store_true", help="run the linters as well")
    options = parser.parse_args()
    if unknown := [name for name in options.suites if name not in suites]:
        parser.error(f"no suite named {', '.join(unknown)}")

    chosen = {name: suites[name] for name in options.suites or suites}
    if options.lint:
        chosen["lint"] = lint
    total, summary = Tally(), []
    for name, suite in chosen.items():
        print(f"\n== {name}")
        start = time.monotonic()
        tally = suite()
        summary.append(f"{name:<7}{time.monotonic() - start:4.0f} s  {tally}")
        total += tally
    print("", *summary, total, sep="\n")
    return total.exit_status


if __name__ == "__main__":
    sys.exit(main())
