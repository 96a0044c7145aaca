"""Compares the server with llama-server, for one client and for eight: `tools/dev bench-serve`."""

import argparse
import asyncio
import contextlib
import json
import socket
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from typing import NamedTuple

import aiohttp

from benchmark.language import engines
from benchmark.table import table
from devtools.project import CORES
from devtools.server import serving, wait_until

CLIENTS, NEW_TOKENS = 8, 128
# About 128 tokens.
PROMPT_CHARACTERS = 520


class Reply(NamedTuple):
    text: str
    first_token_seconds: float


@contextlib.contextmanager
def llama_server(file: Path, threads: int) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    flags = "-m", file, "--port", port, "-t", threads, "-np", CLIENTS, "-c", CLIENTS * 512

    def is_ready() -> bool:
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/health"):
            return True
        return False

    command = list(map(str, (engines.llama_cpp("llama-server"), *flags)))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(is_ready)
            yield url
        finally:
            process.kill()


async def ask_all(url: str, prompts: list[str]) -> list[Reply]:
    async def ask(session: aiohttp.ClientSession, prompt: str) -> Reply:
        body = {"prompt": prompt, "max_tokens": NEW_TOKENS, "temperature": 0, "ignore_eos": True}
        start, times, text = time.perf_counter(), [], ""
        async with session.post("/v1/completions", json=body | {"stream": True}) as answer:
            async for line in answer.content:
                if line.startswith(b"data: {"):
                    times.append(time.perf_counter())
                    text += json.loads(line[5:])["choices"][0]["text"]
        return Reply(text, times[0] - start)

    async with aiohttp.ClientSession(url, raise_for_status=True) as session:
        return await asyncio.gather(*(ask(session, prompt) for prompt in prompts))


def measure(url: str, prompts: list[str]) -> tuple[float, float]:
    """Tokens a second in all, and the mean time to a first token."""
    start = time.perf_counter()
    replies = asyncio.run(ask_all(url, prompts))
    rate = len(prompts) * NEW_TOKENS / (time.perf_counter() - start)
    return rate, statistics.mean(reply.first_token_seconds for reply in replies)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench-serve", description=__doc__)
    parser.add_argument("--weights", choices=engines.GGUF_TYPES, default="int4")
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    # No prompt is used twice, so neither server finds one in its cache.
    text = " ".join(" ".join(topics.values()).split())
    fresh = (f"{n}. {text[n * PROMPT_CHARACTERS :][:PROMPT_CHARACTERS]}" for n in range(10**6))
    subject, rows = engines.SUBJECTS["135m"], []
    with (
        serving(
            subject.artifact(options.weights), "--device=cpu", f"--threads={options.threads}"
        ) as ours,
        llama_server(subject.gguf(options.weights), options.threads) as theirs,
    ):
        for clients in 1, CLIENTS:
            samples: dict[str, list[tuple[float, float]]] = {ours.url: [], theirs: []}
            for _ in range(1 + options.rounds):
                prompts = [next(fresh) for _ in range(clients)]
                for url, own in samples.items():
                    own.append(measure(url, prompts))
            (rate, wait), (their_rate, their_wait) = (
                map(statistics.median, zip(*own[1:], strict=True)) for own in samples.values()
            )
            rows.append(
                [
                    str(clients),
                    f"{rate:.0f}",
                    f"{rate / their_rate:.2f}x",
                    f"{wait * 1e3:.0f} ms",
                    f"{their_wait / wait:.2f}x",
                ]
            )
        together = asyncio.run(ask_all(ours.url, prompts))
        alone = [asyncio.run(ask_all(ours.url, [prompt]))[0] for prompt in prompts]
    print(table(["clients", "tokens/s", "llama-server", "first token", "llama-server"], *rows))
    same = sum(x.text == y.text for x, y in zip(together, alone, strict=True))
    print(f"{same} of {CLIENTS} clients got the same text together as alone.")


if __name__ == "__main__":
    main()
