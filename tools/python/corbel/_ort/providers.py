"""Maps ONNX Runtime's execution providers to devices."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from corbel._devices import devices, find_device
from corbel._errors import ArgumentError

ProviderOptions: TypeAlias = Mapping[str, Any]
Providers: TypeAlias = Sequence[str | tuple[str, ProviderOptions]]

CPU = "CPUExecutionProvider"

# The first of a driver's providers stands for it.
DRIVERS = {
    "CUDAExecutionProvider": "cuda",
    "TensorrtExecutionProvider": "cuda",
    "NvTensorRTRTXExecutionProvider": "cuda",
    "ROCMExecutionProvider": "hip",
    "MIGraphXExecutionProvider": "hip",
    CPU: "cpu",
    # Corbel's own. After the CPU, since programs take the first that is available.
    "OpenCLExecutionProvider": "opencl",
}


class Choice(NamedTuple):
    device: str
    # What the session reports: the provider that runs the model, and then the CPU's.
    options: dict[str, dict[str, str]]


def get_all_providers() -> list[str]:
    return list(DRIVERS)


def get_available_providers() -> list[str]:
    """OpenCL's is left out, since asking its drivers can take a second."""
    return [name for name, driver in DRIVERS.items() if driver != "opencl" and devices(driver)]


def get_device() -> str:
    return "CPU" if get_available_providers() == [CPU] else "GPU"


def pair_up(
    providers: Providers, options: Sequence[ProviderOptions] | None
) -> list[tuple[str, ProviderOptions]]:
    providers = [providers] if isinstance(providers, str) else list(providers)
    if options and len(options) != len(providers):
        raise ArgumentError("`providers` and `provider_options` differ in length")
    pairs = []
    for index, provider in enumerate(providers):
        match provider:
            case str():
                pairs.append((provider, options[index] if options else {}))
            case (str() as name, Mapping() as its_options):
                pairs.append((name, its_options))
            case _:
                raise ArgumentError(f"a provider is a name or (name, options), not {provider!r}")
    return pairs


def choose_device(
    providers: Providers | None, options: Sequence[ProviderOptions] | None, named: str | None
) -> Choice:
    """The first provider that has a device; as in ONNX Runtime, the CPU is the last resort."""
    if named or not providers:
        named = named or os.environ.get("CORBEL_DEVICE")
        device = find_device(named or "cpu")
        names = [name for name, driver in DRIVERS.items() if driver == device.driver]
        return Choice(named or device.name, {name: {} for name in [*names[:1], CPU]})
    for name, given in pair_up(providers, options):
        if name == CPU:
            break
        if name in DRIVERS and devices(DRIVERS[name]):
            index = f":{given['device_id']}" if "device_id" in given else ""
            texts = {key: str(value) for key, value in given.items()}
            return Choice(find_device(DRIVERS[name] + index).name, {name: texts, CPU: {}})
        available = ", ".join(get_available_providers())
        warnings.warn(f"{name} is not available; these are: {available}", stacklevel=4)
    return Choice("cpu", {CPU: {}})
