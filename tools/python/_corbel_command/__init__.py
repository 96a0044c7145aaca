"""The wheel's `corbel` command. It lies outside the package so as not to import NumPy."""

import os
import sys


def main() -> None:
    # pathlib would add a tenth to the time of a short command.
    program = os.path.join(os.path.dirname(__path__[0]), "corbel", "bin", "corbel")  # noqa: PTH118, PTH120
    # The program comes back to this interpreter for the subcommands that are written in Python.
    os.execve(program, [program, *sys.argv[1:]], {**os.environ, "CORBEL_PYTHON": sys.executable})
