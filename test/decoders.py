"""Small language models of each family, their logits in NumPy, and ways to generate with them."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from benchmark.language.checkpoints import read_safetensors, write_folder
from devtools import qemu
from devtools.project import BUILD, TIMEOUT_SECONDS, corbel
from harness import CONFIGURATIONS, Harness

VOCABULARY = 300
# A configuration for each.
DRIVERS = ["cpu", "opencl", "sm_86", "gfx1032", "npu"]

LLAMA = {
    "model_type": "llama",
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 160,
    "num_hidden_layers": 2,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "max_position_embeddings": 400,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1000.0,
}
LLAMA_3_SCALING = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 100,
}
FAMILIES = {
    "llama": LLAMA | {"rope_scaling": LLAMA_3_SCALING, "tie_word_embeddings": True},
    "mistral": LLAMA | {"model_type": "mistral", "sliding_window": 21, "num_key_value_heads": 2},
    "qwen2": LLAMA
    | {
        "model_type": "qwen2",
        # Neither is made of whole blocks, and a head not of whole vectors.
        "hidden_size": 120,
        "intermediate_size": 100,
        "num_attention_heads": 12,
        "use_sliding_window": True,
        "sliding_window": 70,
        "max_window_layers": 1,
    },
    "qwen3": LLAMA | {"model_type": "qwen3", "head_dim": 32, "num_key_value_heads": 1},
    "gpt2": {
        "model_type": "gpt2",
        "vocab_size": VOCABULARY,
        "n_embd": 64,
        "n_head": 4,
        "n_layer": 2,
        "n_positions": 400,
        "bos_token_id": None,
        "eos_token_id": None,
    },
}
TEMPLATE = (
    "{% for message in messages %}<s>{{ message.role }}:{{ message.content }}{{ eos_token }}"
    "{% endfor %}{% if add_generation_prompt %}<s>assistant:{% endif %}"
)


def folder_of(family, parent, dtype="BF16", shards=1, **changes):
    return write_folder(parent / family, FAMILIES[family] | changes, dtype, shards)


def write_tokenizer(folder, template=TEMPLATE):
    """Token n is the byte n. 256 starts a message, 257 ends one, and the others have no text."""
    visible = [n for n in range(256) if chr(n).isprintable() and chr(n) != " "]
    others = iter(range(256, 512))
    vocabulary = {chr(n if n in visible else next(others)): n for n in range(256)}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    tokenizer = {
        "added_tokens": [
            {"id": 256 + n, "content": text, "special": True, **flags}
            for n, text in enumerate(["<s>", "</s>"])
        ],
        "pre_tokenizer": level,
        "decoder": level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    settings = {"eos_token": "</s>", "chat_template": template}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def prompts_of(*lengths):
    return [np.random.default_rng(n).integers(VOCABULARY, size=n).tolist() for n in lengths]


class Reference:
    """The model in float64, with no cache."""

    def __init__(self, folder):
        self.config = json.loads((folder / "config.json").read_text())
        self.weights = {
            name.removeprefix("model.").removeprefix("transformer."): array.astype(np.float64)
            for file in folder.glob("*.safetensors")
            for name, array in read_safetensors(file)
        }

    def log_probabilities(self, tokens):
        logits = (self.gpt2 if self.config["model_type"] == "gpt2" else self.llama)(tokens)
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    def norm(self, name, x):
        if f"{name}.bias" in self.weights:
            x = x - x.mean(-1, keepdims=True)
        x = x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)
        return x * self.weights[f"{name}.weight"] + self.weights.get(f"{name}.bias", 0)

    def linear(self, name, x):
        matrix = self.weights[f"{name}.weight"]
        return x @ (matrix if ".c_" in name else matrix.T) + self.weights.get(f"{name}.bias", 0)

    def rotate(self, x):
        half = x.shape[-1] // 2
        rates = self.config["rope_theta"] ** -(np.arange(half) / half)
        if scaling := self.config.get("rope_scaling"):
            turns = scaling["original_max_position_embeddings"] * rates / (2 * np.pi)
            ends = scaling["low_freq_factor"], scaling["high_freq_factor"]
            rates = rates * np.interp(turns, ends, (1 / scaling["factor"], 1))
        turned = (x[..., :half] + 1j * x[..., half:]) * np.exp(
            1j * np.arange(len(x))[:, None, None] * rates
        )
        return np.concatenate([turned.real, turned.imag], -1)

    def attend(self, q, k, v, layer):
        k, v = (x.repeat(q.shape[1] // x.shape[1], axis=1) for x in (k, v))
        slides = layer >= self.config.get("max_window_layers", 0)
        window = self.config.get("sliding_window") if slides else None
        distance = np.subtract.outer(np.arange(len(q)), np.arange(len(q)))
        weights = np.exp(np.einsum("qhd,khd->hqk", q, k) / np.sqrt(q.shape[-1]))
        weights *= (distance >= 0) & (distance < (window or len(q)))
        weights /= weights.sum(-1, keepdims=True)
        return np.einsum("hqk,khd->qhd", weights, v).reshape(len(q), -1)

    def llama(self, tokens):
        config, x = self.config, self.weights["embed_tokens.weight"][tokens]
        size = config.get("head_dim", config["hidden_size"] // config["num_attention_heads"])
        for number in range(config["num_hidden_layers"]):
            at = f"layers.{number}."
            y = self.norm(at + "input_layernorm", x)
            q, k, v = (
                self.linear(f"{at}self_attn.{n}_proj", y).reshape(len(x), -1, size) for n in "qkv"
            )
            if config["model_type"] == "qwen3":
                q, k = self.norm(at + "self_attn.q_norm", q), self.norm(at + "self_attn.k_norm", k)
            x = x + self.linear(
                at + "self_attn.o_proj", self.attend(self.rotate(q), self.rotate(k), v, number)
            )
            y = self.norm(at + "post_attention_layernorm", x)
            gate, up = (self.linear(f"{at}mlp.{name}_proj", y) for name in ("gate", "up"))
            x = x + self.linear(at + "mlp.down_proj", gate / (1 + np.exp(-gate)) * up)
        head = "embed_tokens" if config.get("tie_word_embeddings") else "lm_head"
        return self.linear(head, self.norm("norm", x))

    def gpt2(self, tokens):
        x = self.weights["wte.weight"][tokens] + self.weights["wpe.weight"][: len(tokens)]
        for number in range(self.config["n_layer"]):
            at = f"h.{number}."
            packed = self.linear(at + "attn.c_attn", self.norm(at + "ln_1", x))
            q, k, v = packed.reshape(len(x), 3, self.config["n_head"], -1).swapaxes(0, 1)
            x = x + self.linear(at + "attn.c_proj", self.attend(q, k, v, number))
            y = self.linear(at + "mlp.c_fc", self.norm(at + "ln_2", x))
            y = y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)))
            x = x + self.linear(at + "mlp.c_proj", y)
        return self.linear("wte", self.norm("ln_f", x))


def harness_of(name, folder, devices=1):
    (configuration,) = (x for x in CONFIGURATIONS if x.name == name)
    if obstacle := configuration.obstacle():
        pytest.skip(obstacle)
    chips = configuration.emulated_chips * devices
    return Harness(replace(configuration, emulated_chips=chips), folder)


def compile_for(harness, model, *flags):
    own = harness.configuration.compile_flags.split() + harness.emulator.compile_flags()
    corbel("compile", model, "-o", harness.artifact, *own, *flags)


def generate(harness, prompts, count, launcher=None):
    """For each prompt, its greedy tokens and their log-probabilities, from the C API's example."""
    configuration, program = harness.configuration, "corbel-example-generate"
    launcher = launcher or harness.launcher()
    if configuration.foreign_target:
        launcher = qemu.launcher(configuration.foreign_target, program)
    device = configuration.run_flags.partition("--device ")[2]
    command = ["env", f"CORBEL_DEVICE={device}", *launcher, BUILD / "bin" / program]
    command += [harness.artifact, str(count), *(",".join(map(str, x)) for x in prompts)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=5 * TIMEOUT_SECONDS)
    assert result.returncode == 0, result.stderr
    events = np.loadtxt(result.stdout.splitlines(), ndmin=2)
    own = [events[events[:, 0] == number + 1] for number in range(len(prompts))]
    return [(rows[:, 1].astype(int).tolist(), rows[:, 2].tolist()) for rows in own]


def check_greedy(log_probabilities, prompt, answer, tolerance):
    """Each token must be the reference's likeliest, but for a near tie, and as likely."""
    __tracebackhide__ = True
    tokens, chances = answer
    expected = log_probabilities(prompt + tokens)[len(prompt) - 1 : -1]
    own = expected[np.arange(len(tokens)), tokens]
    np.testing.assert_allclose(chances, own, rtol=0, atol=tolerance)
    assert (expected.max(axis=1) - own).max() <= 2 * tolerance
