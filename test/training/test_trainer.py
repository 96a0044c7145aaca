"""corbel.Trainer: losses, optimisers, errors, checkpoints and export."""

import os
import stat

import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file, save_file

import corbel
from devtools.project import corbel as command
from graphs import Input, normal, op, to_model, weight
from harness import run_unoptimised


def named(outputs, opset=20, **arrays):
    """A model whose initializers are called as `arrays` says."""
    model, _ = to_model(outputs, opset)
    for tensor in model.graph.initializer:
        for name, array in arrays.items():
            if np.array_equal(onnx.numpy_helper.to_array(tensor), array):
                for node in model.graph.node:
                    node.input[:] = [name if x == tensor.name else x for x in node.input]
                tensor.name = name
    return model


def log_softmax(x, axis=-1):
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def cross_entropy(scores, labels):
    return -np.take_along_axis(log_softmax(scores), labels[..., None], -1).mean()


@pytest.fixture
def batch():
    return np.float32(normal((9, 5))), np.arange(9) % 3


@pytest.fixture
def network(tmp_path):
    """With BatchNorm's vectors shared as exporters share them, and a Dropout."""
    first, last, ones, zeros = weight(5, 37), weight(37, 3), np.ones(37, "f"), np.zeros(37, "f")
    x = op.BatchNormalization(Input("n", 5) @ first, ones, zeros, zeros, ones)
    y = op.Dropout(op.Relu(x), 0.25, results=2)[0] @ last
    model = named([y], **{"fc1.weight": first, "fc10.weight": last}, ones=ones, zeros=zeros)
    onnx.save(model, tmp_path / "net.onnx")
    return tmp_path / "net.onnx"


@pytest.mark.parametrize("device", ["cpu", "opencl"])
@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": "sgd"},
        {"optimizer": "sgd", "momentum": 0.9, "weight_decay": 0.1, "clip_norm": 0.5},
        {"optimizer": "adam", "weight_decay": 0.1},
        {"optimizer": "adamw", "betas": (0.5, 0.9), "epsilon": 1e-3},
    ],
    ids=lambda settings: "-".join([settings["optimizer"], *list(settings)[1:]]),
)
def test_optimizers(settings, device):
    start, x, y = weight(7, 19), np.float32(normal((5, 7))), normal((5, 19))
    model = named([Input("n", 7) @ start], w=start)
    trainer = corbel.Trainer(model, loss="mse", device=device, **settings)
    kind, (beta1, beta2) = settings["optimizer"], settings.get("betas", (0.9, 0.999))
    w, mean, square = np.float64(start), 0, 0
    for step, rate in enumerate([0.1, 0.05, 0.2, 0.01], 1):
        assert trainer.step(x, y, learning_rate=rate) == pytest.approx(
            np.mean((x @ w - y) ** 2), 1e-4
        )
        g = 2 * x.T @ (x @ w - y) / y.size
        assert trainer.gradient_norm == pytest.approx(np.linalg.norm(g), 1e-4)
        g *= min(1, settings.get("clip_norm", np.inf) / np.linalg.norm(g))
        g += settings.get("weight_decay", 0) * w
        if kind == "sgd":
            change = mean = settings.get("momentum", 0) * mean + g
        else:
            mean, square = beta1 * mean + (1 - beta1) * g, beta2 * square + (1 - beta2) * g * g
            spread = np.sqrt(square / (1 - beta2**step)) + settings.get("epsilon", 1e-8)
            change = mean / (1 - beta1**step) / spread + (0.01 * w if kind == "adamw" else 0)
        w = w - rate * change
        np.testing.assert_allclose(trainer.state()["w"], w, 1e-4, 1e-5)
    assert trainer.steps == 4


def test_updates_are_in_place(network):
    # All but the statistics, which are known before the checks.
    assert command("compile", network, "--train", "--emit=plan").count("plan.copy") == 2


