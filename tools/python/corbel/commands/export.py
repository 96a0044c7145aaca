"""Writes a model for inference, with the weights of a training checkpoint."""

import argparse
from pathlib import Path

from corbel._checkpoint import Checkpoint
from corbel._errors import ArgumentError
from corbel._export import export
from corbel._source import Source, locate


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="corbel export", description=__doc__)
    parser.add_argument(
        "model", metavar="MODEL", help="the ONNX file, folder or id that was trained"
    )
    parser.add_argument("checkpoint", metavar="CHECKPOINT", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="a file, or a folder")
    options = parser.parse_args(arguments)
    if options.output.exists() and options.output.samefile(options.checkpoint):
        raise ArgumentError(f"{options.output} is the checkpoint itself; name another file with -o")
    export(Source(locate(options.model)), Checkpoint.read(options.checkpoint), options.output)
    return 0
