"""What Corbel is timed beside."""

from typing import Protocol

from gpucheck.packed.tensors import Tensor


class UnavailableError(Exception):
    """This machine lacks the peer."""


class Peer(Protocol):
    name: str

    def run(self) -> None:
        """Computes the output from inputs that are on the device, and waits for it."""

    def output(self) -> Tensor: ...


def ordinal_of(device: str) -> int:
    return int(device.partition(":")[2] or 0)
