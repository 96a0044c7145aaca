"""Usage: import_text.py FILE [FLAG...]

Imports each model that FILE has in ONNX's text syntax, and prints its graph or its error. Lines of
`# -----` stand between models. One without a header of its own is for opset 21.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx

HEADER = '<ir_version: 10, opset_import: ["" : 21]>\n'

with tempfile.TemporaryDirectory() as folder:
    for part in Path(sys.argv[1]).read_text().split("# -----\n"):
        text = re.sub(r"(?m)^\s*#.*$", "", part).strip()
        model = onnx.parser.parse_model(text if text.startswith("<") else HEADER + text)
        onnx.save(model, Path(folder) / "model.onnx")
        command = ["corbel-import", "model.onnx", *sys.argv[2:]]
        status = subprocess.run(command, cwd=folder, stderr=subprocess.STDOUT).returncode
        if status not in (0, 1):
            sys.exit(f"corbel-import ended with status {status}")
