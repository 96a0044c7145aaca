"""Keeps artifacts, and small records about files, for later processes.

Every file appears by a rename and is checked when it is read, so processes need no lock to be
right. One only keeps them from compiling the same model at once.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from corbel._errors import ArgumentError, ArtifactError, DeviceError, FileError, from_system, quote
from corbel._files import PARTIAL_SUFFIX, partial_file, replacing

T = TypeVar("T")

# Part of every key, so that a change to what an entry means only leaves old entries unused.
FORMAT_VERSION = 1

DEFAULT_SIZE = "10G"
UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}

# The coarsest timestamps, FAT's, advance in steps of this. A file that changed more recently
# could change again and look the same.
TIMESTAMP_SECONDS = 2

# No compile takes this long, so the process that made such a lock or partial file is dead.
ABANDONED_SECONDS = 24 * 3600

ENTRY_NAME = re.compile(r"[0-9a-f]{64}\.(corbel|record)")


def digest(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def key_of(*parts: object) -> str:
    return digest(json.dumps([FORMAT_VERSION, *parts]).encode())


def find_folder() -> Path | None:
    """By the same rules as the runtime's cache of OpenCL programs."""
    if (chosen := os.environ.get("CORBEL_CACHE_DIR")) is not None:
        return Path(chosen).absolute() / "models" if chosen else None
    for variable, relative in ("XDG_CACHE_HOME", "corbel"), ("HOME", ".cache/corbel"):
        if (base := Path(os.environ.get(variable, ""))).is_absolute():
            return base / relative / "models"
    return None


def size_limit() -> int:
    text = os.environ.get("CORBEL_CACHE_SIZE") or DEFAULT_SIZE
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", text.strip().upper())):
        raise ArgumentError(f"CORBEL_CACHE_SIZE is {quote(text)}, not a size such as 500M or 20G")
    return int(float(match[1]) * UNITS[match[2]])


def mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(path)


def make_folder(folder: Path) -> None:
    # Artifacts are native code, so other users must not be able to plant one.
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def remember(key: str, compute: Callable[[], T]) -> T:
    """What `compute` returns, or did for this key before. It must survive a trip through JSON."""
    if not (folder := find_folder()):
        return compute()
    path = folder / f"{key}.record"
    with contextlib.suppress(OSError):
        checksum, _, content = path.read_bytes().partition(b"\n")
        if checksum == digest(content).encode():
            mark_used(path)
            stored: T = json.loads(content)
            return stored
    value = compute()
    content = json.dumps(value).encode()
    with contextlib.suppress(OSError):
        make_folder(folder)
        with replacing(path) as partial:
            partial.write_bytes(digest(content).encode() + b"\n" + content)
    return value


def identity(status: os.stat_result) -> tuple[int, ...]:
    """Differs after any write, even one that puts the modification time back."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_digest(path: Path) -> str:
    """Of the content, which is read only if the file has changed since it last was."""
    try:
        with path.open("rb") as file:

            def compute() -> str:
                return hashlib.file_digest(file, "sha256").hexdigest()

            status = os.fstat(file.fileno())
            if time.time() - status.st_ctime < TIMESTAMP_SECONDS:
                return compute()
            return remember(key_of("digest", str(path.absolute()), identity(status)), compute)
    except OSError as error:
        raise from_system("read", path, error) from None


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Not every file system has locks; the work is then merely done twice."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            file = stack.enter_context(path.open("ab"))
            fcntl.flock(file, fcntl.LOCK_EX)
            # A child that another thread forks meanwhile would keep it past the close.
            stack.callback(fcntl.flock, file, fcntl.LOCK_UN)
            stack.callback(path.unlink, missing_ok=True)
        yield


def trim(folder: Path, limit: int) -> None:
    """Deletes the least recently used entries. A model that is loaded does not need its file."""
    entries = []
    for path in folder.iterdir():
        with contextlib.suppress(OSError):
            status = path.stat()
            is_abandoned = time.time() - status.st_mtime > ABANDONED_SECONDS
            if ENTRY_NAME.fullmatch(path.name):
                # One that could never fit goes first, and spares the others.
                entries.append((status.st_size <= limit, status.st_mtime_ns, status.st_size, path))
            elif path.suffix in (PARTIAL_SUFFIX, ".lock") and is_abandoned:
                path.unlink()
    total = sum(size for _, _, size, _ in entries)
    for _, _, size, path in sorted(entries):
        if total > limit:
            path.unlink(missing_ok=True)
            total -= size


def load_entry(path: Path, load: Callable[[Path], T]) -> T | None:
    try:
        loaded = load(path)
    except (ArtifactError, DeviceError, FileError):
        return None
    mark_used(path)
    return loaded


def is_writable(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        make_folder(folder)
    return os.access(folder, os.W_OK | os.X_OK)


def build_aside(build: Callable[[Path], Any], load: Callable[[Path], T]) -> T:
    import tempfile  # A hit needs none of what is imported late.

    with tempfile.TemporaryDirectory(prefix="corbel-") as scratch:
        build(Path(scratch) / "model.corbel")
        return load(Path(scratch) / "model.corbel")


def fetch(key: str, build: Callable[[Path], bool], load: Callable[[Path], T]) -> T:
    """Loads the artifact of this key. `build` writes it, and returns whether it may be kept."""
    folder, limit = find_folder(), size_limit()
    if not folder:
        return build_aside(build, load)
    path = folder / f"{key}.corbel"
    if (loaded := load_entry(path, load)) is not None:
        return loaded
    if not is_writable(folder):
        return build_aside(build, load)
    with locked(path.with_suffix(".lock")), partial_file(folder) as partial:
        if (loaded := load_entry(path, load)) is not None:
            return loaded
        try:
            may_be_kept = build(partial)
        except FileError:  # The disk is full, or the folder has been deleted.
            return build_aside(build, load)
        # Loaded first, since another process may evict it as soon as it has its name.
        loaded = load(partial)
        with contextlib.suppress(OSError):
            if may_be_kept:
                partial.replace(path)
            trim(folder, limit)
        return loaded
