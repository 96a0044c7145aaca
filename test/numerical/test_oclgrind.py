"""Every kind of GPU kernel under Oclgrind, which simulates a device and reports races, accesses
out of bounds and reads of uninitialised memory. The sizes are small, and divide by no tile."""

import numpy as np
import pytest

from graphs import Input, op
from harness import Configuration, Harness
from kernels import KERNELS


class Oclgrind(Harness):
    def __init__(self, folder, flags=""):
        super().__init__(
            Configuration("oclgrind", f"--target opencl {flags}", run_flags="--device opencl"),
            folder,
        )
        self.build_options, self.findings = "", ""

    def launcher(self):
        return [
            # A buffer for each tensor, of exactly its size.
            *("env", "CORBEL_OPENCL_ALLOCATION_LIMIT=0"),
            *("oclgrind", "--data-races", "--uniform-writes", "--uninitialized"),
            *("--local-mem-size", "32768"),
            *("--log", self.folder / "oclgrind.log"),
            # The optimiser would hide accesses, and emits an instruction that Oclgrind lacks.
            *("--build-options", f"-cl-opt-disable {self.build_options}"),
        ]

    def run(self, feeds):
        outputs = super().run(feeds)
        self.findings += (self.folder / "oclgrind.log").read_text()
        return outputs


@pytest.mark.parametrize("kind", KERNELS)
def test_kernel_is_clean(kind, tmp_path):
    oclgrind = Oclgrind(tmp_path)
    oclgrind.check(KERNELS[kind](), n=[1, 37])
    assert not oclgrind.findings


@pytest.mark.parametrize("kind", ["matmul", "grouped", "norm"])
def test_plain_kernel_is_clean(kind, tmp_path):
    oclgrind = Oclgrind(tmp_path, "-O0")
    oclgrind.check(KERNELS[kind](), n=[3])
    assert not oclgrind.findings


def test_many_transposes_fit_in_local_memory(tmp_path):
    oclgrind = Oclgrind(tmp_path)
    oclgrind.check(op.Sum(*(op.Transpose(Input(33, 35)) for _ in range(8))))
    assert not oclgrind.findings


def test_attention_on_doubles_fits_in_local_memory(tmp_path):
    q, k, v = (Input(1, rows, 128, dtype=np.float64) for rows in (17, 3, 3))
    oclgrind = Oclgrind(tmp_path)
    oclgrind.check(op.Softmax(q @ op.Transpose(k, perm=[0, 2, 1])) @ v)
    assert not oclgrind.findings


def test_a_removed_barrier_is_caught(tmp_path):
    oclgrind = Oclgrind(tmp_path)
    oclgrind.build_options = "-Dbarrier(fence)="
    with pytest.raises(AssertionError, match="output 0"):
        oclgrind.check(KERNELS["matmul"](), n=[37])
    assert "data race" in oclgrind.findings
