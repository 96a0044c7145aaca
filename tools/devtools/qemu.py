"""Cross-compiles the corbel command for AArch64, and runs it under qemu."""

import fcntl
import functools
import platform
import shlex
import subprocess
from pathlib import Path

from devtools.project import BUILD, CORES, ROOT

FOLDER = BUILD / "aarch64-unoptimised"
# Where Debian's cross packages put the C and C++ libraries.
LIBRARIES = "/usr/aarch64-linux-gnu"


def is_foreign(target: str) -> bool:
    return target.startswith("aarch64") and platform.machine() != "aarch64"


def processor_for(target: str) -> str:
    """The oldest of qemu's that runs the target, so that any later instruction faults."""
    extensions = target.split("+")
    if "bf16" in extensions:
        return "max"
    return "neoverse-n1" if "dotprod" in extensions else "cortex-a53"


@functools.cache
def cross_compiled(program: str) -> Path:
    """Brings a program up to date. Tests call this from several processes at once."""

    def cmake(*arguments: str | Path) -> None:
        result = subprocess.run(["cmake", *arguments], cwd=ROOT, capture_output=True, text=True)
        if result.returncode != 0:
            raise RuntimeError(f"cannot build for AArch64:\n{result.stdout}{result.stderr}")

    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (FOLDER / "build.ninja").exists():
            unoptimised = f"-DCMAKE_PROJECT_INCLUDE={ROOT}/tools/cmake/Unoptimised.cmake"
            cmake("--preset", "aarch64", "-B", FOLDER, unoptimised)
        cmake("--build", FOLDER, "--parallel", str(CORES), "--target", program)
    return FOLDER / "bin" / program


def launcher(target: str, program: str = "corbel") -> list[str]:
    """Runs the AArch64 program in place of the native one, which the shell takes for its $0."""
    qemu = [
        "qemu-aarch64",
        "-cpu",
        processor_for(target),
        "-L",
        LIBRARIES,
        str(cross_compiled(program)),
    ]
    return ["sh", "-c", f'exec {shlex.join(qemu)} "$@"']
