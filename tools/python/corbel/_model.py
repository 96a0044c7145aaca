"""A loaded artifact."""

import operator
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from corbel import _native
from corbel._errors import ArgumentError, TensorError, from_system, quote
from corbel._files import PathLike, as_path, replacing
from corbel._types import ELEMENT_TYPES, Port, decode_text, encode_text
from corbel._values import Codec

# As in the C API.
MAXIMUM_THREADS = 1024

COPY_BYTES = 1 << 20


def describe(ports: "Sequence[_native._Port]") -> tuple[Port, ...]:
    return tuple(
        Port(
            decode_text(name),
            ELEMENT_TYPES[element],
            tuple(size if isinstance(size, int) else decode_text(size) for size in shape),
            is_sequence,
            is_optional,
        )
        for name, element, shape, is_sequence, is_optional in ports
    )


def thread_count(threads: Any) -> int:
    """0 stands for all that are available."""
    if threads is None:
        return 0
    if not hasattr(threads, "__index__") or not 0 <= threads <= MAXIMUM_THREADS:
        raise ArgumentError(f"threads: expected 1 to {MAXIMUM_THREADS}, got {threads!r}")
    return operator.index(threads)


class Model:
    """A model that is ready to run, by any number of threads at once. See `compile` and `load`."""

    def __init__(
        self, path: Path, device: str | None, threads: int | None, check_weights: bool = True
    ) -> None:
        try:
            # Held for `save`, since the cache may delete the file.
            self._file = os.open(path, os.O_PATH)
        except OSError as error:
            raise from_system("read", path, error) from None
        weakref.finalize(self, os.close, self._file)
        self._artifact = _native.Artifact(
            bytes(path), encode_text(device or ""), check_weights, False
        )
        self.device = self._artifact.device()
        self.target = self._artifact.target()
        self.inputs = describe(self._artifact.inputs())
        self.outputs = describe(self._artifact.outputs())
        self.metadata = {decode_text(k): decode_text(v) for k, v in self._artifact.metadata()}
        self._codec = Codec(self.inputs, self.outputs, self.device)
        self._runner = _native.Runner(self._artifact, self._codec, thread_count(threads), None)
        self.threads = self._runner.thread_count()
        self._run = self._runner.run
        self._output_names = [port.name for port in self.outputs]

    def __call__(self, /, *ordered: Any, **named: Any) -> Any:
        """Takes inputs in order or by name. Returns the only output, or else a tuple of all."""
        results = self._run(None, self._name(ordered, named) if named else ordered, None)
        return results[0] if len(results) == 1 else tuple(results)

    def run(
        self,
        inputs: Mapping[str, Any],
        outputs: Iterable[str] | None = None,
        *,
        out: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Returns the outputs of those names, or all. Any that `out` has is written there."""
        names = self._output_names
        if outputs is not None:
            names = [outputs] if isinstance(outputs, str) else list(outputs)
        results = self._run(names, inputs, None if out is None else dict(out))
        return dict(zip(names, results, strict=True))

    def save(self, path: PathLike) -> None:
        """Writes the artifact, for `load`, the `corbel` command or the C API."""
        try:
            with (
                replacing(as_path(path)) as partial,
                Path(f"/proc/self/fd/{self._file}").open("rb") as source,
                partial.open("wb") as copy,
            ):
                while block := source.read(COPY_BYTES):
                    copy.write(block)
        except OSError as error:
            raise from_system("write", path, error) from None

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{port.name}: {port.type}" for port in ports)
            for ports in (self.inputs, self.outputs)
        )
        return f"<Model ({inputs}) -> ({outputs}) on {self.device}>"

    def __deepcopy__(self, memo: object) -> "Model":
        return self

    def __reduce__(self) -> str:
        raise TypeError("a Model cannot be pickled; `save` it, and `load` it in the other process")

    def _name(self, ordered: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        if len(ordered) > len(self.inputs):
            self._codec.refuse_feeds(ordered)
        for port, value in zip(self.inputs, ordered, strict=False):
            if port.name in named:
                raise TensorError(f"input {quote(port.name)} is given twice")
            named[port.name] = value
        return named


def load(
    path: PathLike,
    *,
    device: str | None = None,
    threads: int | None = None,
    check_weights: bool = True,
) -> Model:
    """Loads an artifact. It holds native code: trust it as you would a shared library."""
    return Model(as_path(path), device, threads, check_weights)
