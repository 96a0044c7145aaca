"""Compiles a model, through the cache."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from corbel import _cache, _native
from corbel._compiler import COMPILER, CompileOptions, files_named_by, flags_of, run_compiler
from corbel._devices import find_device
from corbel._errors import ArgumentError
from corbel._files import PathLike, as_path
from corbel._model import Model, thread_count
from corbel._source import ModelLike, Source

LANGUAGE_FLAGS = {"--max-seq-len", "--weights", "--cache", "--tokenizer"}


def aim_at(device: str | None, options: CompileOptions) -> CompileOptions:
    """Without a target, a model is compiled for its device."""
    if options.get("target"):
        return options
    found = find_device(device or os.environ.get("CORBEL_DEVICE") or "cpu")
    return {**options, "target": "cpu" if found.driver == "cpu" else found.target}


def compile_cached(
    source: Source, flags: Sequence[str], device: str | None, threads: int | None
) -> Model:
    if "--tune" in flags and not any(flag.startswith("--tuning") for flag in flags):
        raise ArgumentError("--tune needs an output, or --tuning=FILE, to keep its timings in")
    is_folder = isinstance(source.content, Path) and source.content.is_dir()
    given = {flag.partition("=")[0] for flag in flags}
    if (is_folder or given & LANGUAGE_FLAGS) and "--train" not in given:
        raise ArgumentError("a language model needs compile_to_file, and then Generator")
    # Not Path.is_file, which raises for a name that is too long.
    files = list(filter(os.path.isfile, [COMPILER, *source.files(), *files_named_by(flags)]))

    def states() -> list[tuple[int, ...]]:
        return [_cache.identity(path.stat()) for path in files if path.exists()]

    def build(output: Path) -> bool:
        run_compiler(source, [*flags, "--no-generate"], output)
        return states() == states_at_key

    states_at_key = states()
    host = find_device("cpu")
    key = _cache.key_of(
        _native.version,
        [host.description, host.target],
        flags,
        [source.digest, *map(_cache.file_digest, files)],
    )
    return _cache.fetch(key, build, lambda path: Model(path, device, threads))


def compile(
    model: ModelLike,
    output: PathLike | None = None,
    *,
    device: str | None = None,
    threads: int | None = None,
    **options: Unpack[CompileOptions],
) -> Model:
    """Compiles an ONNX model and loads it. The artifact goes to `output`, or else to the cache."""
    threads, options = thread_count(threads), aim_at(device, options)
    if output is None:
        return compile_cached(Source(model), flags_of(options), device, threads)
    return Model(compile_to_file(model, output, **options), device, threads)


def compile_to_file(model: ModelLike, output: PathLike, **options: Unpack[CompileOptions]) -> Path:
    """Writes an artifact and does not load it, so it may be for another machine.

    A language model may be a Hugging Face folder or id too; `Generator` loads that.
    """
    path = as_path(output)
    run_compiler(Source(model, may_be_named=True), flags_of(options), path)
    return path