def test_cross_entropy_of_sequences_probabilities_and_images():
    w, x = weight(5, 4), np.float32(normal((2, 4, 6, 5)))
    labels = np.arange(48).reshape(2, 4, 6) % 4
    scores = Input("n", "seq", 5) @ w
    for y in (
        scores,
        op.Softmax(scores),
        op.LogSoftmax(scores),
        op.Squeeze(op.Softmax(op.Unsqueeze(scores, [3]), axis=2), [3]),
    ):
        loss = corbel.Trainer(named([y])).step(x[0], np.where(labels[0] == 3, -100, labels[0]))
        kept = labels[0] != 3
        assert loss == pytest.approx(cross_entropy((x[0] @ w)[kept], labels[0][kept]), 1e-5)
    y = op.Transpose(op.Slice(Input("n", "h", 6, 5) @ w, [1], [99], [1]), perm=[0, 3, 1, 2])
    loss = corbel.Trainer(named([y])).step(x, np.uint8(labels[:, 1:]))
    assert loss == pytest.approx(cross_entropy(x[:, 1:] @ w, labels[:, 1:]), 1e-5)


def test_a_policy_gradient_as_the_models_own_loss():
    logits = weight(1, 4)
    actions, advantages = Input("n", dtype=np.int64), Input("n")
    objective = op.Neg(op.Gather(op.LogSoftmax(logits), actions, axis=1) * advantages)
    model = named([op.Softmax(logits), objective], logits=logits)
    trainer = corbel.Trainer(model, loss=model.graph.output[1].name, learning_rate=0.1)
    for _ in range(40):
        trainer.step({"x0": [0, 1, 2, 3], "x1": [-1, -1, 3, -1]})
    assert np.exp(log_softmax(trainer.state()["logits"]))[0, 2] > 0.95
    with pytest.raises(corbel.ArgumentError, match="among the inputs"):
        trainer.step({"x0": [0], "x1": [1]}, [0])


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_a_failed_step_changes_nothing(network, batch, device):
    (x, labels), trainer = batch, corbel.Trainer(network, device=device)
    trainer.step(x, labels)
    before = trainer.state()
    for message, arguments in {
        r"out of range for 3 classes \(it is 3\)": (x, labels + 1),
        r"out of range.*-1\)": (x, labels - 1),
        "loss is not finite": (x * np.float32("nan"), labels),
        "is not finite": (x[:0], labels[:0]),
        '"labels".*9': (x, labels[1:]),
        'missing input "labels"': (x,),
        '"labels".*int64': (x, labels + 0.5),
    }.items():
        with pytest.raises(corbel.Error, match=message):
            trainer.step(*arguments)
    with pytest.raises(corbel.ArgumentError, match="learning_rate"):
        trainer.step(x, labels, learning_rate=float("nan"))
    np.testing.assert_equal(trainer.state(), before)
    assert np.isfinite(trainer.step(x, labels))


def test_an_infinite_gradient_changes_nothing():
    trainer = corbel.Trainer(named([op.Sqrt(w := np.float32([0, 1]))], w=w), loss="mse")
    with pytest.raises(corbel.FaultError, match="gradient is not finite"):
        trainer.step({}, [1, 1])
    assert trainer.state()["w"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("build", "options", "message"),
    [
        (op.Round, {}, r'"Round_1" \(Round\) has no gradient, so "constant_0"'),
        (op.Sign, {}, r"\(Sign\) has no gradient"),
        (op.ArgMax, {}, r"\(ArgMax\) is not a tensor of floats"),
        (
            lambda x: op.RNN(x, weight(1, 2, 4), weight(1, 2, 2), hidden_size=2),
            {"loss": "mse"},
            r"\(RNN\) has no",
        ),
        (lambda x: x @ weight(4, 1), {}, "a score for each class"),
        (op.Relu, {"freeze": "*"}, "nothing to train"),
        (op.Relu, {"freeze": "fc"}, '"fc" matches no parameter.*"constant_0"'),
        (op.Relu, {"lora": "fc"}, '"fc" matches no product.*"MatMul_0"'),
        (op.Relu, {"loss": "hinge"}, '"hinge" is not.*"Relu_1_0"'),
        (op.Relu, {"optimizer": "lion"}, "lion"),
        (op.Relu, {"momentum": 0.9}, "not a setting of adam"),
        (op.Relu, {"betas": (1, 0.5)}, "below 1"),
        (op.Relu, {"clip_norm": float("nan")}, "nan"),
        (op.Relu, {"tensor_parallel": 2}, "excludes"),
    ],
)
def test_refusals(build, options, message):
    with pytest.raises(corbel.Error, match=message):
        corbel.Trainer(named([build(Input(2, 3, 5) @ weight(5, 4))]), **options)


