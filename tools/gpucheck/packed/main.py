"""Checks Corbel on this machine's GPU: results, compute-sanitizer, and times beside the vendor's.

The last line counts the checks. The exit status is 1 if one fails, and never depends on a time.
"""

import argparse
import fnmatch
import json
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from benchmark.table import table
from devtools.tally import Tally
from gpucheck.packed import manifest
from gpucheck.packed.manifest import Case, Manifest, Race, Run
from gpucheck.packed.race import LIBRARY, Outcome, run_race
from gpucheck.packed.tensors import Tensor, mismatch

PROGRAM = "corbel"
STAGES = "results", "timings", "sanitizer"
SANITIZER_TOOLS = "memcheck", "racecheck", "synccheck"
# Each process has a context of its own, which takes a few hundred megabytes of the device.
MOST_PROCESSES = 8
# Of a long report: a sanitizer begins with what matters, and a traceback ends with it.
FIRST_LINES, LAST_LINES = 12, 4
# Corbel's speed over its peer's, on NVIDIA.
PRODUCT_GOAL, NETWORK_GOAL = 0.7, 1.0


class CommandError(Exception):
    pass


def excerpt(report: str) -> str:
    lines = report.splitlines()
    if len(lines) > FIRST_LINES + LAST_LINES:
        lines[FIRST_LINES:-LAST_LINES] = ["..."]
    return "\n    ".join(lines)


def output_of(command: Sequence[str | Path], timeout: float) -> str:
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise CommandError(f"it took over {timeout:g} s; --timeout allows more") from None
    except OSError as error:
        raise CommandError(f"cannot start {command[0]}: {error.strerror}") from None
    if result.returncode != 0:
        raise CommandError(
            f"{(result.stderr + result.stdout).strip()} (status {result.returncode})"
        )
    return result.stdout


class Checker:
    def __init__(self, archive: Path, folder: Path, options: argparse.Namespace) -> None:
        self.archive, self.folder, self.options, self.tally = archive, folder, options, Tally()
        self.manifest = Manifest.decode(self.unpack(manifest.NAME).read_text())
        self.unpack(PROGRAM).chmod(0o755)
        self.unpack(LIBRARY)
        self.device = self.choose_device()

    def unpack(self, name: str) -> Path:
        path = self.folder / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with (
                zipfile.ZipFile(self.archive) as pack,
                lzma.open(pack.open(f"{name}.xz")) as source,
                path.open("wb") as target,
            ):
                shutil.copyfileobj(source, target)
        return path

    def unpack_entry(self, entry: Case | Race) -> None:
        self.unpack(entry.artifact)
        for run in entry.runs:
            for name in [*run.inputs, *(output.file for output in run.outputs)]:
                self.unpack(name)

    def corbel(self, *arguments: str | Path, launcher: Sequence[str] = ()) -> str:
        return output_of([*launcher, self.folder / PROGRAM, *arguments], self.options.timeout)

    def choose_device(self) -> str:
        """The best that a driver of the pack's targets has, and never one of another driver."""
        print(self.corbel("devices"), f"Targets: {', '.join(self.manifest.targets)}", sep="")
        artifact = self.unpack(self.manifest.cases[0].artifact)
        variants = json.loads(self.corbel("inspect", artifact, "--json"))["variants"]
        drivers = sorted({variant["driver"] for variant in variants})
        devices = json.loads(self.corbel("devices", "--json"))["devices"]
        names = [device["name"] for device in devices if device["driver"] in drivers]
        if not (self.options.device or names):
            raise CommandError(f"this machine has no {' or '.join(drivers)} device; see above")
        device: str = self.options.device or names[0]
        # One message, and not one for each case, if the pack is for another chip.
        self.unpack_entry(self.manifest.cases[0])
        with tempfile.TemporaryDirectory() as outputs:
            self.launch(self.manifest.cases[0], self.manifest.cases[0].runs[0], device, outputs)
        print(f"Device: {device}")
        return device

    def launch(
        self, case: Case, run: Run, device: str, outputs: str, launcher: Sequence[str] = ()
    ) -> None:
        inputs = [word for name in run.inputs for word in ("--input", str(self.folder / name))]
        flags = "--device", device, "--output-dir", outputs
        self.corbel("run", self.folder / case.artifact, *inputs, *flags, launcher=launcher)

    def failure_of(self, case: Case, runs: Sequence[Run], launcher: Sequence[str]) -> str | None:
        for run in runs:
            with tempfile.TemporaryDirectory() as outputs:
                try:
                    self.launch(case, run, self.device, outputs, launcher)
                except CommandError as error:
                    return str(error)
                for i, expected in enumerate(run.outputs):
                    actual = Tensor.load(Path(outputs) / f"output_{i}.npy")
                    if difference := mismatch(actual, expected, self.folder):
                        return f"{expected.file}: {difference}"
        return None

    def count(self, name: str, failure: str | None) -> None:
        if failure:
            print(f"FAIL {name}: {excerpt(failure)}")
        self.tally += Tally(failed=1) if failure else Tally(passed=1)

    def skip(self, name: str, reason: str) -> None:
        print(f"SKIP {name}: {excerpt(reason)}")
        self.tally += Tally(skipped=1)

    def is_chosen(self, entry: Case | Race) -> bool:
        return any(fnmatch.fnmatchcase(entry.name, each) for each in self.options.patterns or "*")

    def run_cases(self, label: str, launcher: Sequence[str] = ()) -> None:
        """Under a launcher, which is slow, only with each case's last inputs."""

        def attempt(case: Case) -> str | None:
            return self.failure_of(case, case.runs[-1:] if launcher else case.runs, launcher)

        cases = list(filter(self.is_chosen, self.manifest.cases))
        print(f"\n{label}: {len(cases)} cases")
        for case in cases:
            self.unpack_entry(case)
        with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MOST_PROCESSES)) as pool:
            for case, failure in zip(cases, pool.map(attempt, cases), strict=True):
                self.count(case.name, failure)

    def results(self) -> None:
        self.run_cases("Results")

    def sanitizer(self) -> None:
        folders = os.pathsep.join([os.environ.get("PATH", ""), "/usr/local/cuda/bin"])
        program = shutil.which("compute-sanitizer", path=folders)
        if not self.device.startswith("cuda") or not program:
            return self.skip("compute-sanitizer", "it needs a CUDA device and the CUDA Toolkit")
        # With an allocation for each buffer, an access that strays into a neighbour is seen.
        launcher = "env", "CORBEL_ALLOCATION_LIMIT=0", program, "--error-exitcode", "99"
        first = self.manifest.cases[0]
        if "not supported" in (refusal := self.failure_of(first, first.runs[:1], launcher) or ""):
            return self.skip("compute-sanitizer", refusal)
        for tool in SANITIZER_TOOLS:
            self.run_cases(f"compute-sanitizer's {tool}", [*launcher, "--tool", tool])
        return None

    def time(self, race: Race) -> Outcome:
        """In a process of its own, which a peer that lacks kernels for this chip may bring down."""

        def attempt(wants_peer: bool) -> Outcome:
            request = json.dumps([race.name, str(self.folder), self.device, wants_peer])
            command = sys.executable, self.archive, "--race", request
            return Outcome(**json.loads(output_of(command, self.options.timeout).splitlines()[-1]))

        self.unpack_entry(race)
        try:
            return attempt(wants_peer=True)
        except CommandError as with_peer:
            try:
                alone = attempt(wants_peer=False)
            except CommandError as error:
                return Outcome(failure=str(error))
            alone.skipped = f"it failed, and Corbel alone did not: {with_peer}"
            return alone
        finally:
            (self.folder / race.artifact).unlink()

    def timings(self) -> None:
        races, rows = list(filter(self.is_chosen, self.manifest.races)), []
        print(f"\nTimings: {len(races)} artifacts")
        for race in races:
            outcome = self.time(race)
            self.count(race.name, outcome.failure)
            if outcome.skipped:
                self.skip(f"the peer of {race.name}", outcome.skipped)
            if not outcome.failure:
                rows.append(row_of(race, outcome, has_goal=self.device.startswith("cuda")))
        if rows:
            print(table(["", "Corbel", "TFLOP/s", "peer", "its time", "speed-up", "goal"], *rows))


