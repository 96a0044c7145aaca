"""The file of `InferenceSession.end_profiling`: a trace for Perfetto or chrome://tracing."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

from corbel import _native
from corbel._files import replacing
from corbel._types import decode_text


class Profile:
    def __init__(self, prefix: str) -> None:
        self.path = Path(f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}.json")
        self.start_ns = time.time_ns()
        self.runs: list[list[_native._Step]] = []

    def events(self) -> Iterator[dict[str, object]]:
        """Only durations are measured, so the steps and the runs are laid end to end."""
        common, now = {"ph": "X", "pid": os.getpid(), "tid": 0}, 0.0
        for steps in self.runs:
            total = sum(seconds for _, _, seconds in steps) * 1e6
            yield {**common, "cat": "Session", "name": "model_run", "ts": now, "dur": total}
            for kind, nodes, seconds in steps:
                names = list(map(decode_text, nodes))
                name = f"{names[0] if names else kind}_kernel_time"
                timing = {"ts": now, "dur": seconds * 1e6}
                details = {"op_name": kind, "nodes": names}
                yield {**common, "cat": "Node", "name": name, **timing, "args": details}
                now += seconds * 1e6

    def write(self) -> str:
        with replacing(self.path) as partial:
            partial.write_text(json.dumps(list(self.events())))
        return str(self.path)
