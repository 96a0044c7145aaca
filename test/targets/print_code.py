"""Usage: print_code.py FILE FLAG...

Prints the source or assembly for the model that FILE has in ONNX's text syntax.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import onnx

with tempfile.NamedTemporaryFile(suffix=".onnx") as model:
    onnx.save(onnx.parser.parse_model(Path(sys.argv[1]).read_text()), model.name)
    sys.exit(subprocess.call(["corbel-compile", model.name, "--emit=asm", *sys.argv[2:]]))
