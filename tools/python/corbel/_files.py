"""Paths that callers give, and files that appear complete or not at all."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from corbel._errors import ArgumentError

PathLike: TypeAlias = str | os.PathLike[str]

PARTIAL_SUFFIX = ".partial"


def as_path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise ArgumentError(f"expected a path, got a {type(value).__name__}")
    if "\0" in (text := os.fsdecode(value)):
        raise ArgumentError(f"the path {text!r} has a zero byte")
    return Path(text)


@contextlib.contextmanager
def partial_file(folder: Path) -> Iterator[Path]:
    """A new name in `folder`. What still has that name at the end is deleted."""
    partial = folder / f".corbel-{os.urandom(8).hex()}{PARTIAL_SUFFIX}"
    try:
        yield partial
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


@contextlib.contextmanager
def keeping_mode(path: Path) -> Iterator[None]:
    """Creates a file, for a writer that would leave one which only its owner can read."""
    path.touch()
    mode = path.stat().st_mode
    yield
    path.chmod(mode)


def replace(path: Path, partial: Path) -> None:
    """The new file gets the permissions of the old. A pipe or a device is never replaced."""
    with contextlib.suppress(FileNotFoundError):
        mode = path.stat().st_mode
        if stat.S_ISREG(mode):
            partial.chmod(stat.S_IMODE(mode))
        elif not stat.S_ISDIR(mode):
            raise OSError(errno.EINVAL, "it is not a regular file")
    partial.replace(path)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which becomes `path` unless the block raises."""
    path = path.resolve()
    with partial_file(path.parent) as partial:
        yield partial
        replace(path, partial)
