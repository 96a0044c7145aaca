"""The exceptions, and how names appear in their messages."""


class Error(RuntimeError):
    """The base of all that Corbel raises."""


class ArgumentError(Error, ValueError):
    """An option or argument has a value that makes no sense."""


class TensorError(ArgumentError, TypeError):
    """An input or output is missing, or has the wrong name, type or shape."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file does not exist."""


class CompileError(Error):
    """The compiler refused a model, or crashed."""


class ArtifactError(Error):
    """A file is not an artifact, is damaged, or needs a newer Corbel."""


class DeviceError(Error):
    """A device does not exist, cannot run the artifact, or has failed."""


class FaultError(Error):
    """The model met a bad value while it ran, such as an index out of range."""


class ResourceError(Error, MemoryError):
    """The system or the device is out of memory or threads."""


BY_STATUS = {
    1: ArgumentError,
    2: FileError,
    3: ArtifactError,
    4: ArtifactError,
    5: DeviceError,
    6: TensorError,
    7: FaultError,
    8: ResourceError,
}


def from_status(status: int, message: bytes) -> Error:
    """The exception for a `corbel_status`."""
    return BY_STATUS.get(status, Error)(message.decode(errors="backslashreplace"))


def from_system(action: str, path: object, error: OSError) -> FileError:
    kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
    return kind(f"cannot {action} {path}: {error.strerror or error}")


def quote(name: object) -> str:
    if not isinstance(name, str):
        return repr(name)
    return '"' + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name) + '"'
