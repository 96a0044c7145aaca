"""CLBlast and tinygrad on one OpenCL device, behind the same three calls as a Corbel session.

As in Corbel, a run copies the inputs to the device and ends when the outputs are on the host.
"""

import ctypes
import functools
import importlib.metadata
from collections.abc import Mapping
from ctypes import byref, c_float, c_size_t, c_void_p
from pathlib import Path

import numpy as np
from tinygrad.device import Device
from tinygrad.engine.jit import TinyJit
from tinygrad.helpers import BEAM, DEV
from tinygrad.nn.onnx import OnnxRunner
from tinygrad.runtime.ops_cl import CLDevice
from tinygrad.tensor import Tensor as TinyTensor

from devtools.compare import Tensor

# From CL/cl.h and clblast_c.h.
READ_WRITE, BLOCKING = 1, 1
ROW_MAJOR, NOT_TRANSPOSED = 101, 111


@functools.cache
def peer_device() -> CLDevice:
    """The device that tinygrad picks: the first platform's first GPU, or else its default."""
    DEV.value = "CL"
    device = Device["CL"]
    assert isinstance(device, CLDevice)
    return device


def on_host(value: Tensor) -> TinyTensor:
    return TinyTensor(value, device="NPY").realize()


class TinygradSession:
    """Its ONNX runner under TinyJit, with the kernels that read only weights run just once."""

    def __init__(self, model: Path, beam: int) -> None:
        peer_device()
        BEAM.value = beam
        search = f"BEAM={beam}" if beam else "no BEAM search"
        self.name = f"tinygrad {importlib.metadata.version('tinygrad')}, {search}"
        self.runner = OnnxRunner(model)

    def forward(self, **inputs: TinyTensor) -> list[TinyTensor]:
        results = self.runner({name: value.to("CL") for name, value in inputs.items()})
        return [value.realize() for value in results.values()]

    def set_inputs(self, inputs: Mapping[str, Tensor]) -> None:
        self.compiled = TinyJit(self.forward, prune=True)
        # The first call compiles and the second captures. They get zeros, so that only a replay
        # can give the right outputs.
        for _ in range(2):
            self.compiled(**{name: on_host(np.zeros_like(x)) for name, x in inputs.items()})
        self.inputs = {name: on_host(value) for name, value in inputs.items()}

    def run(self) -> None:
        self.results = [value.numpy() for value in self.compiled(**self.inputs)]

    def outputs(self) -> list[Tensor]:
        return self.results


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"CLBlast or OpenCL failed with error {status}")


class CLBlastSession:
    """SGEMM of the inputs `a` and `b`, with the parameters that CLBlast ships for the device."""

    name = "CLBlast SGEMM"

    def __init__(self) -> None:
        self.opencl, self.clblast = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
        self.opencl.clCreateBuffer.restype = c_void_p
        self.context, self.queue = peer_device().context, peer_device().queue

    def allocate(self, size: int) -> c_void_p:
        status = ctypes.c_int32()
        buffer = self.opencl.clCreateBuffer(
            self.context, ctypes.c_uint64(READ_WRITE), c_size_t(size), None, byref(status)
        )
        check(status.value)
        return c_void_p(buffer)

    def copy(self, function: str, buffer: c_void_p, host: Tensor) -> None:
        extent = c_size_t(0), c_size_t(host.nbytes), c_void_p(host.ctypes.data)
        check(self.opencl[function](self.queue, buffer, BLOCKING, *extent, 0, None, None))

    def set_inputs(self, inputs: Mapping[str, Tensor]) -> None:
        self.a, self.b = inputs["a"], inputs["b"]
        self.c = np.zeros((len(self.a), self.b.shape[1]), np.float32)
        matrices = self.a, self.b, self.c
        self.buffers = [self.allocate(matrix.nbytes) for matrix in matrices]
        self.copy("clEnqueueWriteBuffer", self.buffers[2], self.c)
        a, b, c = (
            (buffer, c_size_t(0), c_size_t(matrix.shape[1]))
            for buffer, matrix in zip(self.buffers, matrices, strict=True)
        )
        layout = ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED
        sizes = map(c_size_t, (*self.c.shape, len(self.b)))
        self.arguments = (*layout, *sizes, c_float(1), *a, *b, c_float(0), *c)
        # Without a workspace of the caller's, every call would allocate its own.
        size = c_size_t()
        query = (*self.arguments[:6], *a[1:], *b[1:], *c[1:], byref(self.queue), byref(size))
        check(self.clblast.CLBlastSGemmTempBufferSize(*query))
        self.workspace = self.allocate(size.value) if size.value else None

    def run(self) -> None:
        self.copy("clEnqueueWriteBuffer", self.buffers[0], self.a)
        self.copy("clEnqueueWriteBuffer", self.buffers[1], self.b)
        sgemm = self.clblast.CLBlastSgemmWithTempBuffer
        check(sgemm(*self.arguments, byref(self.queue), None, self.workspace))
        self.copy("clEnqueueReadBuffer", self.buffers[2], self.c)

    def outputs(self) -> list[Tensor]:
        return [self.c]
