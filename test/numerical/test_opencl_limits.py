"""What OpenCL promises less of than PoCL gives, and where its C is narrower than ONNX."""

import re

import numpy as np

from devtools.project import corbel
from graphs import Input, op, to_model
from harness import Configuration, Harness

OPENCL = Configuration("opencl", "--target opencl", run_flags="--device opencl")


def test_a_size_that_is_computed_from_a_large_step(tmp_path):
    x = Input("n", 3)
    y = op.Concat(op.Slice(x, [0], [2**63 - 1], [0], [2**31 - 1]), x, axis=0)
    Harness(OPENCL, tmp_path).check(y, lambda x: np.concatenate([x[:1], x]), n=[7])


def test_arguments_fit_in_a_kilobyte(tmp_path):
    terms = [Input(4) for _ in range(200)]
    Harness(OPENCL, tmp_path).check(op.Sum(*terms), lambda *terms: sum(terms))
    source = corbel("compile", tmp_path / "model.onnx", "--target", "opencl", "--emit", "asm")
    counts = [len(found.split(",")) for found in re.findall(r"__kernel [^)]*", source)]
    assert 64 < max(counts) <= 1024 / 8


def test_a_device_with_small_workgroups_takes_the_variant_that_fits(tmp_path):
    harness = Harness(Configuration("both", "--target opencl,opencl:cpu"), tmp_path)
    harness.compile(to_model([op.Neg(Input(4096))])[0])
    for items, variant in ("256", "opencl variant"), ("128", "opencl:cpu variant"):
        device = ["oclgrind", "--max-wgsize", items]
        flags = "--generate", "--output-dir", tmp_path / "out"
        assert variant in corbel("run", harness.artifact, *flags, launcher=device)
