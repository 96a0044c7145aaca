"""Checks Corbel on this machine's NVIDIA or AMD GPU: makes a pack for it, and runs that."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from devtools.project import corbel
from gpucheck.pack import Request, write_pack
from gpucheck.packed.main import add_options


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev check-gpu", description=__doc__)
    add_options(parser)
    options = parser.parse_args()
    devices = [
        device
        for device in json.loads(corbel("devices", "--json"))["devices"]
        if options.device in (device["name"], device["driver"])
        or (not options.device and device["driver"] in ("cuda", "hip"))
    ]
    if not devices:
        sys.exit(
            f"error: there is no {options.device or 'cuda or hip'} device:\n{corbel('devices')}"
        )
    with tempfile.TemporaryDirectory() as folder:
        pack = Path(folder) / "gpu-check.pyz"
        timings = "timings" not in options.skip
        write_pack(Request(devices[0]["target"], options.patterns, timings=timings), pack)
        # The user's own Python is the one that may have PyTorch.
        return subprocess.call(["python3", pack, *sys.argv[1:], "--device", devices[0]["name"]])


if __name__ == "__main__":
    sys.exit(main())
