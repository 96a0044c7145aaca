"""Runs `corbel serve` on a free port of this machine, for tests and benchmarks."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from devtools.project import BUILD, TIMEOUT_SECONDS


def wait_until(condition: Callable[[], object], seconds: float = TIMEOUT_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(0.01)


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    log: Path
    url: str

    def metric(self, name: str) -> float:
        with urllib.request.urlopen(f"{self.url}/metrics") as response:
            found = re.search(rf"^{re.escape(name)} (.+)", response.read().decode(), re.MULTILINE)
        return float(found[1]) if found else 0


@contextlib.contextmanager
def serving(artifact: Path, *flags: str, api_key: str = "") -> Iterator[Server]:
    command = [str(BUILD / "bin" / "corbel"), "serve", str(artifact), "--port=0", *flags]
    variables = os.environ | {"CORBEL_API_KEY": api_key}
    with (
        tempfile.NamedTemporaryFile() as output,
        subprocess.Popen(command, env=variables, stdout=output, stderr=output) as process,
    ):
        log = Path(output.name)
        try:
            wait_until(lambda: "http://" in log.read_text() or process.poll() is not None)
            if not (url := re.search(r"http://[0-9.]+:[0-9]+", log.read_text())):
                raise RuntimeError(f"the server did not start: {log.read_text()}")
            yield Server(process, log, url[0])
        finally:
            process.kill()
