"""Exports one of the benchmark's models from PyTorch: export.py NAME OUTPUT.onnx.

It runs in an environment of its own (requirements.txt beside it), since PyTorch is large.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from torch.export import Dim


class OneOutput(torch.nn.Module):
    """A transformers model with positional inputs and one tensor as its output."""

    def __init__(self, model: torch.nn.Module, inputs: list[str], output: str) -> None:
        super().__init__()
        self.model, self.inputs, self.output = model, inputs, output

    def forward(self, *values: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.inputs, values, strict=True)))[self.output]


@dataclass
class Recipe:
    model: torch.nn.Module
    example: dict[str, torch.Tensor]
    dynamic_dims: dict[int, str]
    output: str


def classifier(model: torch.nn.Module) -> Recipe:
    return Recipe(model, {"pixel_values": torch.randn(2, 3, 224, 224)}, {0: "batch"}, "logits")


def seeded(model: torch.nn.Module) -> torch.nn.Module:
    """Gives a network random weights, and the batch statistics that go with those weights.

    Without the statistics the activations vanish, and any output would pass for correct.
    """
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            torch.nn.init.kaiming_normal_(layer.weight)
        elif isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
            # Around zero, an untrained network is chaotic: it magnifies rounding errors far more
            # than a trained one does.
            torch.nn.init.normal_(layer.bias, 0.7, 0.5)
            layer.momentum = None
    with torch.no_grad():
        model.train()(torch.randn(16, 3, 224, 224))
    return model


def resnet50() -> Recipe:
    model = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    return classifier(model)


def mobilenet_v1() -> Recipe:
    config = transformers.MobileNetV1Config(num_labels=1000, tf_padding=False)
    return classifier(seeded(transformers.MobileNetV1ForImageClassification(config)))


def mobilenet_v2() -> Recipe:
    config = transformers.MobileNetV2Config(num_labels=1000, tf_padding=False)
    return classifier(seeded(transformers.MobileNetV2ForImageClassification(config)))


def bert_base() -> Recipe:
    model = transformers.BertModel.from_pretrained(
        "google-bert/bert-base-uncased", add_pooling_layer=False
    )
    tokens = torch.randint(1000, 30000, (2, 16))
    # With no padding in the example, the export may leave the mask out.
    mask = torch.ones_like(tokens)
    mask[1, 9:] = 0
    example = {
        "input_ids": tokens,
        "attention_mask": mask,
        "token_type_ids": torch.zeros_like(tokens),
    }
    return Recipe(model, example, {0: "batch", 1: "sequence"}, "last_hidden_state")


RECIPES: dict[str, Callable[[], Recipe]] = {
    recipe.__name__: recipe for recipe in (resnet50, mobilenet_v1, mobilenet_v2, bert_base)
}


def export(recipe: Recipe, path: Path) -> None:
    """Writes the model with PyTorch's default exporter, weights and all in one file."""
    names = list(recipe.example)
    dims = {axis: Dim(name, max=512) for axis, name in recipe.dynamic_dims.items()}
    torch.onnx.export(
        OneOutput(recipe.model, names, recipe.output).eval(),
        tuple(recipe.example.values()),
        path,
        input_names=names,
        output_names=[recipe.output],
        dynamic_shapes=((dims,) * len(names),),
        external_data=False,
        verbose=False,
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()
    export(RECIPES[sys.argv[1]](), Path(sys.argv[2]))
