"""The pack that checks a real GPU, tried on the CPU, and the readers of the vendors' reports."""

import os
import subprocess
import sys
import zipfile

import onnx
import pytest

from benchmark import registers
from devtools.project import ROOT
from graphs import Input, to_model, weight


def tool(module, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tools")}
    command = [sys.executable, "-m", module, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def run(pack, *arguments):
    """In a Python that can import nothing but its own library."""
    command = [sys.executable, "-I", "-S", pack, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    path = tmp_path_factory.mktemp("pack") / "check.pyz"
    patterns = "matmul.*", "non_zero.*", "product_1024.*"
    result = tool("gpucheck.pack", "--target", "cpu", "-o", path, *patterns)
    assert result.returncode == 0, result.stderr
    return path


def test_pack_passes_fails_and_refuses(pack, tmp_path):
    # Four precisions of matmul, non_zero, the timed product, and the probe that every pack has.
    result = run(pack)
    assert result.stdout.endswith("7 passed, 0 failed, 2 skipped\n"), result
    assert "| product_1024.fp16 |" in result.stdout
    assert result.returncode == 0

    # The fp32 case is given the bf16 artifact, which is close but not close enough.
    with zipfile.ZipFile(pack) as source, zipfile.ZipFile(tmp_path / "wrong.pyz", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name.replace("matmul.fp32", "matmul.bf16")))
    result = run(tmp_path / "wrong.pyz", "matmul.*")
    assert "FAIL matmul.fp32: " in result.stdout
    assert "3 passed, 1 failed" in result.stdout
    assert result.returncode == 1

    result = run(pack, "--device", "opencl:99")
    assert result.returncode == 1
    assert "opencl:99" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("target", ["sm_80", "gfx1100"])
def test_registers_of_a_real_compile(target, tmp_path):
    if target == "sm_80" and not registers.find_ptxas():
        pytest.skip("there is no ptxas")
    onnx.save(to_model([Input(256, 64) @ weight(64, 64)])[0], tmp_path / "product.onnx")
    usages = registers.measure(tmp_path / "product.onnx", target, "fp16")
    assert [usage.has_matrix_instructions for _, usage in sorted(usages.items())] == [False, True]
    assert all(usage.registers > 1 for usage in usages.values())
    assert not list(registers.faults_of(usages, target, "fp16"))
    cast = dict([min(usages.items())])
    assert list(registers.faults_of(cast, target, "fp16")) == ["no kernel has a matrix instruction"]


def test_a_spill_is_a_fault():
    report = """ptxas info    : Compiling entry function 'k' for 'sm_80'
        16 bytes stack frame, 12 bytes spill stores, 20 bytes spill loads
        ptxas info    : Used 255 registers"""
    notes = """amdhsa.kernels:
  - .args:
      - .name: x
    .private_segment_fixed_size: 16
    .symbol:         k.kd
    .vgpr_count:     255
    .vgpr_spill_count: 3"""
    for usages in (
        registers.parse_ptxas(report, ".visible .entry k() {}"),
        registers.parse_hsaco(notes, "0000000000001000 <k>:\n s_endpgm"),
    ):
        assert usages == {"k": registers.Usage(255, 12, 16, False)}
        assert len(list(registers.faults_of(usages, "sm_80", "fp32"))) == 1


def test_limit_leaves_no_file(tmp_path):
    result = tool("gpucheck.pack", "--target", "cpu", "--limit", "0.01", "-o", tmp_path / "a.pyz")
    assert result.returncode == 1
    assert "passes 0.01 MB" in result.stderr
    assert not list(tmp_path.iterdir())
