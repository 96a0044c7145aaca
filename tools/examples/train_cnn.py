"""Trains a CNN of five layers with Adam, on CIFAR-10 or on scikit-learn's digits."""

import argparse
import math
import pickle
import sys
from pathlib import Path

import numpy as np
import onnx

import corbel
from examples.images import Images, cifar10, digits
from examples.progress import Progress

NETWORK = """
<ir_version: 10, opset_import: ["": 21]>
cnn (float[batch, {channels}, {side}, {side}] x) => (float[batch, 10] scores) {{
  c1 = Conv<pads = [1, 1, 1, 1]>(x, conv1_weight, conv1_bias)
  r1 = Relu(c1)
  p1 = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r1)
  c2 = Conv<pads = [1, 1, 1, 1]>(p1, conv2_weight, conv2_bias)
  r2 = Relu(c2)
  p2 = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r2)
  c3 = Conv<pads = [1, 1, 1, 1]>(p2, conv3_weight, conv3_bias)
  r3 = Relu(c3)
  p3 = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r3)
  flat = Flatten(p3)
  f1 = Gemm<transB = 1>(flat, fc1_weight, fc1_bias)
  r4 = Relu(f1)
  scores = Gemm<transB = 1>(r4, fc2_weight, fc2_bias)
}}"""
BATCH = 64


def network(channels: int, side: int) -> onnx.ModelProto:
    """With He's initial weights."""
    model = onnx.parser.parse_model(NETWORK.format(channels=channels, side=side))
    rng = np.random.default_rng(0)
    for name, shape in {
        "conv1": (32, channels, 3, 3),
        "conv2": (64, 32, 3, 3),
        "conv3": (128, 64, 3, 3),
        "fc1": (256, 128 * (side // 8) ** 2),
        "fc2": (10, 256),
    }.items():
        weight = rng.normal(0, math.sqrt(2 / math.prod(shape[1:])), shape)
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(array.astype(np.float32), f"{name}_{part}")
            for part, array in (("weight", weight), ("bias", np.zeros(shape[0])))
        )
    return model


def accuracy(model: corbel.Model, images: Images) -> float:
    batches = np.array_split(images.pixels, -(-len(images.pixels) // BATCH))
    guesses = np.concatenate([model(batch).argmax(1) for batch in batches])
    return float(np.mean(guesses == images.labels))


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev train-cnn", description=__doc__)
    parser.add_argument("data", metavar="DIR", nargs="?", type=Path, help="CIFAR-10, unpacked")
    parser.add_argument("--epochs", type=int, choices=range(1, 1000), metavar="N", default=10)
    parser.add_argument("--device")
    parser.add_argument("-o", "--output", type=Path, default=Path("cnn.onnx"))
    options = parser.parse_args()
    try:
        train, test = cifar10(options.data) if options.data else digits()
    except (OSError, EOFError, ValueError, KeyError, pickle.UnpicklingError) as error:
        sys.exit(f"error: {options.data} does not hold CIFAR-10: {error}")

    trainer = corbel.Trainer(network(*train.pixels.shape[1:3]), device=options.device)
    count, rng = len(train.labels), np.random.default_rng(0)
    progress = Progress(options.epochs * -(-count // BATCH))
    for _ in range(options.epochs):
        for batch in np.split(rng.permutation(count), range(BATCH, count, BATCH)):
            rate = 2e-3 * (1 - len(progress.losses) / progress.steps)
            progress.add(trainer.step(train.pixels[batch], train.labels[batch], learning_rate=rate))

    trainer.export(options.output)
    progress.draw(options.output.with_suffix(".svg"))
    trained = corbel.compile(options.output, device=options.device)
    print(f"{accuracy(trained, test):.1%} of {len(test.labels)} held-out images are right")
    print(f"wrote {options.output} and {options.output.with_suffix('.svg')}")


if __name__ == "__main__":
    main()
