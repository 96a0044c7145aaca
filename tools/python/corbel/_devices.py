"""The devices of this machine."""

from typing import NamedTuple

from corbel import _native
from corbel._errors import DeviceError, quote
from corbel._types import decode_text


class Device(NamedTuple):
    name: str
    driver: str
    description: str
    # The best portable target that it runs.
    target: str
    memory_bytes: int
    compute_units: int


def devices(driver: str | None = None) -> list[Device]:
    """Those of one driver, such as "cuda", or else all. The best comes first."""
    return [
        Device(name, its_driver, decode_text(description), target, memory, units)
        for name, its_driver, description, target, memory, units in _native.devices(driver or "")
    ]


def find_device(name: str) -> Device:
    """A device by its name or its driver's; of a group such as "cuda:0,cuda:1", the first."""
    first = name.partition(",")[0]
    if first.isascii() and first.isprintable():
        for device in devices(first.partition(":")[0]):
            if first in (device.name, device.driver):
                return device
    known = ", ".join(device.name for device in devices())
    raise DeviceError(
        f"there is no device {quote(first)}; this machine has: {known}. `corbel devices` says why"
    )
