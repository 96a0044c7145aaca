"""Builds the wheel into build/wheel, and tries it in a new environment that cannot see LLVM."""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmark.models import MODELS
from devtools.project import BUILD, ROOT

MAX_BYTES = 100_000_000

PROGRAM = """
import numpy as np, sys, corbel
ids = np.array([[101, 7592, 2088, 102]])
np.savez("in.npz", input_ids=ids, attention_mask=ids * 0 + 1, token_type_ids=ids * 0)
np.save("python.npy", corbel.compile(sys.argv[1])(**np.load("in.npz")))
"""
COMPARISON = "import numpy as np; assert (np.load('python.npy') == np.load('output_0.npy')).all()"

# Within a mount namespace, which ends with the commands.
HIDE_LLVM = """
for folder in /usr/lib/llvm-*; do mount -t tmpfs none "$folder"; done
for file in /usr/lib/*/lib{LLVM,MLIR,protobuf,icu}*.so*; do
  [[ ! -f $file ]] || mount --bind /dev/null "$file"
done
"""


def build() -> Path:
    folder = BUILD / "wheel"
    for old in folder.glob("*.whl"):
        old.unlink()
    # A folder that is kept makes the next build incremental.
    options = ["--no-deps", f"--wheel-dir={folder}", f"--config-settings=build-dir={folder}/cmake"]
    subprocess.check_call([sys.executable, "-m", "pip", "wheel", *options, ROOT])
    return next(folder.glob("*.whl"))


def try_out(requirement: str) -> None:
    """Compiles and runs MiniLM from Python and from the command line, and verifies it."""
    model = str(MODELS["minilm"].file())
    commands = [
        ["python", "-c", PROGRAM, model],
        ["corbel", "compile", model, "-o", "model.corbel"],
        ["corbel", "run", "model.corbel", "--input", "in.npz", "--output-dir", "."],
        ["python", "-c", COMPARISON],
        ["corbel", "verify", model, "--input", "in.npz"],
    ]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call([sys.executable, "-m", "venv", folder])
        # Older versions of pip take no extras with a local URL of git's.
        for each in requirement, "corbel[verify]":
            subprocess.check_call([f"{folder}/bin/pip", "install", each])
        subprocess.check_call(
            ["unshare", "-rm", "bash", "-ec", HIDE_LLVM + "\n".join(map(shlex.join, commands))],
            cwd=folder,
            env={"PATH": f"{folder}/bin:/usr/bin:/bin", "HOME": folder},
        )


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev wheel", description=__doc__)
    parser.add_argument("--git", action="store_true", help="try `pip install git+file://` instead")
    try:
        if parser.parse_args().git:
            try_out(f"git+{ROOT.as_uri()}")
            return 0
        wheel = build()
        try_out(wheel.as_uri())
    except subprocess.CalledProcessError as error:
        sys.exit(f"error: {error.cmd[0]} failed")
    print(f"{wheel} has {wheel.stat().st_size / 1e6:.1f} MB")
    return int(wheel.stat().st_size >= MAX_BYTES)


if __name__ == "__main__":
    sys.exit(main())
