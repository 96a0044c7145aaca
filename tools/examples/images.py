"""Reads CIFAR-10 in either of its published forms, and scikit-learn's digits."""

import pickle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SHAPE = 3, 32, 32


class Images(NamedTuple):
    # [count, channels, side, side], from -1 to 1.
    pixels: NDArray[np.float32]
    labels: NDArray[np.int64]


class ArrayUnpickler(pickle.Unpickler):
    """A pickle can call any function. This one may only make arrays."""

    def find_class(self, module: str, name: str) -> Any:
        makers = {
            "_reconstruct": np.empty(0).__reduce__()[0],
            "ndarray": np.ndarray,
            "dtype": np.dtype,
        }
        if module.partition(".")[0] != "numpy" or name not in makers:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return makers[name]


def read_batch(folder: Path, name: str) -> tuple[Any, Any]:
    if (binary := folder / f"{name}.bin").exists():
        records = np.fromfile(binary, np.uint8).reshape(-1, 1 + np.prod(SHAPE))
        return records[:, 1:], records[:, 0]
    with (folder / name).open("rb") as file:
        batch = ArrayUnpickler(file, encoding="bytes").load()
    return batch[b"data"], batch[b"labels"]


def cifar10(folder: Path) -> list[Images]:
    """The images to train on and those to test on. `folder` has the batches, or their folder."""
    folder = next(folder.glob("cifar-10-batches-*/"), folder)
    sets = []
    for names in [f"data_batch_{number}" for number in range(1, 6)], ["test_batch"]:
        batches = [read_batch(folder, name) for name in names]
        pixels, labels = map(np.concatenate, zip(*batches, strict=True))
        sets.append(Images(pixels.reshape(-1, *SHAPE) / np.float32(127.5) - 1, labels.astype(int)))
    return sets


def digits() -> list[Images]:
    """1,797 digits of 8 by 8 pixels, by Alpaydin and Kaynak, of which every fifth is held out."""
    from sklearn.datasets import load_digits

    data = load_digits()
    pixels = data.images[:, None].astype(np.float32) / 8 - 1
    is_held = np.arange(len(pixels)) % 5 == 0
    return [Images(pixels[chosen], data.target[chosen]) for chosen in (~is_held, is_held)]
