"""Runs clang-format and clang-tidy on all C++, ruff on all Python and mypy on Python source."""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from devtools.format import CLANG_FORMAT, RUFF, c_family_files
from devtools.project import BUILD, CORES, ROOT
from devtools.tally import Tally

Command = Sequence[str | Path]


def passes(command: Command) -> bool:
    """Runs a linter, and shows its output only if it objects."""
    result = subprocess.run(command, cwd=ROOT, capture_output=True, errors="replace")
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="")
    return result.returncode == 0


def clang_tidy(folder: Path = ROOT) -> Command:
    """Checks the source files that follow, and the headers that they include from `folder`."""
    subprocess.run(
        ["cmake", "--build", BUILD, "--target", "tidy-own-code"],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    plugin, headers = BUILD / "lib" / "libtidy-own-code.so", f"^{re.escape(str(folder))}/"
    return ["clang-tidy-22", "--quiet", f"--load={plugin}", f"--header-filter={headers}"]


def clang_tidy_commands(files: Sequence[Path]) -> list[Command]:
    """One command for each source file; a header is checked where it is included."""
    database = json.loads((BUILD / "compile_commands.json").read_text())
    built = {Path(entry["file"]).resolve() for entry in database}
    sources = [path for path in files if path.suffix in (".c", ".cpp")]
    for path in sources:
        if path not in built:
            print(f"note: {path} is not built, so clang-tidy guesses its flags")
    # The longest first, so that no core is left alone with one at the end.
    sources.sort(key=lambda path: -path.stat().st_size)
    tidy = clang_tidy()
    return [[*tidy, "-p", BUILD, path] for path in sources]


def lint(under: Sequence[Path] = (ROOT,)) -> Tally:
    """Counts each linter as one test. `under` narrows the C++ files, which take the time."""
    files = [path for path in c_family_files() if any(map(path.is_relative_to, under))]
    linters: dict[str, list[Command]] = {
        "clang-format": [[CLANG_FORMAT, "--dry-run", "--Werror", path] for path in files],
        "ruff check": [[*RUFF, "check"]],
        "ruff format": [[*RUFF, "format", "--diff"]],
        "mypy": [[sys.executable, "-m", "mypy"]],
        "clang-tidy": clang_tidy_commands(files),
    }
    tally = Tally()
    with ThreadPoolExecutor(CORES) as pool:
        for name, commands in linters.items():
            clean = all(list(pool.map(passes, commands)))
            print(f"{'ok  ' if clean else 'FAIL'} {name}")
            tally += Tally(passed=1) if clean else Tally(failed=1)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev lint", description=__doc__)
    parser.add_argument(
        "paths", metavar="PATH", type=Path, nargs="*", help="check only the C++ under these"
    )
    paths = parser.parse_args().paths
    if missing := [str(path) for path in paths if not path.exists()]:
        parser.error(f"not found: {', '.join(missing)}")
    tally = lint([path.resolve() for path in paths] or [ROOT])
    print(tally)
    return tally.exit_status


if __name__ == "__main__":
    sys.exit(main())
