"""Compares language models with llama.cpp and ONNX Runtime GenAI: `tools/dev bench-generate`."""

import argparse
import math
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

import corbel
from benchmark.language import engines
from benchmark.language.engines import SUBJECTS, Rates, Subject
from benchmark.table import table
from devtools.project import CORES

# llama-perplexity's method: chunks of this length, of which the second half counts.
CONTEXT = 512


def read_bandwidth(size: int, threads: int) -> float:
    """Bytes a second, at best, when each thread reads its part of so many."""
    parts = np.array_split(np.ones(size // 4, np.int32), threads)
    with ThreadPoolExecutor(threads) as pool:
        times = []
        for _ in range(8):
            start = time.perf_counter()
            list(pool.map(np.max, parts))
            times.append(time.perf_counter() - start)
    return size / min(times)


def compare_speed(subject: Subject, weights: str, options: argparse.Namespace) -> list[str]:
    artifact, gguf, threads = subject.artifact(weights), subject.gguf(weights), options.threads
    rivals: list[Callable[[], Rates]] = [
        partial(engines.time_corbel, artifact, threads),
        partial(engines.time_llama_cpp, gguf, threads, flash=False),
        partial(engines.time_llama_cpp, gguf, threads, flash=True),
        partial(engines.time_genai, subject.genai(weights), threads),
    ]
    samples: list[list[Rates]] = [[] for _ in rivals]
    order = list(zip(rivals, samples, strict=True))
    for _ in range(options.rounds):
        for run, own in order:
            own.append(run())
        order.reverse()
    row = [f"{subject.name} {weights}"]
    for phase in range(len(Rates._fields)):
        ours, *llama, genai = (statistics.median(x[phase] for x in own) for own in samples)
        row += [f"{ours:.1f}/s", f"{ours / max(llama):.2f}x", f"{ours / genai:.2f}x"]
    size = gguf.stat().st_size
    return [*row, f"{ours * size / read_bandwidth(size, threads):.0%}"]


def perplexity(artifact: Path, text: str, chunks: int) -> float:
    model = corbel.Generator(artifact, device="cpu")
    tokens = model.tokenizer.encode(text)
    scores = [
        model.score(tokens[chunk * CONTEXT :][:CONTEXT])[CONTEXT // 2 :] for chunk in range(chunks)
    ]
    return math.exp(-np.mean(scores))


def compare_perplexity(options: argparse.Namespace) -> None:
    text = options.text.read_text() if options.text else "\n".join(topics.values())
    subject, rows = SUBJECTS["135m"], []
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(text)
        file.flush()
        for weights in None, "int8", "int4":
            ours = perplexity(subject.artifact(weights), text, options.chunks)
            theirs = engines.perplexity_in_llama_cpp(
                subject.gguf(weights), Path(file.name), CONTEXT, options.chunks
            )
            rows.append([weights or "as stored", f"{ours:.3f}", f"{theirs:.3f}"])
    print(table(["weights", "Corbel", "llama.cpp"], *rows))


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench-generate", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=SUBJECTS, default=list(SUBJECTS))
    parser.add_argument(
        "--weights", nargs="+", choices=engines.GGUF_TYPES, default=["int4", "int8"]
    )
    parser.add_argument("--threads", type=int, default=CORES)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--perplexity", action="store_true", help="measure that, and not speed")
    parser.add_argument("--text", type=Path, help="for it (default: Python's help topics)")
    parser.add_argument("--chunks", type=int, default=24, help=f"of {CONTEXT} tokens of that")
    options = parser.parse_args()
    if options.perplexity:
        compare_perplexity(options)
        return
    rows = [
        compare_speed(SUBJECTS[name], weights, options)
        for name in options.models
        for weights in options.weights
    ]
    peers = "llama.cpp", "GenAI"
    print(table(["model", "prefill", *peers, "decode", *peers, "of bandwidth"], *rows))


if __name__ == "__main__":
    main()
