"""An ONNX model, in a file or in memory."""

import contextlib
import functools
import mmap
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol, TypeAlias, runtime_checkable

from corbel import _cache
from corbel._errors import ArgumentError, CompileError, from_system, quote
from corbel._files import PathLike, as_path
from corbel._onnx_file import Outline, read_outline

# Stands for the path in messages.
NAME_IN_MEMORY = "the model"


@runtime_checkable
class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


ModelLike: TypeAlias = PathLike | bytes | bytearray | memoryview | ModelProto


def read_content(model: object) -> Path | bytes:
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if isinstance(model, ModelProto):
        return model.SerializeToString()
    if not isinstance(model, str) and not hasattr(model, "__fspath__"):
        raise ArgumentError(
            f"expected an ONNX model as a path, bytes or ModelProto, got a {type(model).__name__}"
        )
    path = as_path(model)
    try:
        # A pipe can be read only once.
        return path.read_bytes() if stat.S_ISFIFO(path.stat().st_mode) else path
    except OSError as error:
        raise from_system("read", path, error) from None


def is_hub_name(model: object) -> bool:
    """As the compiler's isHubName: a mistyped path in a folder that exists is none."""
    name = isinstance(model, str) and re.fullmatch(r"(?i)(\w[\w.-]*)/\w[\w.-]*(?<!\.onnx)", model)
    return bool(name and not os.access(name[1], os.F_OK))


def locate(model: ModelLike) -> ModelLike:
    """A path that outlasts a change of directory. A model's id is downloaded."""
    if not isinstance(model, str | os.PathLike):
        return model
    if is_hub_name(model):
        from corbel.commands.download import download

        return download(str(model))
    return as_path(model).absolute()


class Source:
    def __init__(self, model: ModelLike, may_be_named: bool = False) -> None:
        # The compiler knows what to make of a name that is no file here.
        is_named = may_be_named and is_hub_name(model)
        self.content = as_path(model) if is_named else read_content(model)
        # That of a file is taken whenever it is needed, since it may change.
        self.digest = _cache.digest(self.content) if isinstance(self.content, bytes) else None

    @functools.cached_property
    def outline(self) -> Outline | None:
        if isinstance(content := self.content, bytes):
            return read_outline(memoryview(content))
        if not content.is_file():
            return None

        def compute() -> Outline | None:
            with content.open("rb") as file, contextlib.suppress(ValueError):  # If it is empty.
                return read_outline(memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)))
            return None

        return _cache.remember(_cache.key_of("outline", _cache.file_digest(content)), compute)

    def files(self) -> list[Path]:
        """The model's file, and those of its external data, where the compiler looks for them."""
        locations = self.outline["external_files"] if self.outline else []
        if isinstance(self.content, bytes):
            if locations:
                raise CompileError(
                    f"{NAME_IN_MEMORY} has its weights in {quote(locations[0])}, but is given in "
                    "memory and so has no folder; pass its path instead"
                )
            return []
        folders = self.content.absolute().parent.resolve(), self.content.resolve().parent
        candidates = [
            (folder / location.replace("\\", "/")).resolve()
            for location in locations
            for folder in dict.fromkeys(folders)
            if "\0" not in location
        ]
        # The compiler refuses the rest, and a model must not make this process read them.
        return [self.content, *(p for p in candidates if any(map(p.is_relative_to, folders)))]

    @contextlib.contextmanager
    def as_file(self) -> Iterator[Path]:
        if isinstance(self.content, Path):
            yield self.content
            return
        import tempfile

        with tempfile.TemporaryDirectory(prefix="corbel-") as scratch:
            path = Path(scratch) / "model.onnx"
            path.write_bytes(self.content)
            yield path
