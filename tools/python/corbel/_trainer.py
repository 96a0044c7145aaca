"""Trains a model, a step at a time."""

import math
import numbers
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from corbel import _cache
from corbel._checkpoint import OPTIMIZER_PREFIX, Checkpoint
from corbel._compile import aim_at
from corbel._compiler import CompileOptions, flags_of, listed, run_compiler
from corbel._errors import ArgumentError, FileError, TensorError, quote
from corbel._files import PathLike, as_path
from corbel._model import Model, describe
from corbel._source import ModelLike, Source, locate
from corbel._types import Array, Port, format_type

BUILT_IN_LOSSES = "cross_entropy", "mse"
DEFAULT_LORA_ALPHA = 8.0


def checked_rate(rate: object) -> float:
    if not isinstance(rate, numbers.Real) or not 0 <= float(rate) < math.inf:
        raise ArgumentError(f"learning_rate: expected a number of at least 0, got {rate!r}")
    return float(rate)


def patterns_of(option: str, given: Any) -> list[tuple[str, str]]:
    try:
        return [(option, pattern) for pattern in listed(given or ())]
    except TypeError:
        raise ArgumentError(f"{option}: expected names, got {given!r}") from None


def as_labels(labels: Any, port: Port) -> Any:
    """Labels come in whatever width a data set stores them."""
    if isinstance(labels, np.ndarray | np.generic) and np.can_cast(
        labels.dtype, port.dtype, "same_kind"
    ):
        return np.asarray(labels, port.dtype)
    return labels


