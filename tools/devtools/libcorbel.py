"""A small binding of libcorbel's C API (runtime/include/corbel.h), to time it in process."""

import ctypes
import functools
import weakref
from collections.abc import Mapping
from ctypes import byref, c_char_p, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype, tensor_dtype_to_np_dtype

from devtools.compare import Tensor
from devtools.project import LIBCORBEL
from gpucheck.packed.session import TensorView


class SessionOptions(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("threads", c_size_t), ("flags", c_uint64))


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(LIBCORBEL))
    loaded.corbel_last_error.restype = c_char_p
    loaded.corbel_model_output_count.restype = c_size_t
    return loaded


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(library().corbel_last_error().decode(errors="replace"))


class CorbelSession:
    """An artifact, loaded and ready to run."""

    def __init__(self, artifact: Path, threads: int) -> None:
        self.api, self.model, self.session = library(), c_void_p(), c_void_p()
        self.inputs: dict[str, Tensor] = {}
        check(self.api.corbel_model_load(bytes(artifact), None, byref(self.model)))
        weakref.finalize(self, self.api.corbel_model_release, self.model)
        options = SessionOptions(ctypes.sizeof(SessionOptions), threads)
        check(self.api.corbel_session_create(self.model, byref(options), byref(self.session)))
        weakref.finalize(self, self.api.corbel_session_release, self.session)

    def set_inputs(self, inputs: Mapping[str, Tensor]) -> None:
        for name, given in inputs.items():
            # The library reads this memory at every run, so it is kept alive here.
            value = self.inputs[name] = np.asarray(given, order="C")
            index = c_size_t()
            check(self.api.corbel_model_find_input(self.model, name.encode(), byref(index)))
            view = TensorView(
                ctypes.sizeof(TensorView),
                np_dtype_to_tensor_dtype(value.dtype),
                value.ndim,
                (c_int64 * value.ndim)(*value.shape),
                value.ctypes.data,
                value.nbytes,
            )
            check(self.api.corbel_session_set_input(self.session, index, byref(view)))

    def run(self) -> None:
        check(self.api.corbel_session_run(self.session))

    def outputs(self) -> list[Tensor]:
        """Copies of the latest run's outputs."""
        copies = []
        for index in range(self.api.corbel_model_output_count(self.model)):
            view = TensorView(ctypes.sizeof(TensorView))
            check(self.api.corbel_session_get_output(self.session, c_size_t(index), byref(view)))
            data = ctypes.string_at(view.data, view.bytes)
            elements = np.frombuffer(data, tensor_dtype_to_np_dtype(view.type))
            copies.append(elements.reshape(view.dims[: view.rank]))
        return copies