def test_freezing_goes_by_whole_parts_of_names(network):
    trainer = corbel.Trainer(network, freeze=["fc1", "BatchNorm*"])
    assert [port.name for port in trainer.weights] == ["fc10.weight"]


def test_what_exporters_leave_among_the_parameters():
    arrays = {
        "val_1": weight(5, 5),
        "val_2": np.float32([0.5]),
        "val_3": np.ones(5, "f"),
        "rope.inv_freq": weight(5),
        "mask": np.float32([0, 0, 0, 0, -1e9]),
        "gain": np.float32([2]),
    }
    y = Input("n", 5) @ arrays["val_1"]
    for array in list(arrays.values())[1:]:
        y = y * array + op.Cast(op.Shape(arrays["val_1"], end=1), to=1)
    model = named([y], **arrays)
    scopes = "['', 'layers.0', 'layers.0.q_proj', 'linear']"
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)

    def trained(**options):
        return [port.name for port in corbel.Trainer(model, **options).weights]

    assert trained() == ["val_1", "gain"]
    assert trained(freeze="layers.0") == ["gain"]
    assert trained(lora="q_proj") == ["MatMul_0.lora_A.weight", "MatMul_0.lora_B.weight"]


def test_batch_norm_and_dropout_behave_as_in_training(batch, tmp_path):
    ones, zeros = np.ones(5, "f"), np.zeros(5, "f")
    model = named([op.BatchNormalization(Input("n", 5), ones, zeros, zeros, ones, momentum=0.75)])
    x, trainer = batch[0] * 3 + 2, corbel.Trainer(model, loss="mse", learning_rate=0)
    assert trainer.step(x, 0 * x) == pytest.approx(1, 1e-4)
    trainer.export(tmp_path / "m.onnx")
    (y,) = run_unoptimised(onnx.load(tmp_path / "m.onnx"), {"x0": x})
    np.testing.assert_allclose(y, (x - x.mean(0) / 4) / np.sqrt(0.75 + x.var(0) / 4), 1e-4)

    # What is kept is scaled by 1 / (1 - ratio), and so is the mean square.
    x = np.ones((200, 100), "f")
    scaled = Input("n", 100) * np.ones(100, "f")
    for model in named([op.Dropout(scaled, 0.2)]), named([op.Dropout(scaled, ratio=0.2)], 11):
        trainer = corbel.Trainer(model, loss="mse", learning_rate=0)
        losses = [trainer.step(x, 0 * x) for _ in range(3)]
        assert losses == pytest.approx([1.25] * 3, 0.02)
        assert len(set(losses)) == 3
    assert corbel.Trainer(model, loss="mse", seed=1).step(x, 0 * x) != losses[0]


def test_a_pool_gives_ties_to_the_first():
    w = np.ones((1, 1, 2, 2), "f")
    model = named([op.MaxPool(w, kernel_shape=[2, 2])], w=w)
    trainer = corbel.Trainer(model, loss="mse", optimizer="sgd", learning_rate=0.25)
    trainer.step({}, np.zeros((1, 1, 1, 1)))
    assert trainer.state()["w"].ravel().tolist() == [0.5, 1, 1, 1]


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_resuming_repeats_a_run_exactly(network, batch, device, tmp_path):
    whole = corbel.Trainer(str(network), learning_rate=0.01, device=device)
    for _ in range(5):
        whole.step(*batch)
    whole.save_checkpoint(tmp_path / "c.safetensors")
    resumed = corbel.Trainer(network, device=device, threads=1)
    resumed.load_checkpoint(tmp_path / "c.safetensors")
    assert [resumed.step(*batch) for _ in range(5)] == [whole.step(*batch) for _ in range(5)]
    np.testing.assert_equal(resumed.state(), whole.state())
    assert resumed.steps == 10
    assert (tmp_path / "c.safetensors").stat().st_mode == network.stat().st_mode


