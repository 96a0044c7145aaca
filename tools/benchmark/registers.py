"""Compiles real models for GPUs, and shows what the vendors' tools say of each kernel's registers.

It needs no GPU. The exit status is 1 if a kernel spills or has private memory, or if a model has no
matrix instruction on a chip that has one for its precision.
"""

import argparse
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmark.models import MODELS
from benchmark.table import table
from devtools.compare import PRECISION_ERRORS
from devtools.project import CorbelError, corbel

DEFAULT_MODELS = "resnet50", "mobilenet_v1", "mobilenet_v2", "minilm", "bert_base"
LLVM_TOOLS = Path("/usr/lib/llvm-22/bin")
# Only ends a hang: a large model takes a busy machine minutes.
TIMEOUT_SECONDS = 1800

CDNA = r"gfx(908|90a|94\d|950|9-4-generic)"
# By precision, the targets that have a matrix instruction for it.
MATRIX_TARGETS = {
    "fp32": CDNA,
    "tf32": rf"sm_(?!75)\d+|{CDNA}",
    "fp16": rf"sm_\d+|{CDNA}|gfx1[12].*",
    "bf16": rf"sm_(?!75)\d+|{CDNA}|gfx1[12].*",
}


@dataclass(frozen=True)
class Usage:
    # Of one thread: on AMD, the vector and accumulator registers.
    registers: int
    spilled_bytes: int
    # Memory of a thread's own: NVIDIA's stack frame, and AMD's scratch.
    private_bytes: int
    has_matrix_instructions: bool


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    if result.returncode != 0:
        raise RuntimeError(f"{Path(command[0]).name} failed: {result.stderr.strip()}")
    return result.stdout + result.stderr


def sections(heading: str, text: str) -> dict[str, str]:
    """What follows each heading, by the name that the heading's one group matches."""
    parts = re.split(heading, text)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def number(pattern: str, text: str) -> int:
    if not (match := re.search(pattern, text)):
        raise RuntimeError(f"/{pattern}/ is missing from a kernel's report: {text.strip()}")
    return int(match[1])


def parse_ptxas(report: str, ptx: str) -> dict[str, Usage]:
    code = sections(r"\.entry\s+(\w+)", ptx)
    return {
        name: Usage(
            number(r"Used (\d+) registers", text),
            number(r"(\d+) bytes spill stores", text),
            number(r"(\d+) bytes stack frame", text),
            "mma.sync" in code[name],
        )
        for name, text in sections(r"Compiling entry function '(\w+)'", report).items()
    }


def parse_hsaco(notes: str, disassembly: str) -> dict[str, Usage]:
    code = sections(r"(?m)^[0-9a-f]+ <(\w+)>:$", disassembly)
    usages = {}
    # A kernel is an item of a list, whose arguments are items further in.
    for text in re.split(r"(?m)^  - (?=\.)", notes)[1:]:
        (name,) = re.findall(r"\.symbol: +'?(\w+)\.kd", text)
        # A scalar register is "spilled" to a lane of a vector one, which touches no memory.
        usages[name] = Usage(
            number(r"\.vgpr_count: +(\d+)", text),
            4 * number(r"\.vgpr_spill_count: +(\d+)", text),
            number(r"\.private_segment_fixed_size: +(\d+)", text),
            bool(re.search(r"\bv_(mfma|wmma)_", code[name])),
        )
    return usages


def find_ptxas() -> str | None:
    folders = os.environ.get("PATH", ""), "/usr/local/cuda/bin"
    return shutil.which("ptxas", path=os.pathsep.join(folders))


def read_usages(folder: Path, target: str) -> dict[str, Usage]:
    """Of the code that `corbel inspect --extract` has written."""
    if target.startswith("sm_"):
        (ptx,) = folder.glob("*.ptx")
        command = "-v", f"-arch={target}", ptx, "-o", folder / "checked.cubin"
        return parse_ptxas(output_of(find_ptxas() or "ptxas", *command), ptx.read_text())
    (hsaco,) = folder.glob("*.hsaco")
    return parse_hsaco(
        output_of(LLVM_TOOLS / "llvm-readelf", "--notes", hsaco),
        output_of(LLVM_TOOLS / "llvm-objdump", "--disassemble", hsaco),
    )


