"""The state of a training run, as a safetensors file."""

import math
import os
from pathlib import Path
from typing import NamedTuple

from corbel._errors import FileError, from_system, quote
from corbel._files import keeping_mode, replacing
from corbel._types import Array

FORMAT, VERSION = "corbel-checkpoint", 1
OPTIMIZER_PREFIX = "optimizer/"


def misfit(name: str) -> FileError:
    return FileError(f"the checkpoint is of another model: {quote(name)} does not fit")


class Checkpoint(NamedTuple):
    tensors: dict[str, Array]
    learning_rate: float
    # None unless the run trains adapters.
    lora_alpha: float | None

    def write(self, path: Path) -> None:
        from safetensors import SafetensorError
        from safetensors.numpy import save_file

        metadata = {"format": FORMAT, "version": VERSION, "learning_rate": self.learning_rate}
        if self.lora_alpha is not None:
            metadata["lora_alpha"] = self.lora_alpha
        try:
            with replacing(path) as partial, keeping_mode(partial):
                save_file(self.tensors, partial, {k: str(v) for k, v in metadata.items()})
                with partial.open("rb") as file:
                    os.fsync(file.fileno())
        except OSError as error:
            raise from_system("write", path, error) from None
        except (SafetensorError, UnicodeError) as error:
            raise FileError(f"cannot write {path}: {error}") from None

    @staticmethod
    def read(path: Path) -> "Checkpoint":
        from safetensors import SafetensorError, safe_open

        try:
            path.open("rb").close()
            with safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
                if metadata.get("format") != FORMAT:
                    raise FileError(f"{path} is not a checkpoint of Corbel's")
                if int(metadata["version"]) > VERSION:
                    raise FileError(f"{path} comes from a newer Corbel; upgrade to read it")
                alpha = float(metadata.get("lora_alpha", "nan"))
                return Checkpoint(
                    {name: file.get_tensor(name) for name in file.offset_keys()},
                    float(metadata["learning_rate"]),
                    None if math.isnan(alpha) else alpha,
                )
        except FileError:
            raise
        except OSError as error:
            raise from_system("read", path, error) from None
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise FileError(f"{path} is damaged, or is not a checkpoint: {error}") from None

    def weights(self) -> dict[str, Array]:
        """All but the optimiser's state, with the adapters left out."""
        return {
            name: tensor
            for name, tensor in self.tensors.items()
            if not name.startswith(OPTIMIZER_PREFIX) and self.lora_alpha is None
        }

    def adapters(self) -> dict[str, Array]:
        """For each adapted node, what to add to its matrix, as [depth, columns]."""
        changes = {}
        for name, down in self.tensors.items():
            node = name.removesuffix(".lora_A.weight")
            if self.lora_alpha is None or node == name or name.startswith(OPTIMIZER_PREFIX):
                continue
            up = self.tensors.get(f"{node}.lora_B.weight")
            if up is None or down.ndim != 2 or up.shape[1:] != down.shape[:1]:
                raise FileError(f"the checkpoint is damaged: {name} has no partner that fits")
            changes[node] = down.T @ up.T * (self.lora_alpha / len(down))
        return changes
