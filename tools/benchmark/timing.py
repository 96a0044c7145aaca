"""Times rivals in short alternating rounds, so that drift in the machine treats them alike."""

import statistics
import time
from collections.abc import Callable, Sequence

# Long enough for a steady clock and warm caches, short against the drift of a shared machine.
WARM_UP_SECONDS = 0.05
ROUND_SECONDS = 0.25
MINIMUM_RUNS = 3

# Thread pools spin for a while after a run, and would take cores from the next rival.
IDLE_WINDOW_SECONDS = 0.02
IDLE_LOAD = 0.1
IDLE_PATIENCE_SECONDS = 5.0


def wait_until_idle() -> None:
    """Returns once this process's other threads have gone to sleep."""
    deadline = time.monotonic() + IDLE_PATIENCE_SECONDS
    while time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(IDLE_WINDOW_SECONDS)
        if time.process_time() - before < IDLE_LOAD * IDLE_WINDOW_SECONDS:
            return
    raise RuntimeError("a thread pool keeps spinning, so the timings would not be fair")


def repeat(run: Callable[[], object], seconds: float, at_least: int) -> list[float]:
    """The time of each run."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(times) < at_least:
        run()
        times.append(time.perf_counter() - start)
    return times


def alternate(
    rivals: Sequence[Callable[[], object]],
    rounds: int,
    between_rounds: Callable[[], None] = lambda: None,
) -> list[float]:
    """Each rival's median time in seconds. They take turns at going first."""
    times: list[list[float]] = [[] for _ in rivals]
    order = list(zip(rivals, times, strict=True))
    for _ in range(rounds):
        for run, samples in order:
            wait_until_idle()
            # A run that outlasts a round has no use for warm caches, and is a sample by itself.
            if samples and min(samples) > ROUND_SECONDS:
                samples.extend(repeat(run, 0, at_least=1))
                continue
            slow = min(repeat(run, WARM_UP_SECONDS, at_least=1)) > ROUND_SECONDS
            samples.extend(repeat(run, ROUND_SECONDS, 1 if slow else MINIMUM_RUNS))
        order.reverse()
        wait_until_idle()
        between_rounds()
    return [statistics.median(samples) for samples in times]
