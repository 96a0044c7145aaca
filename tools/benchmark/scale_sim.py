"""Compares the simulated NPU's array cycles with SCALE-Sim's: `tools/dev bench-scalesim`."""

import argparse
import csv
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from devtools.project import BUILD, ROOT, corbel

ENVIRONMENT = BUILD / "scalesim-environment"
TOLERANCE = 0.1
ROWS, COLUMNS = 32, 64


@dataclass(frozen=True)
class Layer:
    """A convolution of an image that has its padding already, or with one column a product."""

    height: int
    width: int
    window: int
    channels: int
    filters: int
    stride: int = 1

    @property
    def product(self) -> tuple[int, int, int]:
        """Rows, depth and columns."""
        down, across = ((x - self.window) // self.stride + 1 for x in (self.height, self.width))
        return down * across, self.window**2 * self.channels, self.filters


LAYERS = {
    "ResNet-50 stem, 7x7": Layer(229, 229, 7, 3, 64, stride=2),
    "ResNet-50 stage 1, 3x3": Layer(58, 58, 3, 64, 64),
    "ResNet-50 stage 1, 1x1": Layer(56, 56, 1, 64, 256),
    "ResNet-50 stage 2, 3x3": Layer(30, 30, 3, 128, 128),
    "ResNet-50 stage 3, 1x1": Layer(14, 14, 1, 1024, 256),
    "ResNet-50 stage 3, 3x3": Layer(16, 16, 3, 256, 256),
    "ResNet-50 stage 4, 1x1": Layer(7, 7, 1, 512, 2048),
    "ResNet-50 classifier": Layer(1, 1, 1, 2048, 1000),
    "BERT-base projection": Layer(128, 1, 1, 768, 768),
    "MiniLM feed-forward": Layer(128, 1, 1, 384, 1536),
}

# Weight-stationary, with whatever bandwidth keeps the array from stalling.
CONFIGURATION = f"""
[general]
run_name = run
[run_presets]
InterfaceBandwidth = CALC
UseRamulatorTrace = False
[architecture_presets]
ArrayHeight = {ROWS}
ArrayWidth = {COLUMNS}
Dataflow = ws
IfmapSramSzkB = 4096
FilterSramSzkB = 4096
OfmapSramSzkB = 4096
IfmapOffset = 0
FilterOffset = 10000000
OfmapOffset = 20000000
ReadRequestBuffer = 32
WriteRequestBuffer = 32
[layout]
IfmapCustomLayout = False
IfmapSRAMBankBandwidth = 10
IfmapSRAMBankNum = 10
IfmapSRAMBankPort = 2
FilterCustomLayout = False
FilterSRAMBankBandwidth = 10
FilterSRAMBankNum = 10
FilterSRAMBankPort = 2
[sparsity]
SparsitySupport = false
"""

# Its command has no way to leave out the traces, which take gigabytes.
RUN_PEER = """
from scalesim.scale_sim import scalesim
scalesim(True, False, "array.cfg", "layer.csv", "layout.csv").run_scale(".")
"""


def peer_cycles(layer: Layer, folder: Path) -> int:
    sizes = (layer.height, layer.width, layer.window, layer.window, layer.channels, layer.filters)
    (folder / "array.cfg").write_text(CONFIGURATION)
    (folder / "layer.csv").write_text(f"\nlayer,{','.join(map(str, sizes))},{layer.stride},\n")
    (folder / "layout.csv").write_text("\n")
    subprocess.check_call(
        [ENVIRONMENT / "bin" / "python", "-c", RUN_PEER], cwd=folder, stdout=sys.stderr
    )
    with (folder / "run" / "COMPUTE_REPORT.csv").open() as file:
        (report,) = csv.DictReader(file, skipinitialspace=True)
    return int(report["Total Cycles"]) - int(report["Stall Cycles"])


def model_of(layer: Layer) -> onnx.ModelProto:
    if layer.width == 1:
        node = helper.make_node("MatMul", ["x", "w"], ["y"])
        image, filters = [layer.height, layer.channels], [layer.channels, layer.filters]
    else:
        node = helper.make_node("Conv", ["x", "w"], ["y"], strides=[layer.stride] * 2)
        image = [1, layer.channels, layer.height, layer.width]
        filters = [layer.filters, layer.channels, layer.window, layer.window]
    weights = np.random.default_rng(0).standard_normal(filters).astype(np.float16)
    graph = helper.make_graph(
        [node],
        "layer",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT16, image)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT16, None)],
        [numpy_helper.from_array(weights, "w")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def one_tile(weight_buffers: int) -> str:
    """The default preset's description, with one tile."""
    text = corbel("devices", "--machine", "atom")
    for table, rows, columns in (("tiles", 1, 1), ("array", ROWS, COLUMNS)):
        shape = f"[{table}]\nrows = {rows}\ncolumns = {columns}"
        text = re.sub(rf"\[{table}\]\nrows.*\ncolumns.*", shape, text)
    return re.sub(r"weight_buffers = \d", f"weight_buffers = {weight_buffers}", text)


def own_cycles(layer: Layer, folder: Path, weight_buffers: int) -> int:
    """Compiles the layer, and counts the cycles in which the array loads, multiplies or drains."""
    onnx.save(model_of(layer), folder / "layer.onnx")
    (folder / "tile.toml").write_text(one_tile(weight_buffers))
    corbel("compile", "layer.onnx", "-o", "layer.corbel", "--target", "npu:tile.toml", cwd=folder)
    report = json.loads(corbel("bench", "layer.corbel", "--timing-only", "--json", cwd=folder))
    return int(report["simulation"]["array_cycles"])


def main() -> int:
    argparse.ArgumentParser(prog="tools/dev bench-scalesim", description=__doc__).parse_args()
    requirements = Path(__file__).with_name("scalesim-requirements.txt")
    subprocess.check_call([ROOT / "tools/devtools/environment.sh", ENVIRONMENT, requirements])
    print("| layer | rows, depth, columns | SCALE-Sim | Corbel | difference | as on `atom` |")
    print("|---|---|--:|--:|--:|--:|")
    agreeing = 0
    for name, layer in LAYERS.items():
        with tempfile.TemporaryDirectory() as folder:
            # SCALE-Sim takes a convolution as one product, on an array with one weight buffer.
            rows, depth, columns = layer.product
            alike = own_cycles(Layer(rows, 1, 1, depth, columns), Path(folder), weight_buffers=1)
            preset = own_cycles(layer, Path(folder), weight_buffers=2)
            peer = peer_cycles(layer, Path(folder))
        difference = alike / peer - 1
        agreeing += abs(difference) <= TOLERANCE
        sizes = ", ".join(map(str, layer.product))
        print(f"| {name} | {sizes} | {peer:,} | {alike:,} | {difference:+.1%} | {preset:,} |")
    print(f"\n{agreeing} of {len(LAYERS)} layers are within {TOLERANCE:.0%}")
    return 0 if agreeing == len(LAYERS) else 1


if __name__ == "__main__":
    sys.exit(main())
