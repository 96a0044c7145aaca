"""Starts the compiler. It is a process of its own, so its crash is only an exception here."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from corbel._errors import ArgumentError, CompileError, FileError, from_system, quote
from corbel._files import PathLike, as_path
from corbel._source import NAME_IN_MEMORY, Source

PROGRAMS = Path(__file__).parent / "bin"
COMPILER = PROGRAMS / "corbel-compile"

BAD_USAGE = 2


class CompileOptions(TypedDict, total=False):
    """The options of `corbel compile`."""

    target: str | Sequence[str] | None
    # A size, or the least and the greatest.
    dims: Mapping[str, int | tuple[int, int]]
    # None leaves a size to run time.
    shapes: Mapping[str, Sequence[int | None]]
    outputs: str | Sequence[str]
    functions: PathLike | Sequence[PathLike]
    precision: Literal["fp32", "tf32", "bf16", "fp16"]
    tensor_parallel: int
    optimize: bool
    # For language models.
    max_seq_len: int
    weights: Literal["int4", "int8", "bf16"]
    cache: Literal["fp32", "fp16", "bf16"]
    tokenizer: PathLike
    # Any others, as on the command line.
    flags: Sequence[str]


def listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | os.PathLike) else list(values)


def format_dim(size: int | tuple[int, int]) -> str:
    return ":".join(map(str, size)) if isinstance(size, Iterable) else str(size)


def format_shape(shape: Sequence[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape)


def flags_for(name: str, value: Any) -> list[str]:
    match name:
        case "target" | "outputs":
            return [f"--{name}={each}" for each in listed(value)]
        case "dims":
            return [f"--dim={key}={format_dim(value[key])}" for key in sorted(value)]
        case "shapes":
            return [f"--shape={key}={format_shape(value[key])}" for key in sorted(value)]
        case "functions":
            return [f"--functions={as_path(path)}" for path in listed(value)]
        case "precision" | "tensor_parallel" | "max_seq_len" | "weights" | "cache" | "tokenizer":
            return [f"--{name.replace('_', '-')}={value}"]
        case "optimize":
            return [] if value else ["-O0"]
        case "flags":
            return list(map(str, listed(value)))
    known = ", ".join(CompileOptions.__annotations__)
    raise ArgumentError(f"there is no option {quote(name)}; the compiler's are: {known}")


def flags_of(options: CompileOptions) -> list[str]:
    flags = []
    for name, value in sorted(options.items()):
        try:
            flags += flags_for(name, value) if value is not None else []
        except TypeError:
            raise ArgumentError(f"the option {name} cannot be {value!r}") from None
    if any("\0" in flag for flag in flags):
        raise ArgumentError("an option has a zero byte")
    return flags


def files_named_by(flags: Sequence[str]) -> list[Path]:
    """Whatever might be a file, as in `--functions=FILE` and `--target=cpu,npu:FILE`."""
    values = [flag.partition("=")[2] if flag.startswith("--") else flag for flag in flags]
    parts = [part.partition(":")[2] for value in values for part in value.split(",")]
    return [Path(text) for text in values + parts if text]


def run_compiler(source: Source, flags: Sequence[str], output: Path) -> None:
    import signal
    import subprocess

    with source.as_file() as model:
        command = [str(COMPILER), *flags, f"--output={output}", "--", str(model)]
        try:
            result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        except OSError as error:
            raise CompileError(from_system("start", COMPILER, error)) from None
    report = result.stderr.decode(errors="backslashreplace")
    if source.content is not model:
        report = report.replace(str(model), NAME_IN_MEMORY)
    lines = report.splitlines()
    for line in lines:
        if line.startswith("warning: "):
            warnings.warn(line.removeprefix("warning: "), stacklevel=2)
    if result.returncode == 0:
        return
    cause = "\n".join(
        line.removeprefix("error: ") for line in lines if not line.startswith("warning: ")
    )
    if result.returncode < 0:
        hint = "; was it out of memory?" if result.returncode == -signal.SIGKILL else ""
        ending = signal.strsignal(-result.returncode)
        raise CompileError(f"the compiler was ended by a signal ({ending}){hint}\n{cause}".strip())
    if result.returncode == BAD_USAGE:
        raise ArgumentError(cause.partition("\n")[0])
    raise (FileError if cause.startswith("cannot write") else CompileError)(cause)
