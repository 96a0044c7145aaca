"""A language model in the form of each engine, and its rates there."""

import functools
import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import snapshot_download

import corbel
from benchmark.language.checkpoints import LLAMA_3_1B, write_folder
from benchmark.models import export_environment, kept
from devtools.project import BUILD

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT_TOKENS, NEW_TOKENS = 512, 64
GGUF_TYPES = {"int4": "Q4_0", "int8": "Q8_0"}


class Rates(NamedTuple):
    """Tokens a second."""

    prefill: float
    decode: float


def output_of(*command: object) -> str:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"error: {command[0]} failed:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")
    return result.stdout or result.stderr


@functools.cache
def llama_cpp(program: str) -> Path:
    """From the PATH, or else conda-forge's build."""
    folder = BUILD / "llama.cpp"
    if not shutil.which(program) and not (folder / "bin" / program).exists():
        if not shutil.which("micromamba"):
            sys.exit(f"error: put llama.cpp's {program} on the PATH, or install micromamba")
        output_of(
            "micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", "llama.cpp=*=cpu*"
        )
    return Path(shutil.which(program) or folder / "bin" / program)


def in_exporter(module: str, *arguments: object) -> str:
    return output_of(export_environment() / "bin" / "python", "-P", "-m", module, *arguments)


def smollm() -> Path:
    return Path(snapshot_download(SMOLLM, allow_patterns=["*.json", "model.safetensors"]))


def seeded_1b() -> Path:
    """It has SmolLM's tokenizer, since GenAI's builder wants one."""

    def write(folder: Path) -> None:
        write_folder(folder, LLAMA_3_1B | {"bos_token_id": 1, "eos_token_id": 2})
        for name in "tokenizer.json", "tokenizer_config.json":
            shutil.copyfile(smollm() / name, folder / name)

    return kept("llama-1b", write)


@dataclass(frozen=True)
class Subject:
    name: str
    folder: Callable[[], Path]

    def artifact(self, weights: str | None) -> Path:
        path = BUILD / "models" / f"{self.name}-{weights or 'stored'}.corbel"
        path.parent.mkdir(exist_ok=True)
        return corbel.compile_to_file(
            self.folder(), path, flags=[f"--weights={weights}"] if weights else []
        )

    def gguf(self, weights: str | None) -> Path:
        def convert(path: Path) -> None:
            in_exporter("benchmark.language.to_gguf", self.folder(), path)

        def quantize(path: Path) -> None:
            # Left alone, the head of a model of 1B would be Q6_K, and the bits not equal.
            flags = "--token-embedding-type", "q8_0", "--output-tensor-type", "q8_0"
            kind = GGUF_TYPES[str(weights)]
            output_of(llama_cpp("llama-quantize"), *flags, self.gguf(None), path, kind)

        return kept(f"{self.name}-{weights or 'stored'}.gguf", quantize if weights else convert)

    def genai(self, weights: str) -> Path:
        def build(path: Path) -> None:
            bits = "rtn_last" if weights == "int4" else "rtn"
            flags = "-p", weights, "-e", "cpu", "-c", BUILD / "models" / "genai-cache"
            options = "--extra_options", f"algo_config={bits}", "hf_token=false"
            in_exporter(
                "onnxruntime_genai.models.builder",
                "-i",
                self.folder(),
                "-o",
                path,
                *flags,
                *options,
            )

        return kept(f"{self.name}-{weights}-genai", build)


SUBJECTS = {"135m": Subject("smollm", smollm), "1b": Subject("llama-1b", seeded_1b)}


def time_corbel(artifact: Path, threads: int) -> Rates:
    model = corbel.Generator(artifact, device="cpu", threads=threads, max_sequences=1)

    def run(length: int, count: int) -> tuple[float, float]:
        sampling = corbel.Sampling(max_tokens=count + 1, ignore_end=True)
        start = time.perf_counter()
        times = [time.perf_counter() for _ in model.generate(range(100, 100 + length), sampling)]
        return times[0] - start, times[-1] - times[0]

    # Shorter than a page, so that nothing of it is used again.
    run(16, 4)
    return Rates(PROMPT_TOKENS / run(PROMPT_TOKENS, 0)[0], NEW_TOKENS / run(1, NEW_TOKENS)[1])


def time_llama_cpp(file: Path, threads: int, flash: bool) -> Rates:
    flags = "-p", PROMPT_TOKENS, "-n", NEW_TOKENS, "-r", 1, "-t", threads, "-fa", int(flash)
    report = json.loads(output_of(llama_cpp("llama-bench"), "-m", file, *flags, "-o", "json"))
    return Rates(*(test["avg_ts"] for test in report))


def time_genai(folder: Path, threads: int) -> Rates:
    text = in_exporter("benchmark.language.time_genai", folder, threads, PROMPT_TOKENS, NEW_TOKENS)
    return Rates(*map(float, text.split()[-2:]))


def perplexity_in_llama_cpp(file: Path, text: Path, context: int, chunks: int) -> float:
    command = llama_cpp("llama-perplexity"), "-m", file, "-f", text, "-c", context
    flags = "--chunks", chunks, "--no-escape"
    result = subprocess.run(list(map(str, (*command, *flags))), capture_output=True, text=True)
    return float(re.findall(r"PPL = ([0-9.]+)", result.stdout + result.stderr)[0])
