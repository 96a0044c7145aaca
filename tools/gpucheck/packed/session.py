"""An artifact whose inputs and output stay on the device, through libcorbel's C API."""

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

from gpucheck.packed.tensors import TYPES, Tensor


class ModelOptions(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("device", c_char_p), ("flags", c_uint64))


class TensorView(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("type", c_int32),
        ("rank", c_size_t),
        ("dims", POINTER(c_int64)),
        ("data", c_void_p),
        ("bytes", c_size_t),
    )


class Session:
    """It lasts as long as the process. `like` has the type and shape of the one output."""

    def __init__(
        self, library: Path, artifact: Path, device: str, inputs: Sequence[Tensor], like: Tensor
    ) -> None:
        self.api, self.model, self.session = ctypes.CDLL(str(library)), c_void_p(), c_void_p()
        self.api.corbel_last_error.restype = c_char_p
        options = ModelOptions(ctypes.sizeof(ModelOptions), device.encode())
        self.call("model_load", bytes(artifact), byref(options), byref(self.model))
        self.call("session_create", self.model, None, byref(self.session))
        for index, x in enumerate(inputs):
            memory, size = self.allocate(x), len(x.data)
            self.call("memory_write", memory, c_size_t(0), x.data, c_size_t(size))
            dims = (c_int64 * len(x.shape))(*x.shape)
            view = TensorView(ctypes.sizeof(TensorView), TYPES[x.type][1], len(dims), dims, 0, size)
            self.call(
                "session_set_input_memory", self.session, c_size_t(index), byref(view), memory
            )
        self.like, self.result = like, self.allocate(like)
        self.call("session_set_output_memory", self.session, c_size_t(0), self.result)

    def call(self, function: str, *arguments: object) -> None:
        if self.api[f"corbel_{function}"](*arguments) != 0:
            raise RuntimeError(self.api.corbel_last_error().decode(errors="replace"))

    def allocate(self, like: Tensor) -> c_void_p:
        memory = c_void_p()
        self.call("memory_allocate", self.model, c_size_t(len(like.data)), byref(memory))
        return memory

    def run(self) -> None:
        if self.api.corbel_session_run(self.session) != 0:
            raise RuntimeError(self.api.corbel_last_error().decode(errors="replace"))

    def output(self) -> Tensor:
        data = ctypes.create_string_buffer(len(self.like.data))
        self.call("memory_read", self.result, c_size_t(0), data, c_size_t(len(data)))
        return Tensor(self.like.type, self.like.shape, data.raw)
