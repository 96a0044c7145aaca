"""ONNX Runtime's values, and its binding of them to a session's inputs and outputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from corbel._dlpack import DeviceTensor, view_of, view_of_host
from corbel._errors import ArgumentError, DeviceError
from corbel._types import ELEMENT_TYPES, Array, ElementType, element_type_of


def dtype_of(element_type: DTypeLike | int) -> np.dtype[Any]:
    """A type is NumPy's, or ONNX's number for it."""
    if isinstance(element_type, int):
        if element_type not in ELEMENT_TYPES:
            raise ArgumentError(f"ONNX has no element type {element_type}")
        return ELEMENT_TYPES[element_type].dtype
    return np.dtype(element_type)


class OrtValue:
    """One that Corbel allocates is in the host's memory, whichever device is asked for."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        """On the CPU, it shares the memory of a contiguous array."""
        return cls((np.asarray if device_type == "cpu" else np.array)(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: Array, /, onnx_element_type: int
    ) -> "OrtValue":
        return cls(data.view(dtype_of(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        return cls(np.zeros(shape, dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: object, /) -> "OrtValue":
        return cls(view_of(data))

    def numpy(self) -> Array:
        if not isinstance(self._value, np.ndarray):
            raise DeviceError("this value is not a tensor in the host's memory")
        return self._value

    def update_inplace(self, data: "Array | OrtValue") -> None:
        np.copyto(self.numpy(), np.asarray(data).reshape(self.shape()), casting="equiv")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return (np.array if copy else np.asarray)(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._exporter().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._exporter().__dlpack_device__()

    def data_ptr(self) -> int:
        value = self._value
        return value.address if isinstance(value, DeviceTensor) else self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cuda" if isinstance(self._value, DeviceTensor) else "cpu"

    def shape(self) -> list[int]:
        return list(self._value.shape)

    def data_type(self) -> str:
        tensor = f"tensor({self._element().onnx_name})"
        return f"seq({tensor})" if self.is_tensor_sequence() else tensor

    def element_type(self) -> int:
        return self._element().number

    def tensor_size_in_bytes(self) -> int:
        return int(self._value.nbytes)

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return self.has_value() and not self.is_tensor_sequence()

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def _exporter(self) -> Any:
        return self._value.owner if isinstance(self._value, DeviceTensor) else self._value

    def _element(self) -> ElementType:
        tensors = self._value if self.is_tensor_sequence() else [self._value]
        if not (self.has_value() and tensors and (element := element_type_of(tensors[0].dtype))):
            raise ArgumentError("this value has no element type")
        return element


def unwrap(value: Any) -> Any:
    return value._value if isinstance(value, OrtValue) else value


class IOBinding:
    """Inputs, and memory for outputs, that stay set from one `run_with_iobinding` to the next."""

    def __init__(self, session: Any) -> None:
        self._driver = session._device.partition(":")[0]
        self._inputs: dict[str, Any] = {}
        # None leaves it to the run to allocate.
        self._outputs: dict[str, Any] = {}
        self._results: list[Any] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = unwrap(ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self._inputs[name] = self._view(device_type, device_id, element_type, shape, buffer_ptr)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = unwrap(ortvalue)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is None:
            self._outputs[name] = None
        elif element_type is None or shape is None:
            raise ArgumentError("`buffer_ptr` needs `element_type` and `shape` too")
        else:
            self._outputs[name] = self._view(
                device_type, device_id, element_type, shape, buffer_ptr
            )

    def get_outputs(self) -> list[OrtValue]:
        return list(map(OrtValue, self._results))

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            value.numpy().copy() if value.is_tensor() else unwrap(value)
            for value in self.get_outputs()
        ]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """A run follows the work on the default stream."""

    def synchronize_outputs(self) -> None:
        """A run waits for its outputs."""

    def _view(
        self, kind: str, index: int, element: DTypeLike | int, shape: Sequence[int], address: int
    ) -> Array | DeviceTensor:
        if not address and 0 not in shape:
            raise ArgumentError("`buffer_ptr` is null")
        if kind == "cpu":
            return view_of_host(address, dtype_of(element), shape)
        # ONNX Runtime, like PyTorch, calls AMD's devices "cuda" too.
        driver = "hip" if self._driver == "hip" else kind
        return DeviceTensor(address, dtype_of(element), tuple(shape), f"{driver}:{index}")
