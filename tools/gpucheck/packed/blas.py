"""The vendors' products of square fp16 matrices, with sums in fp32.

Both libraries store by columns, so C = A x B is asked for as its transpose, B' x A'.
"""

import ctypes
import os
import sys
from collections.abc import Iterable, Iterator
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from pathlib import Path

from gpucheck.packed.peer import Peer, UnavailableError, ordinal_of
from gpucheck.packed.tensors import Tensor

ONE, ZERO = c_float(1), c_float(0)


def candidates(stem: str, versions: Iterable[int]) -> Iterator[str]:
    """Where the loader looks, then the toolkits' folders, then those of Python's packages."""
    roots = [
        os.environ.get("CUDA_HOME", "/usr/local/cuda"),
        os.environ.get("ROCM_PATH", "/opt/rocm"),
    ]
    folders = [Path(root) / name for root in roots for name in ("lib64", "lib")]
    folders += [folder for entry in sys.path for folder in sorted(Path(entry).glob("nvidia/*/lib"))]
    for version in versions:
        yield f"{stem}.so.{version}"
        yield from (str(folder / f"{stem}.so.{version}") for folder in folders)


class Library:
    def __init__(self, stem: str, versions: Iterable[int]) -> None:
        for name in candidates(stem, versions):
            try:
                self.functions, self.name = ctypes.CDLL(name), Path(name).name
                return
            except OSError:
                continue
        raise UnavailableError(f"{stem} was not found; put its folder in LD_LIBRARY_PATH")

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.functions, function)(*arguments):
            raise RuntimeError(f"{function} failed with status {status}")


class CuBLAS:
    # CUBLAS_OP_N, CUDA_R_16F, CUBLAS_COMPUTE_32F and CUBLAS_GEMM_DEFAULT.
    OP_N, R_16F, COMPUTE_32F, GEMM_DEFAULT = 0, 2, 68, -1

    def __init__(self, device: str, a: Tensor, b: Tensor) -> None:
        self.blas, self.driver = Library("libcublas", range(15, 10, -1)), Library("libcuda", [1])
        self.name, self.like, self.handle = f"cuBLAS ({self.blas.name})", a, c_void_p()
        chip, context = c_int(), c_void_p()
        self.driver.call("cuInit", 0)
        self.driver.call("cuDeviceGet", byref(chip), ordinal_of(device))
        self.driver.call("cuDevicePrimaryCtxRetain", byref(context), chip)
        self.driver.call("cuCtxPushCurrent_v2", context)
        self.a, self.b, self.c = map(self.upload, (a, b, a))
        self.blas.call("cublasCreate_v2", byref(self.handle))

    def upload(self, x: Tensor) -> c_void_p:
        pointer = c_void_p()
        self.driver.call("cuMemAlloc_v2", byref(pointer), c_size_t(len(x.data)))
        self.driver.call("cuMemcpyHtoDAsync_v2", pointer, x.data, c_size_t(len(x.data)), None)
        self.driver.call("cuCtxSynchronize")
        return pointer

    def run(self) -> None:
        n = self.like.shape[0]
        self.blas.call(
            *("cublasGemmEx", self.handle, self.OP_N, self.OP_N, n, n, n),
            *(byref(ONE), self.b, self.R_16F, n, self.a, self.R_16F, n),
            *(byref(ZERO), self.c, self.R_16F, n, self.COMPUTE_32F, self.GEMM_DEFAULT),
        )
        self.driver.call("cuCtxSynchronize")

    def output(self) -> Tensor:
        data = ctypes.create_string_buffer(len(self.like.data))
        self.driver.call("cuMemcpyDtoHAsync_v2", data, self.c, c_size_t(len(data)), None)
        self.driver.call("cuCtxSynchronize")
        return Tensor(self.like.type, self.like.shape, data.raw)


class RocBLAS:
    # rocblas_operation_none, rocblas_datatype_f16_r and _f32_r, and rocblas_gemm_algo_standard.
    NONE, F16_R, F32_R, STANDARD = 111, 150, 151, 0

    def __init__(self, device: str, a: Tensor, b: Tensor) -> None:
        self.blas = Library("librocblas", range(7, -1, -1))
        # Through rocBLAS, these are the functions of the very HIP runtime that it is linked to.
        self.hip = self.blas
        self.name, self.like, self.handle = f"rocBLAS ({self.blas.name})", a, c_void_p()
        self.hip.call("hipSetDevice", ordinal_of(device))
        self.a, self.b, self.c = map(self.upload, (a, b, a))
        self.blas.call("rocblas_create_handle", byref(self.handle))

    def upload(self, x: Tensor) -> c_void_p:
        pointer = c_void_p()
        self.hip.call("hipMalloc", byref(pointer), c_size_t(len(x.data)))
        self.hip.call("hipMemcpyHtoD", pointer, x.data, c_size_t(len(x.data)))
        return pointer

    def run(self) -> None:
        n = self.like.shape[0]
        self.blas.call(
            *("rocblas_gemm_ex", self.handle, self.NONE, self.NONE, n, n, n),
            *(byref(ONE), self.b, self.F16_R, n, self.a, self.F16_R, n),
            *(byref(ZERO), self.c, self.F16_R, n, self.c, self.F16_R, n),
            *(self.F32_R, self.STANDARD, 0, 0),
        )
        self.hip.call("hipDeviceSynchronize")

    def output(self) -> Tensor:
        data = ctypes.create_string_buffer(len(self.like.data))
        self.hip.call("hipMemcpyDtoH", data, self.c, c_size_t(len(data)))
        return Tensor(self.like.type, self.like.shape, data.raw)


def vendor_product(device: str, a: Tensor, b: Tensor) -> Peer:
    if device.startswith("cuda"):
        return CuBLAS(device, a, b)
    if device.startswith("hip"):
        return RocBLAS(device, a, b)
    raise UnavailableError(f"there is no vendor's library for {device}")
