"""Builds with the sanitizers, and runs the tests on those programs."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from devtools.project import BUILD, CORES, ROOT

OPTIONS = {
    # LLVM's libraries are not instrumented, and would trip over what its headers poison.
    "ASAN_OPTIONS": "abort_on_error=1:allow_user_poisoning=0:detect_container_overflow=0",
    "LSAN_OPTIONS": f"suppressions={ROOT}/test/foreign-leaks.txt:print_suppressions=0",
    "UBSAN_OPTIONS": "abort_on_error=1:print_stacktrace=1",
    "TSAN_OPTIONS": "abort_on_error=1:halt_on_error=1:die_after_fork=0",
}


def build(preset: str, *targets: str) -> Path:
    """Returns the preset's folder."""
    folder = BUILD / preset
    if not (folder / "build.ninja").exists():
        subprocess.check_call(["cmake", "--preset", preset, "--log-level=WARNING"], cwd=ROOT)
    chosen = ["--target", *targets] if targets else []
    subprocess.check_call(["cmake", "--build", folder, "--parallel", str(CORES), *chosen])
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev sanitize", description=__doc__)
    parser.add_argument(
        "preset", choices=["asan", "tsan"], help="asan includes UBSan; tsan has the runtime alone"
    )
    parser.add_argument("suites", metavar="SUITE", nargs="*", help="as for tools/dev test")
    options = parser.parse_args()
    suites = options.suites or (["unit"] if options.preset == "tsan" else [])
    variables = os.environ | {
        "CORBEL_SANITIZED_BUILD": str(build(options.preset)),
        # Python cannot load a module that is instrumented.
        "CORBEL_PYTHON": str(BUILD / "bin" / "corbel-python"),
    }
    # A test may expect a program to fail, so reports go where none can be overlooked.
    with tempfile.TemporaryDirectory() as folder:
        variables |= {name: f"{x}:log_path={folder}/report" for name, x in OPTIONS.items()}
        command = [sys.executable, "-P", "-m", "devtools.test", *suites]
        status = subprocess.call(command, env=variables)
        logs = [file.read_text(errors="replace") for file in Path(folder).iterdir()]
    # The rest are warnings that the emulator's fibers cannot be followed.
    reports = [log for log in logs if re.search("SUMMARY:|ERROR:|runtime error:", log)]
    print(*reports, f"{len(reports)} reports from the sanitizers", sep="\n")
    return 1 if reports else status


if __name__ == "__main__":
    sys.exit(main())
