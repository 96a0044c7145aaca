"""Measures one model on the CPU beside its peers, and tabulates such results."""

import statistics
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmark.accuracy import Accuracy, Session, check_seam, outputs_for, reference_for
from benchmark.cpu_peers import Peer
from benchmark.flops import count_flops, measure_peak
from benchmark.measure import Result, measure_compile
from benchmark.models import MODELS
from benchmark.suites import Case
from benchmark.table import table
from benchmark.timing import alternate
from devtools.libcorbel import CorbelSession
from devtools.project import CORES, corbel

CORBEL, UNQUANTIZED = "Corbel", "Corbel in fp32"


@dataclass
class Speed:
    case: str
    threads: int
    flops: int
    # By engine, for those that could run the case.
    ms: dict[str, float] = field(default_factory=dict)
    # By peer: why it could not, or how its outputs differ.
    problems: dict[str, str] = field(default_factory=dict)
    peak_gflops: float = 0.0

    def speedup(self, rival: str) -> float:
        return self.ms[rival] / self.ms[CORBEL]

    def open_peers(
        self, peers: Sequence[Peer], model: Path, check: Callable[[Session], Accuracy]
    ) -> dict[str, Session]:
        """Sessions that are ready to time. A peer with wrong outputs is among them."""
        sessions = {}
        for peer in peers:
            try:
                session = peer.open(model, self.threads)
                if wrong := check(session).mismatches:
                    self.problems[peer.name] = f"its outputs differ {wrong[0]}"
                sessions[peer.name] = session
            except Exception as error:  # Each library has types of its own.
                self.problems[peer.name] = f"it cannot run: {' '.join(str(error).split()):.300}"
        return sessions

    def time(self, sessions: dict[str, Session], target: str, rounds: int) -> None:
        peaks: list[float] = []
        runs = [session.run for session in sessions.values()]
        times = alternate(runs, rounds, lambda: peaks.append(measure_peak(self.threads, target)))
        self.ms = {name: seconds * 1e3 for name, seconds in zip(sessions, times, strict=True)}
        self.peak_gflops = statistics.median(peaks) / 1e9


def measure_on_cpu(
    cases: Sequence[Case],
    peers: Sequence[Peer],
    target: str,
    threads: Sequence[int],
    rounds: int,
    sweep: bool,
    compiles: int,
) -> Result[Speed]:
    """The cases are sizes of one model, and share one artifact."""
    model = MODELS[cases[0].model]
    file, speeds = model.file(), []
    timed = {str(case): model.inputs(*case.sizes) for case in cases}
    swept = list(model.swept_inputs()) if sweep else []
    with tempfile.TemporaryDirectory() as scratch:
        artifact, unquantized = Path(scratch) / "model.corbel", Path(scratch) / "fp32.corbel"
        compiled = measure_compile(file, artifact, target, compiles)
        if model.original:
            corbel("compile", model.original.file(), "-o", unquantized, "--target", target)
        reference = reference_for(model)
        accuracy = reference.check(CorbelSession(artifact, CORES), swept)
        accuracy.add(check_seam(model, target, [*swept, *timed.values()]))
        accuracy.shapes_checked += len(timed)

        for case, inputs in timed.items():
            check = reference.judge(inputs)
            flops = count_flops((model.original or model).file(), inputs)
            for count in threads:
                speed = Speed(case, count, flops)
                sessions: dict[str, Session] = {CORBEL: CorbelSession(artifact, count)}
                accuracy.add(check(sessions[CORBEL]))
                sessions |= speed.open_peers(peers, file, check)
                if model.original:
                    sessions[UNQUANTIZED] = CorbelSession(unquantized, count)
                    outputs_for(sessions[UNQUANTIZED], inputs)
                speed.time(sessions, target, rounds)
                speeds.append(speed)
    return Result(cases[0].model, file.stat().st_size, compiled, accuracy, speeds)


def by_threads(speeds: Sequence[Speed]) -> dict[int, list[Speed]]:
    counts = dict.fromkeys(speed.threads for speed in speeds)
    return {count: [speed for speed in speeds if speed.threads == count] for count in counts}


def rivals_in(speeds: Sequence[Speed]) -> list[str]:
    names = dict.fromkeys(name for speed in speeds for name in (*speed.ms, *speed.problems))
    return [name for name in names if name != CORBEL]


def speedups(speeds: Sequence[Speed], rival: str) -> list[float]:
    return [speed.speedup(rival) for speed in speeds if rival in speed.ms]


def speeds_in(results: Sequence[Result[Speed]]) -> list[Speed]:
    return [speed for result in results for speed in result.speeds]


def geometric_means(results: Sequence[Result[Speed]]) -> dict[int, dict[str, float]]:
    """Of Corbel's speed-ups, by thread count and rival, over the cases that the rival ran."""
    return {
        count: {
            rival: statistics.geometric_mean(ratios)
            for rival in rivals_in(speeds)
            if (ratios := speedups(speeds, rival))
        }
        for count, speeds in by_threads(speeds_in(results)).items()
    }


def speed_table(results: Sequence[Result[Speed]]) -> str:
    rivals, means = rivals_in(speeds_in(results)), geometric_means(results)
    rows = [["model", "threads", CORBEL, "of peak", "FMA peak"]]
    for rival in rivals:
        rows[0] += [rival, "speed-up"]
    for count, speeds in by_threads(speeds_in(results)).items():
        for speed in speeds:
            share = speed.flops / speed.ms[CORBEL] / 1e6 / speed.peak_gflops
            row = [speed.case, str(count), f"{speed.ms[CORBEL]:.2f} ms", f"{share:.0%}"]
            row.append(f"{speed.peak_gflops:.0f} GFLOP/s")
            for rival in rivals:
                mark = "*" if rival in speed.problems else ""
                if rival in speed.ms:
                    row += [f"{mark}{speed.ms[rival]:.2f} ms", f"{speed.speedup(rival):.2f}x"]
                else:
                    row += [f"{mark}-", "-"]
            rows.append(row)
        row = ["geometric mean", str(count), "", "", ""]
        for rival in rivals:
            ran = len(speedups(speeds, rival))
            row.append(f"{ran} of {len(speeds)}" if ran < len(speeds) else "")
            row.append(f"{means[count][rival]:.2f}x" if ran else "-")
        rows.append(row)
    return table(*rows)


def peer_problems(results: Sequence[Result[Speed]]) -> list[str]:
    """The footnotes of the speed table."""
    notes = (
        f"* {peer}, {speed.case}: {problem}"
        for speed in speeds_in(results)
        for peer, problem in speed.problems.items()
    )
    return list(dict.fromkeys(notes))
