"""One artifact for several GPUs: what it holds, and what each emulated machine takes from it."""

import json

import numpy as np
import onnx
import pytest

from devtools.emulator import Emulator
from devtools.project import CorbelError, corbel
from graphs import Input, op, reseed, to_model, weight


class Build:
    """Two dense layers, compiled for `targets`."""

    def __init__(self, folder, targets, *flags):
        reseed("two layers")
        first, bias, second = weight(40, 72, fan_in=40), weight(72), weight(72, 24, fan_in=72)
        graph = op.Relu(Input("batch", 40) @ first + bias) @ second
        onnx.save(to_model([graph])[0], folder / "model.onnx")
        x = weight(5, 40)
        np.save(folder / "x.npy", x)
        self.expected = np.maximum(x.astype(np.float64) @ first + bias, 0) @ second
        self.folder, self.artifact = folder, folder / "model.corbel"
        flags += ("--target", targets, *Emulator(["any"], folder).compile_flags())
        corbel("compile", folder / "model.onnx", "-o", self.artifact, *flags)
        self.report = json.loads(corbel("inspect", self.artifact, "--json"))

    def run(self, chip, *flags, **versions):
        """Checks the result, and returns what the command says."""
        flags += ("--input", self.folder / "x.npy", "--output-dir", self.folder / "out")
        launcher = Emulator([chip], self.folder, **versions).launcher()
        said = corbel("run", self.artifact, *flags, launcher=launcher)
        result = np.load(self.folder / "out" / "output_0.npy")
        np.testing.assert_allclose(result, self.expected, rtol=1e-4, atol=5e-5)
        return said

    def extract(self):
        corbel("inspect", self.artifact, "--extract", self.folder / "code")
        return {path.name: path.read_bytes() for path in (self.folder / "code").iterdir()}


def test_a_matching_cubin_else_the_ptx(tmp_path):
    build = Build(tmp_path, "sm_80")
    if not build.report["variants"][0]["binary_bytes"]:
        pytest.skip("ptxas is not installed")
    assert "sm_80 variant as cubin" in build.run("sm_80")
    assert "sm_80 variant as cubin" in build.run("sm_89")
    assert "sm_80 variant as PTX" in build.run("sm_90")
    # This driver is older than any ptxas that knows all the targets, and refuses its cubin.
    assert "sm_80 variant as PTX" in build.run("sm_80", cuda="11.8")
    files = build.extract()
    assert files["variant_0_sm_80.cubin"].startswith(b"\x7fELF")
    assert b".target sm_80" in files["variant_0_sm_80.ptx"]


def test_ptx_alone(tmp_path):
    build = Build(tmp_path, "sm_86", "--ptxas", "none")
    assert "sm_86 variant as PTX" in build.run("sm_86")
    assert list(build.extract()) == ["variant_0_sm_86.ptx"]


def test_a_steady_inference_is_one_graph_launch(tmp_path):
    build = Build(tmp_path, "sm_86", "--ptxas", "none")
    launcher = Emulator(["sm_86"], tmp_path).launcher()
    report = json.loads(corbel("bench", build.artifact, "--json", launcher=launcher))
    assert len(build.report["variants"][0]["launches"]) > 1
    assert (report["launches"], report["emulated"]) == (1, True)


def test_one_artifact_runs_on_each_of_six_targets(tmp_path):
    gpus = ["sm_86", "sm_120", "gfx1032", "gfx942"]
    build = Build(tmp_path, ",".join(["cpu", "opencl", *gpus]))
    for chip in gpus:
        assert f":0 ({chip} variant" in build.run(chip)
    for device in ("cpu", "opencl"):
        assert f"ran on {device}" in build.run("sm_86", "--device", device)

    # The bias is packed for none, so all share it. A matrix is shared where the panels agree.
    groups = build.report["weights"]
    assert len(groups[0]["targets"]) == 6
    for chip in gpus:
        assert sum(group["count"] for group in groups if chip in group["targets"]) == 3
    stored, count = (sum(group[key] for group in groups) for key in ("bytes", "count"))
    assert stored <= build.report["weight_bytes"] < stored + 64 * count
    assert ", ".join(gpus) in corbel("inspect", build.artifact)
    assert build.extract()["variant_5_gfx942.hsaco"].startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("precision", "targets"),
    # In fp32, gfx942 alone has a matrix instruction, whose weights run along the depth.
    [("fp16", "sm_86,sm_120,gfx1032,gfx942"), ("fp32", "sm_86,sm_120,gfx1032")],
)
def test_gpus_share_all_their_weights(precision, targets, tmp_path):
    (group,) = Build(tmp_path, targets, "--precision", precision).report["weights"]
    assert group["targets"] == targets.split(",")


def test_the_chip_else_its_family_else_opencl(tmp_path):
    build = Build(tmp_path, "opencl,gfx10-3-generic,gfx1032")
    assert "hip:0 (gfx1032 variant" in build.run("gfx1032", rocm="5.7")
    assert "hip:0 (gfx10-3-generic variant" in build.run("gfx1031")
    assert "ran on opencl" in build.run("gfx1031", rocm="6.1")
    assert "ran on opencl" in build.run("gfx1100")
    with pytest.raises(CorbelError, match="compile the model with --target gfx1100"):
        build.run("gfx1100", "--device", "hip")
