"""Artifacts for x86-64 and AArch64, and which variant each processor takes."""

import json

import numpy as np
import onnx
import pytest

from devtools import qemu
from devtools.project import corbel
from graphs import Input, op, to_model, weight


def variants(model, *flags):
    artifact = model.with_suffix(".corbel")
    corbel("compile", model, "-o", artifact, *flags)
    return json.loads(corbel("inspect", artifact, "--json"))


@pytest.fixture
def run(model, row):
    """Runs the model's artifact, checks its result, and returns what the command said."""

    def run(launcher=()):
        arguments = [model.with_suffix(".corbel"), "--input", row, "--output-dir", row.parent]
        said = corbel("run", *arguments, launcher=launcher)
        assert np.load(row.parent / "output_0.npy").tolist() == [[10, 20, 30]]
        (row.parent / "output_0.npy").unlink()
        return said

    return run


def test_each_processor_takes_its_best_variant(model, run):
    variants(model, "--target", "aarch64,x86-64,aarch64+bf16", "--precision", "bf16")
    assert "x86-64 variant" in run()
    assert "aarch64 variant" in run(qemu.launcher("aarch64+dotprod"))
    assert "aarch64+bf16 variant" in run(qemu.launcher("aarch64+bf16"))


def test_an_extension_that_is_not_used_is_not_needed(model, run):
    variants(model, "--target", "aarch64+dotprod+bf16")
    run(qemu.launcher("aarch64"))


def test_an_extension_that_is_missing(model, refusal):
    variants(model, "--target", "aarch64+bf16", "--precision", "bf16")
    message = refusal("bench", model.with_suffix(".corbel"), launcher=qemu.launcher("aarch64"))
    assert "this CPU lacks (bf16); compile the model with --target aarch64" in message


def test_the_other_architecture(model, refusal):
    variants(model, "--target", "x86-64")
    message = refusal("bench", model.with_suffix(".corbel"), launcher=qemu.launcher("aarch64"))
    assert "another processor architecture; compile the model with --target aarch64" in message
    variants(model, "--target", "aarch64")
    message = refusal("bench", model.with_suffix(".corbel"))
    assert "another processor architecture; compile the model with --target x86-64" in message


@pytest.mark.parametrize("target", ["aarch64+vnni", "x86-64-v3+bf16", "aarch64+", "cpu+bf16"])
def test_an_extension_of_another_level(model, refusal, target):
    message = refusal("compile", model, "-o", model.with_suffix(".corbel"), "--target", target)
    assert "aarch64[+dotprod][+bf16]" in message


@pytest.mark.parametrize("target", ["x86-64-v4+bf16", "aarch64+bf16"])
def test_weights_stay_in_bf16(model, target):
    onnx.save(to_model([op.Relu(Input("n", 128) @ weight(128, 192))])[0], model)
    description = variants(model, "--target", target, "--precision", "bf16")
    assert description["weight_bytes"] == 2 * 128 * 192
