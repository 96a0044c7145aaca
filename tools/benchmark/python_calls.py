"""Times a small call and a cold start, with `import corbel as ort` and with ONNX Runtime."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

import corbel
from benchmark.models import MODELS
from benchmark.peer import PEER
from benchmark.table import table
from benchmark.timing import alternate

ROUNDS = 8
# Enough for the clock's own cost to vanish.
CALLS = 100
# The widths of the layers: a call that is all overhead, and one with some arithmetic.
NETWORKS = (16, 32, 32, 4), (64, 128, 128, 10)

FIRST_RESULT = """
import sys, numpy as np, {} as ort
ort.InferenceSession(sys.argv[1]).run(None, dict(np.load(sys.argv[2])))
print(flush=True)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def perceptron(widths: tuple[int, ...]) -> bytes:
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
        mlp (float[batch, {widths[0]}] x) => (float[batch, {widths[3]}] y) {{
          a = Gemm(x, w0, b0)  b = Relu(a)  c = Gemm(b, w1, b1)  d = Relu(c)
          y = Gemm(d, w2, b2) }}""")
    random = np.random.default_rng(0)
    for i in range(3):
        for name, shape in (f"w{i}", widths[i : i + 2]), (f"b{i}", widths[i + 1 : i + 2]):
            values = random.standard_normal(shape, np.float32) / widths[i] ** 0.5
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model.SerializeToString()


def time_calls(widths: tuple[int, ...]) -> list[float]:
    feeds = {"x": np.ones((1, widths[0]), np.float32)}
    sessions = [engine.InferenceSession(perceptron(widths)) for engine in (corbel, onnxruntime)]
    ours, theirs = (session.run(None, feeds)[0] for session in sessions)
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)

    def calls(session: Any) -> Callable[[], None]:
        def run() -> None:
            for _ in range(CALLS):
                session.run(None, feeds)

        return run

    return [seconds / CALLS for seconds in alternate(list(map(calls, sessions)), ROUNDS)]


def start(engine: str, model: Path, inputs: Path) -> tuple[float, int]:
    """The seconds to the first result, and the peak of resident bytes."""
    began = time.perf_counter()
    command: list[str | Path] = [sys.executable, "-c", FIRST_RESULT.format(engine), model, inputs]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout
        child.stdout.readline()
        return time.perf_counter() - began, int(child.stdout.readline()) * 1024


def row(what: str, unit: str, ours: float, theirs: float) -> list[str]:
    return [what, f"{ours:.3g} {unit}", f"{theirs:.3g} {unit}", f"{theirs / ours:.2f}x"]


def main() -> None:
    argparse.ArgumentParser(prog="tools/dev bench-python", description=__doc__).parse_args()
    bert, rows = MODELS["bert_base"], []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CORBEL_CACHE_DIR"] = scratch
        for widths in NETWORKS:
            times = (seconds * 1e6 for seconds in time_calls(widths))
            rows.append(row(f"a call of an MLP, {'-'.join(map(str, widths))}", "µs", *times))
        np.savez(inputs := Path(scratch) / "inputs.npz", allow_pickle=False, **bert.inputs())
        engines = "corbel", "onnxruntime"
        first, *later = ([start(x, bert.file(), inputs) for x in engines] for _ in range(ROUNDS))
    seconds = (statistics.median(each[i][0] for each in later) for i in range(2))
    rows += [
        row("BERT-base's first result", "s", *seconds),
        row("its peak memory", "MB", *(max(each[i][1] for each in later) / 1e6 for i in range(2))),
        row("the same with an empty cache", "s", first[0][0], first[1][0]),
    ]
    print(table(["", "Corbel", PEER, "ratio"], *rows))


if __name__ == "__main__":
    main()
