"""Hugging Face folders of any size, with seeded weights."""

import json
import math
import struct
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

Config = Mapping[str, Any]
Shapes = dict[str, tuple[int, ...]]
Array = np.ndarray[Any, Any]

TYPES = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}

LLAMA_3_8B = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "vocab_size": 128256,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
    "rope_theta": 500000.0,
    "rms_norm_eps": 1e-5,
}
LLAMA_3_1B = LLAMA_3_8B | {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "tie_word_embeddings": True,
}


def llama_shapes(config: Config) -> Shapes:
    hidden, inner, heads = (
        config[key] for key in ("hidden_size", "intermediate_size", "num_attention_heads")
    )
    size = config.get("head_dim", hidden // heads)
    keys = config["num_key_value_heads"] * size
    layer: Shapes = {
        "input_layernorm.weight": (hidden,),
        "post_attention_layernorm.weight": (hidden,),
        "self_attn.o_proj.weight": (hidden, heads * size),
        "mlp.gate_proj.weight": (inner, hidden),
        "mlp.up_proj.weight": (inner, hidden),
        "mlp.down_proj.weight": (hidden, inner),
    }
    for name, width in ("q", heads * size), ("k", keys), ("v", keys):
        layer[f"self_attn.{name}_proj.weight"] = width, hidden
        if config["model_type"] == "qwen2":
            layer[f"self_attn.{name}_proj.bias"] = (width,)
        if config["model_type"] == "qwen3" and name != "v":
            layer[f"self_attn.{name}_norm.weight"] = (size,)
    shapes = {
        "model.embed_tokens.weight": (config["vocab_size"], hidden),
        "model.norm.weight": (hidden,),
    }
    for number in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{number}.{name}": shape for name, shape in layer.items()}
    if not config.get("tie_word_embeddings"):
        shapes["lm_head.weight"] = config["vocab_size"], hidden
    return shapes


def gpt2_shapes(config: Config) -> Shapes:
    hidden = config["n_embd"]
    layer = {
        "ln_1": (hidden,),
        "ln_2": (hidden,),
        "attn.c_attn": (hidden, 3 * hidden),
        "attn.c_proj": (hidden, hidden),
        "mlp.c_fc": (hidden, 4 * hidden),
        "mlp.c_proj": (4 * hidden, hidden),
    }
    parts = {
        f"h.{n}.{name}": shape for n in range(config["n_layer"]) for name, shape in layer.items()
    }
    shapes = {
        "wte.weight": (config["vocab_size"], hidden),
        "wpe.weight": (config["n_positions"], hidden),
    }
    for name, shape in (parts | {"ln_f": (hidden,)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    return {f"transformer.{name}": shape for name, shape in shapes.items()}


def shapes_of(config: Config) -> Shapes:
    return gpt2_shapes(config) if config["model_type"] == "gpt2" else llama_shapes(config)


def seeded(shapes: Shapes, dtype: str) -> Callable[[str], Array]:
    """Gives a tensor by its name. Large ones repeat a pool of numbers, which is far quicker."""
    # A prime, so that no two rows are alike.
    pool = np.random.default_rng(0).standard_normal(1_000_003, np.float32)

    def draw(name: str) -> Array:
        shape = shapes[name]
        values: Array = np.roll(pool, -9973 * list(shapes).index(name))
        if len(shape) == 2:
            values = values / math.sqrt(shape[1])
        else:
            values = values / 8 + name.endswith("weight")
        return np.resize(values[: math.prod(shape)].astype(TYPES[dtype]), shape)

    return draw


def write_safetensors(
    path: Path, shapes: Shapes, dtype: str, tensor: Callable[[str], Array]
) -> None:
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + math.prod(shape) * np.dtype(TYPES[dtype]).itemsize
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": (start, end)}
    text = json.dumps({"__metadata__": {"format": "pt"}, **header}).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for name in shapes:
            file.write(tensor(name).view(np.uint8).data)


def read_safetensors(path: Path) -> Iterator[tuple[str, Array]]:
    data = np.memmap(path, np.uint8, "r")
    (length,) = struct.unpack("<Q", data[:8].tobytes())
    for name, entry in json.loads(data[8 : 8 + length].tobytes()).items():
        if name != "__metadata__":
            own = data[8 + length :][slice(*entry["data_offsets"])]
            yield name, own.view(TYPES[entry["dtype"]]).reshape(entry["shape"])


def write_folder(folder: Path, config: Config, dtype: str = "BF16", shards: int = 1) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    shapes = shapes_of(config)
    files = [f"model-{n + 1:05}-of-{shards:05}.safetensors" for n in range(shards)]
    homes = {name: files[n * shards // len(shapes)] for n, name in enumerate(shapes)}
    for file in files:
        own = {name: shape for name, shape in shapes.items() if homes[name] == file}
        path = folder / (file if shards > 1 else "model.safetensors")
        write_safetensors(path, own, dtype, seeded(shapes, dtype))
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    # Last, so that a folder which has it is complete.
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    return folder
