"""Language models give a reference's tokens on every target, whatever they are batched with."""

import json

import numpy as np
import pytest

from benchmark.language.checkpoints import read_safetensors, write_safetensors
from decoders import (
    DRIVERS,
    FAMILIES,
    Reference,
    check_greedy,
    compile_for,
    folder_of,
    generate,
    harness_of,
    prompts_of,
)
from devtools.project import corbel

EXACT = 2e-4
# With the activations in 8 bits, and the cache in 16.
ROUNDED = 0.08


def check(harness, folder, *flags, tolerance=EXACT, lengths=(1, 7, 61), count=6):
    """The longest prompt's answer crosses into a second page."""
    compile_for(harness, folder, *flags)
    prompts = prompts_of(*lengths)
    answers = generate(harness, prompts, count)
    for prompt, answer in zip(prompts, answers, strict=True):
        assert len(answer[0]) == count
        check_greedy(Reference(folder).log_probabilities, prompt, answer, tolerance)
    assert generate(harness, prompts[1:2], count) == answers[1:2]


def make_representable(folder, bits):
    """Rewrites the matrices as codes times a power of two, which quantising leaves as they are."""
    file = folder / "model.safetensors"
    tensors = {name: np.array(x, np.float32) for name, x in read_safetensors(file)}
    heads = ["lm_head"] if "lm_head.weight" in tensors else ["embed_tokens", "wte"]
    for name, x in tensors.items():
        if x.ndim == 2:
            rows = x.T if ".c_" in name else x
            # The head has 8 bits in either format, and a tied embedding with it.
            is_head = name.split(".")[-2] in heads
            least = -127 if bits == 8 or is_head else -8
            steps = 2.0 ** np.round(np.log2(2 * rows.std() / -least))
            steps = steps * (
                1 + (np.arange(rows.shape[1]) // 32 + np.arange(len(rows))[:, None]) % 2
            )
            codes = np.clip(np.round(rows / steps), least + 1, -least - 1)
            codes[:, ::32] = least
            rows[:] = codes * steps
    write_safetensors(file, {name: x.shape for name, x in tensors.items()}, "F32", tensors.get)


@pytest.mark.parametrize("family", FAMILIES)
def test_family(harness, family):
    check(harness, folder_of(family, harness.folder))


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("family", ["llama", "qwen2"])
def test_quantised(harness, family, bits):
    folder = folder_of(family, harness.folder)
    make_representable(folder, bits)
    check(harness, folder, f"--weights=int{bits}", tolerance=ROUNDED)


@pytest.mark.parametrize(("name", "family"), list(zip(DRIVERS, FAMILIES, strict=True)))
def test_four_devices(name, family, tmp_path, monkeypatch):
    monkeypatch.setenv("POCL_DEVICES", "pthread " * 3 + "pthread")
    harness = harness_of(name, tmp_path, devices=4)
    check(harness, folder_of(family, tmp_path), "--tensor-parallel=4", lengths=(1, 7), count=3)
    (variant,) = json.loads(corbel("inspect", harness.artifact, "--json"))["variants"]
    assert "all_reduce" in {step["kind"] for step in variant["collectives"]}


@pytest.mark.parametrize(("name", "bits"), [("sse2", 4), ("wide", 4), ("arm", 8), ("arm_dot", 4)])
def test_integer_products(name, bits, tmp_path):
    folder = folder_of("gpt2", tmp_path)
    make_representable(folder, bits)
    check(harness_of(name, tmp_path), folder, f"--weights=int{bits}", tolerance=ROUNDED)


@pytest.mark.parametrize(
    ("dtype", "flags", "tolerance"),
    [
        ("F32", "--cache=fp16", 5e-3),
        ("F32", "--weights=bf16 --cache=bf16", ROUNDED),
        ("F16", "--weights=bf16", ROUNDED),
        ("F16", "--cache=fp32", EXACT),
        ("BF16", "--precision=fp16", 2e-2),
        ("BF16", "--precision=bf16", ROUNDED),
    ],
)
def test_types(dtype, flags, tolerance, tmp_path):
    folder = folder_of("llama", tmp_path, dtype, shards=3)
    check(harness_of("cpu", tmp_path), folder, *flags.split(), tolerance=tolerance)


@pytest.mark.parametrize("family", ["llama", "mistral", "qwen2"])
def test_prompts_of_several_chunks_and_more_sequences_than_a_batch(family, tmp_path):
    lengths = 257, 390, *range(2, 40)
    check(harness_of("cpu", tmp_path), folder_of(family, tmp_path), lengths=lengths)
