"""`python -m corbel` is the `corbel` command."""

import os
import sys

from corbel._compiler import PROGRAMS

program = str(PROGRAMS / "corbel")
os.execve(program, [program, *sys.argv[1:]], {**os.environ, "CORBEL_PYTHON": sys.executable})