def test_bad_checkpoints_change_nothing(network, batch, tmp_path):
    trainer, path = corbel.Trainer(network), tmp_path / "c"
    corbel.Trainer(network, optimizer="sgd").save_checkpoint(path)
    trainer.step(*batch)
    before, tensors = trainer.state(), load_file(path)
    for message, damage in {
        'another model or optimiser: "optimizer/mean/': lambda: None,
        "damaged": lambda: path.write_bytes(path.read_bytes()[:-9]),
        "not a checkpoint": lambda: save_file(tensors, path),
        "newer": lambda: save_file(tensors, path, {"format": "corbel-checkpoint", "version": "2"}),
        "No such file": path.unlink,
    }.items():
        damage()
        with pytest.raises(corbel.FileError, match=message):
            trainer.load_checkpoint(path)
    np.testing.assert_equal(trainer.state(), before)
    for write in trainer.save_checkpoint, trainer.export:
        with pytest.raises(corbel.FileError, match="cannot write"):
            write(tmp_path / "absent" / "file")


def test_the_command_exports_a_checkpoint(network, batch, tmp_path):
    trainer = corbel.Trainer(network, learning_rate=0.02)
    for _ in range(100):
        trainer.step(*batch)
    trainer.save_checkpoint(tmp_path / "c")
    command("export", network, tmp_path / "c", "-o", tmp_path / "trained.onnx")
    (scores,) = run_unoptimised(onnx.load(tmp_path / "trained.onnx"), {"x0": batch[0]})
    assert scores.argmax(1).tolist() == batch[1].tolist()


def test_writing_spares_what_it_should(network, tmp_path, refusal):
    trainer, file = corbel.Trainer(network), tmp_path / "c"
    for write in trainer.export, trainer.save_checkpoint:
        file.touch()
        file.chmod(0o640)
        write(file)
        assert stat.S_IMODE(file.stat().st_mode) == 0o640
        os.mkfifo(pipe := tmp_path / write.__name__)
        with pytest.raises(corbel.FileError, match="not a regular file"):
            write(pipe)
        assert pipe.is_fifo()
    assert "checkpoint itself" in refusal("export", network, file, "-o", file)
    trainer.load_checkpoint(file)


def test_a_mistyped_path_is_no_name_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (tmp_path / "models").mkdir()
    for name in "models/typo", "other/net.ONNX":
        with pytest.raises(corbel.FileError, match="No such file"):
            corbel.Trainer(name)


def test_a_step_can_be_timed(tmp_path):
    onnx.save(to_model([Input("n", 128) @ weight(128, 1)])[0], tmp_path / "m.onnx")
    flags = "--train", "--loss=mse", "--optimizer=sgd"
    command("compile", tmp_path / "m.onnx", *flags, "-o", tmp_path / "step")
    assert "median" in command("bench", tmp_path / "step")


def test_half_precision_weights_are_trained_in_single(tmp_path):
    w = np.float16(weight(5, 3))
    trainer = corbel.Trainer(named([Input("n", 5, dtype=np.float16) @ w], w=w), learning_rate=1e-5)
    trainer.step(np.float16(normal((4, 5))), [0, 1, 2, 0])
    np.testing.assert_allclose(abs(trainer.state()["w"] - w), 1e-5, 0.05)
    trainer.export(tmp_path / "m.onnx")
    assert onnx.load(tmp_path / "m.onnx").graph.initializer[0].data_type == onnx.TensorProto.FLOAT16
