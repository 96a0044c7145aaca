"""Sets up the GPU emulator of test/emulator for a corbel command, and reads its counters."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devtools.project import BUILD, corbel

LIBRARIES = BUILD / "emulator"

# A chip that runs each of AMD's generic targets.
MEMBERS = {
    "gfx9-generic": "gfx900",
    "gfx9-4-generic": "gfx942",
    "gfx10-1-generic": "gfx1010",
    "gfx10-3-generic": "gfx1032",
    "gfx11-generic": "gfx1100",
    "gfx12-generic": "gfx1201",
}


def gpu_chips(targets: str) -> list[str]:
    """A chip for each NVIDIA or AMD target in a list such as `cpu,sm_86`."""
    return [MEMBERS.get(t, t) for t in targets.split(",") if t.startswith(("sm_", "gfx"))]


def chips_to_emulate(targets: str) -> list[str]:
    """Those of the targets' chips that this machine lacks. Says so if there are any."""
    chips = gpu_chips(targets)
    devices = json.loads(corbel("devices", "--json"))["devices"] if chips else []
    present = {device["target"] for device in devices}
    if absent := [chip for chip in chips if chip not in present]:
        print(f"note: there is no {', '.join(absent)} here, so kernels run on the emulator")
    return absent


@dataclass(frozen=True)
class Emulator:
    """Keeps the kernels' IR and the counters in `folder`. With no chips, it changes nothing."""

    chips: Sequence[str]
    folder: Path
    counts: bool = False
    # Versions such as "12.4" and "6.1". The default is the newest.
    cuda: str = ""
    rocm: str = ""

    def compile_flags(self) -> list[str]:
        return ["--save-ir", str(self.folder / "ir")] if self.chips else []

    def environment(self) -> dict[str, str]:
        if not self.chips:
            return {}
        search_path = filter(None, [str(LIBRARIES), os.environ.get("LD_LIBRARY_PATH")])
        variables = {
            "LD_LIBRARY_PATH": ":".join(search_path),
            "CORBEL_EMULATOR_DEVICES": ",".join(self.chips),
            "CORBEL_EMULATOR_IR": str(self.folder / "ir"),
        }
        if self.counts:
            variables["CORBEL_EMULATOR_COUNTERS"] = str(self.folder / "counters.json")
        if self.cuda:
            variables["CORBEL_EMULATOR_CUDA"] = self.cuda
        if self.rocm:
            generation = self.rocm.partition(".")[0]
            variables["CORBEL_EMULATOR_ROCM"] = self.rocm
            variables["CORBEL_HIP_LIBRARY"] = str(LIBRARIES / f"libamdhip64.so.{generation}")
        return variables

    def launcher(self) -> list[str]:
        settings = [f"{name}={value}" for name, value in self.environment().items()]
        return ["env", *settings] if settings else []

    def counters(self) -> Any:
        """Those of the last process that ran with `counts`."""
        return json.loads((self.folder / "counters.json").read_text())
