"""Formats all C++ and Python in place."""

import argparse
import subprocess
import sys
from pathlib import Path

from devtools.project import ROOT

CLANG_FORMAT = "clang-format-22"
RUFF = (sys.executable, "-m", "ruff")


def c_family_files() -> list[Path]:
    """Every C and C++ file of the project, committed or not."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listing = subprocess.check_output([*command, "*.c", "*.cpp", "*.h", "*.hpp"], cwd=ROOT)
    paths = {ROOT / name for name in listing.decode().split("\0") if name}
    return sorted(path for path in paths if path.exists())


def main() -> int:
    argparse.ArgumentParser(prog="tools/dev format", description=__doc__).parse_args()
    statuses = [
        subprocess.call([CLANG_FORMAT, "-i", *c_family_files()], cwd=ROOT),
        subprocess.call([*RUFF, "check", "--quiet", "--select=I", "--fix"], cwd=ROOT),
        subprocess.call([*RUFF, "format"], cwd=ROOT),
    ]
    return 1 if any(statuses) else 0


if __name__ == "__main__":
    sys.exit(main())
