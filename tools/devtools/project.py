"""Where things are in the source and build trees, and how to start the corbel command."""

import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
# The build whose programs are tested. Libraries that Python loads are always the default one's.
TESTED = Path(os.environ.get("CORBEL_SANITIZED_BUILD", BUILD))
IS_SANITIZED = TESTED != BUILD
CORBEL = TESTED / "bin" / "corbel"
LIBCORBEL = BUILD / "lib" / "libcorbel.so"

CORES = len(os.sched_getaffinity(0))

# Far above any real compile or run of a test's model: it is there to end a hang.
TIMEOUT_SECONDS = 120.0


class CorbelError(Exception):
    """A corbel command that failed. `status` is None if it had to be stopped."""

    def __init__(self, command: str, status: int | None, stderr: str) -> None:
        self.status, self.stderr = status, stderr
        if status is None:
            ending = "timed out"
        elif status < 0:
            ending = f"was killed by {signal.Signals(-status).name}"
        else:
            ending = f"exited with {status}"
        super().__init__(f"{command} {ending}: {stderr.strip()}".removesuffix(": "))


def isolating(guard: str = "") -> list[str]:
    """A launcher that gives each buffer an allocation of exactly its size, and guards that side."""
    return ["env", "CORBEL_ALLOCATION_LIMIT=0", f"CORBEL_GUARD_PAGES={guard}"]


def corbel(
    *arguments: str | Path,
    cwd: Path | None = None,
    timeout: float = TIMEOUT_SECONDS,
    launcher: Sequence[str] = (),
) -> str:
    """Runs corbel, under `launcher` if there is one, and returns its standard output."""
    command = str(arguments[0]) if arguments else "corbel"
    try:
        result = subprocess.run(
            [*launcher, CORBEL, *arguments],
            cwd=cwd,
            # Test models run once, so caching their device programs would only fill the disk.
            env={"CORBEL_CACHE_DIR": "", **os.environ},
            timeout=timeout,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
    except subprocess.TimeoutExpired:
        raise CorbelError(command, None, "") from None
    if result.returncode != 0:
        raise CorbelError(command, result.returncode, result.stderr)
    return result.stdout
