"""Runs the libFuzzer targets of test/fuzz, each from seeds that are made here."""

import argparse
import io
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmark.language.checkpoints import Config, write_folder
from devtools import sanitize
from devtools.graphs.programs import Program
from devtools.onnx_cases import onnx_cases
from devtools.project import BUILD, CORES, corbel
from devtools.tally import Tally

FOLDER = BUILD / "fuzz"
# Past this, a seed is mostly numbers that no parser looks at.
MAX_SEED_BYTES = 4096
# For one input. The sanitizers make the importer some ten times slower.
MAX_SECONDS = 60

TINY = {"vocab_size": 3, "num_hidden_layers": 1, "max_position_embeddings": 8, "rope_theta": 10.0}
HEADS = {"num_attention_heads": 2, "num_key_value_heads": 2}
LLAMA = TINY | HEADS | {"hidden_size": 4, "intermediate_size": 2}
SCALING = {"factor": 2.0, "original_max_position_embeddings": 4}
DECODERS: list[Config] = [
    LLAMA | {"model_type": "llama", "rope_scaling": {"rope_type": "yarn", **SCALING}},
    LLAMA | {"model_type": "mistral", "sliding_window": 3, "num_key_value_heads": 1},
    LLAMA | {"model_type": "qwen3", "head_dim": 2, "tie_word_embeddings": True},
    {
        "model_type": "gpt2",
        "vocab_size": 3,
        "n_embd": 4,
        "n_head": 2,
        "n_layer": 1,
        "n_positions": 8,
    },
]


def small_files(pattern: str) -> list[Path]:
    files = sorted(onnx_cases().glob(pattern))
    return [file for file in files if file.stat().st_size <= MAX_SEED_BYTES]


def models(scratch: Path) -> Iterator[bytes]:
    yield from (file.read_bytes() for file in small_files("*/*/model.onnx"))
    graphs = (Program.of(seed).build().SerializeToString() for seed in range(1000))
    yield from (graph for graph in graphs if len(graph) <= MAX_SEED_BYTES)


def tensors(scratch: Path) -> Iterator[bytes]:
    yield from (file.read_bytes() for file in small_files("*/*/*/input_0.pb"))
    for dtype in "<f4", ">i8", "?", "<U3", "S2", "V2":
        x = np.zeros((2, 3), dtype)
        for save in np.save, np.savez, np.savez_compressed:
            for array in x, x.T:
                save(file := io.BytesIO(), array)
                yield file.getvalue()


def folders(scratch: Path) -> Iterator[bytes]:
    for config in DECODERS:
        write_folder(scratch, config)
        yield b"\0".join((scratch / x).read_bytes() for x in ("config.json", "model.safetensors"))


def artifacts(scratch: Path) -> Iterator[bytes]:
    names = "gemm_all_attributes gather_0 if loop11 loop13_seq nonzero_example string_concat"
    sources = [onnx_cases() / f"node/test_{name}/model.onnx" for name in names.split()]
    for source in *sources, write_folder(scratch / "decoder", DECODERS[1]):
        for target in "cpu", "npu":
            corbel("compile", source, "--target", target, "-o", scratch / "m")
            yield (scratch / "m").read_bytes()


def machines(scratch: Path) -> Iterator[bytes]:
    for preset in "atom", "xdna", "gemmini":
        yield corbel("devices", "--machine", preset).encode()


SEEDS: dict[str, Callable[[Path], Iterator[bytes]]] = {
    "importer": models,
    "artifact": artifacts,
    "tensors": tensors,
    "safetensors": folders,
    "machine": machines,
}


def corpus_of(name: str) -> Path:
    """What a run adds is kept for the next."""
    corpus = FOLDER / name
    if not corpus.exists():
        with tempfile.TemporaryDirectory() as scratch:
            seeds = list(SEEDS[name](Path(scratch)))
        corpus.mkdir(parents=True)
        for number, seed in enumerate(seeds):
            (corpus / f"seed-{number}").write_bytes(seed)
    return corpus


def fuzz(program: Path, corpus: Path, seconds: int) -> Tally:
    flags = f"-max_total_time={seconds}", f"-timeout={MAX_SECONDS}", f"-artifact_prefix={corpus}-"
    result = subprocess.run(
        [program, *flags, corpus],
        env=os.environ | sanitize.OPTIONS,
        capture_output=True,
        errors="replace",
    )
    *_, progress, ending = re.split(r"(?m)^(#\d+\t.*)\n", f"#0\t\n{result.stderr}")
    if result.returncode != 0:
        print(f"FAIL {corpus.name}\n{ending}")
        return Tally(failed=1)
    print(f"ok   {corpus.name}: {progress}")
    return Tally(passed=1)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev fuzz", description=__doc__)
    parser.add_argument(
        "names", metavar="TARGET", nargs="*", help=f"{', '.join(SEEDS)} (default: all)"
    )
    parser.add_argument("--seconds", type=int, default=600, help="for each (default: 600)")
    options = parser.parse_args()
    names = options.names or list(SEEDS)
    if unknown := [name for name in names if name not in SEEDS]:
        parser.error(f"no target named {', '.join(unknown)}")
    programs = sanitize.build("asan", *(f"fuzz-{name}" for name in names)) / "bin"
    with ThreadPoolExecutor(CORES) as pool:
        runs = [
            pool.submit(fuzz, programs / f"fuzz-{name}", corpus_of(name), options.seconds)
            for name in names
        ]
    tally = sum((run.result() for run in runs), Tally())
    print(tally)
    return tally.exit_status


if __name__ == "__main__":
    sys.exit(main())