def row_of(race: Race, outcome: Outcome, has_goal: bool) -> list[str]:
    rate = f"{2 * race.side**3 / outcome.corbel_ms / 1e9:.1f}" if race.side else "-"
    own = [race.name, f"{outcome.corbel_ms:.3f} ms", rate]
    if not outcome.peer:
        return [*own, "-", "-", "-", "-"]
    speedup, goal = outcome.peer_ms / outcome.corbel_ms, PRODUCT_GOAL if race.side else NETWORK_GOAL
    verdict = f"{goal:.2f}x: {'met' if speedup >= goal else 'missed'}" if has_goal else "-"
    return [*own, outcome.peer, f"{outcome.peer_ms:.3f} ms", f"{speedup:.2f}x", verdict]


def serve_race(name: str, folder: str, device: str, wants_peer: bool) -> int:
    races = Manifest.decode((Path(folder) / manifest.NAME).read_text()).races
    race = next(race for race in races if race.name == name)
    try:
        outcome = run_race(race, Path(folder), device, wants_peer)
    except RuntimeError as error:
        sys.exit(str(error))
    print(f"\n{json.dumps(asdict(outcome))}")
    return 0


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("patterns", metavar="PATTERN", nargs="*", help="only these, as 'matmul*'")
    parser.add_argument("--device", help="such as cuda:1 (default: the first that suits the pack)")
    parser.add_argument("--skip", choices=STAGES, action="append", default=[], help="a stage")
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=float, default=300, help="for one process"
    )


def main(archive: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--race", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.race:
        return serve_race(*options.race)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    os.environ.setdefault("CORBEL_CACHE_DIR", "")
    with tempfile.TemporaryDirectory() as folder:
        try:
            checker = Checker(archive, Path(folder), options)
            for stage in STAGES:
                if stage in options.skip:
                    checker.skip(stage, "as asked")
                else:
                    getattr(checker, stage)()
        except CommandError as error:
            sys.exit(f"error: {str(error).removeprefix('error: ')}")
        except (zipfile.BadZipFile, lzma.LZMAError, EOFError) as error:
            sys.exit(f"error: {archive} is damaged: {error}; copy it again")
        except OSError as error:
            sys.exit(f"error: cannot unpack into {folder}: {error.strerror}; set TMPDIR")
    print(f"\n{checker.tally}")
    return checker.tally.exit_status
