"""Measures one model on an OpenCL device, beside the peer that it has there."""

import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmark.accuracy import Reference, check_model
from benchmark.flops import count_flops
from benchmark.measure import Result, measure_compile
from benchmark.models import MODELS
from benchmark.opencl_peers import CLBlastSession, TinygradSession, peer_device
from benchmark.timing import alternate
from devtools.libcorbel import CorbelSession
from devtools.project import CORES, corbel

# Each is made from the model's file and the width of tinygrad's search.
PEERS: dict[str, Callable[[Path, int], CLBlastSession | TinygradSession]] = {
    "matmul": lambda _model, _beam: CLBlastSession(),
    "mobilenet_v1": TinygradSession,
    "resnet50": TinygradSession,
}


@dataclass
class DeviceSpeed:
    device: str
    launches: int
    flops: int
    corbel_ms: float
    peer: str | None = None
    peer_ms: float | None = None
    speedup: float | None = None


def share_device() -> str:
    """Makes Corbel run on the peers' device, and returns its name."""
    wanted = peer_device().device_name
    for device in json.loads(corbel("devices", "--json"))["devices"]:
        if device["driver"] == "opencl" and device["description"].startswith(f"{wanted}, "):
            name: str = device["name"]
            asked = os.environ.get("CORBEL_DEVICE")
            if asked and asked not in ("opencl", name):
                raise RuntimeError(f"CORBEL_DEVICE is {asked}, but the peers run on {name}")
            os.environ["CORBEL_DEVICE"] = name
            return name
    raise RuntimeError(f"the peers run on {wanted}, which `corbel devices` does not list")


def count_launches(artifact: Path) -> int:
    (variant,) = json.loads(corbel("inspect", artifact, "--json"))["variants"]
    return len(variant["launches"])


def measure_on_opencl(
    name: str, target: str, rounds: int, sweep: bool, beam: int, compiles: int
) -> Result[DeviceSpeed]:
    device, model = share_device(), MODELS[name]
    file, inputs = model.file(), model.inputs()
    with tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch) / f"{name}.corbel"
        compiled = measure_compile(file, artifact, target, compiles)
        launches, ours = count_launches(artifact), CorbelSession(artifact, CORES)
    accuracy = check_model(model, ours, target, sweep)
    flops = count_flops((model.original or model).file(), inputs)

    if name in PEERS:
        peer = PEERS[name](file, beam)
        wrong = Reference(file).check(peer, [inputs]).mismatches
        accuracy.mismatches += [f"{peer.name}, {text}" for text in wrong]
        own, other = alternate([ours.run, peer.run], rounds)
        speed = DeviceSpeed(device, launches, flops, own * 1e3, peer.name, other * 1e3, other / own)
    else:
        speed = DeviceSpeed(device, launches, flops, alternate([ours.run], rounds)[0] * 1e3)
    return Result(name, file.stat().st_size, compiled, accuracy, [speed])
