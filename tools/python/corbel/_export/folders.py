"""Merges adapters into a Hugging Face model."""

import json
from pathlib import Path

import ml_dtypes  # noqa: F401  # It gives NumPy the type bfloat16, by that name.
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from corbel._checkpoint import Checkpoint, misfit
from corbel._errors import ArgumentError, FileError
from corbel._files import keeping_mode, replacing
from corbel._types import Array

WEIGHTS, INDEX, HEAD = "model.safetensors", "model.safetensors.index.json", "lm_head"
COMPANIONS = ".json", ".jinja", ".txt", ".model"


def read_weights(folder: Path) -> dict[str, Array]:
    shards = {WEIGHTS}
    if not (folder / WEIGHTS).exists():
        shards = set(json.loads((folder / INDEX).read_bytes())["weight_map"].values())
    tensors: dict[str, Array] = {}
    for shard in sorted(shards):
        tensors |= load_file(folder / Path(shard).name)
    return tensors


def export_folder(folder: Path, checkpoint: Checkpoint, path: Path) -> None:
    if path.resolve() == folder.resolve():
        raise ArgumentError(f"{path} is the model itself; name another folder")
    if not (changes := checkpoint.adapters()):
        raise FileError("the checkpoint has no adapters, so it is not of this model")
    files = {
        file.name: file.read_bytes()
        for file in folder.iterdir()
        if file.suffix in COMPANIONS and file.name != INDEX and file.is_file()
    }
    try:
        config, tensors = json.loads(files["config.json"]), read_weights(folder)
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise FileError(f"cannot read the model in {folder}: {error}") from None

    is_gpt2 = config.get("model_type") == "gpt2"
    if HEAD in changes and config.get("tie_word_embeddings", is_gpt2):
        # The head changes, and the embedding does not.
        ending = "wte.weight" if is_gpt2 else "embed_tokens.weight"
        tensors[f"{HEAD}.weight"] = next(x for name, x in tensors.items() if name.endswith(ending))
        files["config.json"] = json.dumps(config | {"tie_word_embeddings": False}).encode()
    for node, change in changes.items():
        # GPT-2's own layers store their matrices the other way round.
        change = change if is_gpt2 and node != HEAD else change.T
        old = tensors.get(f"{node}.weight")
        if old is None or old.shape != change.shape:
            raise misfit(node)
        tensors[f"{node}.weight"] = np.ascontiguousarray(old.astype(np.float32) + change, old.dtype)

    path.mkdir(exist_ok=True)
    with replacing(path / WEIGHTS) as weights, keeping_mode(weights):
        try:
            save_file(tensors, weights, {"format": "pt"})
        except SafetensorError as error:
            raise FileError(f"cannot write {path}: {error}") from None
        for name, content in files.items():
            with replacing(path / name) as partial:
                partial.write_bytes(content)
