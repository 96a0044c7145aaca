"""Simulates one token through layers of Llama-3-8B's widths, in fp16, on 1, 2 and 4 chips."""

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from benchmark.llama import LLAMA_3_8B, decoder
from devtools.project import corbel

PATIENCE_SECONDS = 1200


def write_model(folder: Path, layers: int) -> Path:
    """Time does not depend on the weights' values, so all of them are one file of zeros."""
    with (folder / "zeros").open("wb") as zeros:
        zeros.truncate(2 * max(map(math.prod, LLAMA_3_8B.matrices().values())))

    def matrix(name: str, shape: tuple[int, int]) -> onnx.TensorProto:
        tensor = onnx.TensorProto(name=name, data_type=onnx.TensorProto.FLOAT16, dims=shape)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="zeros")
        tensor.external_data.add(key="length", value=str(2 * math.prod(shape)))
        return tensor

    model = decoder(LLAMA_3_8B, layers, np.float16, matrix)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev bench-chips", description=__doc__)
    parser.add_argument("--target", default="npu", help="the machine (default: npu)")
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--past", type=int, default=127, help="tokens in the cache")
    parser.add_argument("--chips", type=int, nargs="+", default=[1, 2, 4])
    options = parser.parse_args()

    print("| chips | simulated time | speed-up | read from a chip's DRAM | in collectives |")
    print("|--:|--:|--:|--:|--:|")
    times = []
    with tempfile.TemporaryDirectory() as name:
        model, artifact = write_model(Path(name), options.layers), Path(name) / "model.corbel"
        for chips in options.chips:
            flags = f"--target {options.target} --tensor-parallel {chips} --dim batch=1 --dim seq=1"
            corbel("compile", model, "-o", artifact, *flags.split(), timeout=PATIENCE_SECONDS)
            flags = f"--timing-only --json --dim past={options.past}"
            report = json.loads(corbel("bench", artifact, *flags.split(), timeout=PATIENCE_SECONDS))
            run = report["simulation"]
            linked = sum(
                step["cycles"] for step in run["layers"] if step["kind"].startswith("all_")
            )
            times.append(report["median_ms"])
            print(
                f"| {chips} | {times[-1]:.3f} ms | {times[0] / times[-1]:.2f}x "
                f"| {run['dram_read_bytes'] / 1e6:.0f} MB | {linked / run['cycles']:.1%} |"
            )
    return 0


if __name__ == "__main__":
    sys.exit(main())