def measure(model: Path, target: str, precision: str) -> dict[str, Usage]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, artifact = Path(scratch), Path(scratch) / "model.corbel"
        flags = "--target", target, "--precision", precision, "--ptxas", "none"
        corbel("compile", model, "-o", artifact, *flags, timeout=TIMEOUT_SECONDS)
        (variant,) = json.loads(corbel("inspect", artifact, "--json"))["variants"]
        corbel("inspect", artifact, "--extract", folder)
        usages = read_usages(folder, target)
    if missing := {kernel["symbol"] for kernel in variant["kernels"]} - set(usages):
        raise RuntimeError(f"there is no report on {', '.join(sorted(missing))}")
    return usages


def faults_of(usages: Mapping[str, Usage], target: str, precision: str) -> Iterator[str]:
    for name, usage in usages.items():
        if usage.spilled_bytes or usage.private_bytes:
            yield f"{name} has {usage.spilled_bytes} B spilled and {usage.private_bytes} B private"
    if re.fullmatch(MATRIX_TARGETS[precision], target) and not any(
        usage.has_matrix_instructions for usage in usages.values()
    ):
        yield "no kernel has a matrix instruction"


def summary_of(usages: Mapping[str, Usage]) -> list[str]:
    worst = max(usages, key=lambda name: usages[name].registers)
    products = [u for name, u in usages.items() if re.search("matmul|convolution|attention", name)]
    return [
        worst,
        str(usages[worst].registers),
        f"{max(usage.spilled_bytes for usage in usages.values())} B",
        f"{max(usage.private_bytes for usage in usages.values())} B",
        f"{sum(usage.has_matrix_instructions for usage in products)} of {len(products)}",
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev gpu-registers", description=__doc__)
    parser.add_argument(
        "models",
        metavar="MODEL",
        nargs="*",
        default=DEFAULT_MODELS,
        help=f"a benchmark model or an .onnx file (default: {', '.join(DEFAULT_MODELS)})",
    )
    parser.add_argument("--target", metavar="T,...", required=True, help="sm_NN and gfxNNN")
    parser.add_argument(
        "--precision", metavar="P,...", default="fp32,fp16", help="(default: fp32,fp16)"
    )
    parser.add_argument("--kernels", action="store_true", help="give each kernel a row")
    options = parser.parse_args()
    options.target, options.precision = options.target.split(","), options.precision.split(",")
    for model in options.models:
        if model not in MODELS and not Path(model).is_file():
            parser.error(f"{model} is not a file, nor one of {', '.join(MODELS)}")
    for target in options.target:
        if not target.startswith(("sm_", "gfx")):
            parser.error(f"{target} is not an NVIDIA or AMD target")
        if target.startswith("sm_") and not find_ptxas():
            parser.error(f"{target} needs the CUDA Toolkit's ptxas; put it on the PATH")
    if not set(options.precision) <= set(PRECISION_ERRORS):
        parser.error(f"the precisions are {', '.join(PRECISION_ERRORS)}")
    return options


def main() -> int:
    options = parse_options()
    rows, problems = [], []
    for name in options.models:
        model = MODELS[name].file() if name in MODELS else Path(name)
        for target, precision in itertools.product(options.target, options.precision):
            label = f"{Path(name).stem} for {target} in {precision}"
            print(f"Compiling {label}", file=sys.stderr)
            try:
                usages = measure(model, target, precision)
            except (CorbelError, RuntimeError, subprocess.TimeoutExpired) as error:
                problems.append(f"{label}: {error}")
                continue
            problems += [f"{label}: {fault}" for fault in faults_of(usages, target, precision)]
            groups = [dict([each]) for each in usages.items()] if options.kernels else [usages]
            rows += [[Path(name).stem, target, precision, *summary_of(g)] for g in groups if g]
    header = "model", "target", "precision", "fullest kernel", "registers", "spills", "private"
    print(table([*header, "products on matrix units"], *rows))
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