class Trainer:
    """Compiles a step of training, and keeps the weights and the optimiser's state on the device.

    `model` is an ONNX model, or with `lora` a language model's folder or id. The other arguments
    are the options of `corbel compile --train`.
    """

    def __init__(
        self,
        model: ModelLike,
        *,
        loss: str = "cross_entropy",
        optimizer: Literal["sgd", "adam", "adamw"] = "adam",
        learning_rate: float = 1e-3,
        momentum: float | None = None,
        betas: tuple[float, float] | None = None,
        epsilon: float | None = None,
        weight_decay: float | None = None,
        clip_norm: float | None = None,
        freeze: str | Sequence[str] = (),
        lora: str | Sequence[str] = (),
        lora_rank: int | None = None,
        lora_alpha: float | None = None,
        seed: int = 0,
        device: str | None = None,
        threads: int | None = None,
        **options: Unpack[CompileOptions],
    ) -> None:
        import tempfile  # `import corbel` need not wait for it.

        self.learning_rate = checked_rate(learning_rate)
        # That of all the gradients of the last step together, before clipping.
        self.gradient_norm = math.nan
        if not isinstance(loss, str):
            raise ArgumentError(f"loss: expected a name, got {loss!r}")
        try:
            beta1, beta2 = betas or (None, None)
        except (TypeError, ValueError):
            raise ArgumentError(f"betas: expected two numbers, got {betas!r}") from None
        patterns = [*patterns_of("freeze", freeze), *patterns_of("lora", lora)]
        settings = {
            "loss": loss,
            "optimizer": optimizer,
            "momentum": momentum,
            "beta1": beta1,
            "beta2": beta2,
            "epsilon": epsilon,
            "weight-decay": weight_decay,
            "clip-norm": clip_norm,
            "lora-rank": lora_rank,
            "lora-alpha": lora_alpha,
            "seed": seed,
        }
        flags = [f"--{name}={x}" for name, x in [*settings.items(), *patterns] if x is not None]
        options = aim_at(device, options)
        options["flags"] = [*listed(options.get("flags") or ()), "--train", *flags]

        self._source = Source(locate(model))
        self._version = self._source_version()
        with tempfile.TemporaryDirectory(prefix="corbel-") as scratch:
            run_compiler(self._source, flags_of(options), Path(scratch) / "step")
            self._step = Model(Path(scratch) / "step", device, threads, check_weights=False)
        self._lora_alpha = None
        if lora:
            self._lora_alpha = DEFAULT_LORA_ALPHA if lora_alpha is None else float(lora_alpha)
        *inputs, self._rate = self._step.inputs
        self._labels = inputs.pop() if loss in BUILT_IN_LOSSES else None
        self._states = describe(self._step._artifact.states())
        # What steps may change of the model: its parameters, and BatchNorm's statistics.
        self.weights = tuple(x for x in self._states if not x.name.startswith(OPTIMIZER_PREFIX))
        self._lock = threading.Lock()
        self.inputs, self.device, self.threads = (
            tuple(inputs),
            self._step.device,
            self._step.threads,
        )

    def step(self, inputs: Any, labels: Any = None, *, learning_rate: float | None = None) -> float:
        """Returns the loss from before the update. If it raises, nothing has changed.

        `inputs` has the model's inputs by name, or is the only one.
        """
        if not isinstance(inputs, Mapping):
            if len(self.inputs) != 1:
                raise TensorError(f"expected a dict of inputs, got a {type(inputs).__name__}")
            inputs = {self.inputs[0].name: inputs}
        rate = checked_rate(self.learning_rate if learning_rate is None else learning_rate)
        feeds = {**inputs, self._rate.name: np.asarray(rate, np.float32)}
        if labels is not None:
            if not self._labels:
                raise ArgumentError("the loss is the model's own, so labels go among the inputs")
            feeds[self._labels.name] = as_labels(labels, self._labels)
        with self._lock:
            loss, norm = self._step.run(feeds).values()
            self.gradient_norm = float(norm)
        return float(loss)

    @property
    def steps(self) -> int:
        """How many have been taken."""
        index = [port.name for port in self._states].index(f"{OPTIMIZER_PREFIX}steps")
        with self._lock:
            return int(self._read(index))

    def state(self) -> dict[str, Array]:
        """Copies of the parameters, of BatchNorm's statistics and of the optimiser's state."""
        with self._lock:
            return {port.name: self._read(index) for index, port in enumerate(self._states)}

    def save_checkpoint(self, path: PathLike) -> None:
        """Writes a safetensors file, which appears whole or not at all."""
        self._checkpoint().write(as_path(path))

    def load_checkpoint(self, path: PathLike) -> None:
        """Goes on from a checkpoint of a trainer like this one, with its learning rate."""
        checkpoint = Checkpoint.read(as_path(path))
        tensors = checkpoint.tensors
        ours = {port.name: port.type for port in self._states}
        theirs = {name: format_type(x.dtype.name, x.shape) for name, x in tensors.items()}
        for name in ours | theirs:
            if ours.get(name) != theirs.get(name):
                raise FileError(
                    f"{path} is of another model or optimiser: {quote(name)} is "
                    f"{theirs.get(name, 'missing')} there, and {ours.get(name, 'missing')} here"
                )
        if checkpoint.lora_alpha != self._lora_alpha:
            raise FileError(f"{path} was trained with lora_alpha={checkpoint.lora_alpha}")
        with self._lock:
            for index, port in enumerate(self._states):
                self._step._runner.write_state(index, tensors[port.name])
            self.learning_rate = checkpoint.learning_rate

    def export(self, path: PathLike) -> None:
        """Writes the model for inference, with the trained weights and the adapters merged."""
        from corbel._export import export

        if self._lora_alpha is not None and self._source_version() != self._version:
            raise FileError("the model's file has changed, so the adapters no longer belong to it")
        export(self._source, self._checkpoint(), as_path(path))

    def _read(self, index: int) -> Array:
        port = self._states[index]
        array = np.empty(list(map(int, port.shape)), port.dtype)
        self._step._runner.read_state(index, array)
        return array

    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(self.state(), checked_rate(self.learning_rate), self._lora_alpha)

    def _source_version(self) -> object:
        content = self._source.content
        if isinstance(content, bytes):
            return None
        files = sorted(content.glob("*.safetensors")) if content.is_dir() else [content]
        return [_cache.identity(file.stat()) for file in files if file.exists()]
