"""Adapters train beside frozen weights, and merge into a model with the same loss."""

import numpy as np
import onnx
import pytest
from test_trainer import cross_entropy, named

import corbel
from decoders import FAMILIES, VOCABULARY, folder_of, write_tokenizer
from devtools.project import corbel as command
from graphs import Input, integers, microsoft, normal, op, weight
from harness import run_unoptimised

LAYERS = {
    "matmul": lambda x: x @ weight(64, 96, fan_in=64),
    "gemm": lambda x: op.Gemm(x, weight(96, 64, fan_in=64), weight(96), transB=1, alpha=0.5),
    "transposed": lambda x: x @ op.Transpose(weight(96, 64, fan_in=64)),
    "int8": lambda x: x @ op.DequantizeLinear(np.int8(integers(-99, 99)((64, 96))), 0.002),
    "int4": lambda x: microsoft.MatMulNBits(
        *(x, np.uint8(integers(0, 256)((96, 2, 16))), weight(96 * 2) / 50, None, None, weight(96)),
        K=64,
        N=96,
        bits=4,
        block_size=32,
    ),
}


@pytest.mark.parametrize("layer", LAYERS)
def test_onnx(layer, tmp_path):
    hidden = op.Tanh(Input("n", 5) @ weight(5, 64))
    onnx.save(named([LAYERS[layer](hidden)]), tmp_path / "m.onnx")
    x, labels = np.float32(normal((7, 5))), np.arange(7)

    def loss_in_onnxruntime(name):
        return cross_entropy(run_unoptimised(onnx.load(tmp_path / name), {"x0": x})[0], labels)

    trainer = corbel.Trainer(tmp_path / "m.onnx", lora="*", lora_rank=3, learning_rate=0.02)
    losses = [trainer.step(x, labels) for _ in range(20)]
    assert losses[0] == pytest.approx(loss_in_onnxruntime("m.onnx"), 1e-4)
    assert losses[-1] < losses[0] / 2
    assert all("lora_" in name for name in trainer.state() if name != "optimizer/steps")
    trainer.export(tmp_path / "m.onnx")
    assert trainer.step(x, labels) == pytest.approx(loss_in_onnxruntime("m.onnx"), 1e-4)
    with pytest.raises(corbel.FileError, match="has changed"):
        trainer.export(tmp_path / "twice.onnx")


@pytest.mark.parametrize("family", FAMILIES)
def test_the_merged_model_recites_what_it_learnt(family, tmp_path):
    folder, text = (
        write_tokenizer(folder_of(family, tmp_path, "F32", shards=2)),
        "corbels bear weight",
    )
    tokens = np.array([list(text.encode())] * 2)
    inner = "c_attn" if family == "gpt2" else "self_attn"
    trainer = corbel.Trainer(folder, lora=[inner, "mlp", "lm_head"], learning_rate=0.01)
    for _ in range(40):
        trainer.step(tokens[:, :-1], tokens[:, 1:])
    trainer.export(tmp_path / "merged")
    command("compile", tmp_path / "merged", "-o", tmp_path / "m.corbel")
    flags = "--raw", "--temperature=0", f"--prompt={text[:3]}", f"--max-tokens={len(text) - 3}"
    assert command("generate", tmp_path / "m.corbel", *flags).strip() == text[3:]


# Four bits are about 9% off in each of a dozen products.
@pytest.mark.parametrize(("weights", "slack"), [("bf16", 1e-4), ("int8", 0.03), ("int4", 0.5)])
def test_quantised_weights_pass_gradients_back(weights, slack, tmp_path):
    folder, tokens = folder_of("llama", tmp_path), integers(0, VOCABULARY)((3, 12))
    gradients = []
    for each in None, weights:
        trainer = corbel.Trainer(folder, lora="layers.0.*.v_proj", weights=each)
        trainer.step(tokens[:, :-1], tokens[:, 1:])
        gradients.append(
            trainer.state()["optimizer/mean/model.layers.0.self_attn.v_proj.lora_B.weight"]
        )
    assert np.linalg.norm(gradients[1] - gradients[0]) < slack * np.linalg.norm(gradients[0])
