"""Exports one of the benchmark's models from PyTorch: export.py NAME OUTPUT.onnx.

It runs in an environment of its own (requirements.txt beside it), since PyTorch is large.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import timm
import torch
import transformers


class Positional(torch.nn.Module):
    """A transformers model with positional inputs and a tuple of tensors as its output."""

    def __init__(self, recipe: "Recipe") -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = recipe.model, list(recipe.example), recipe.outputs

    def forward(self, *values: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = self.model(**dict(zip(self.inputs, values, strict=True)))
        return tuple(results[name] for name in self.outputs)


class Named(torch.nn.Module):
    """A timm classifier with the input and output of a transformers one."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixel_values: torch.Tensor) -> dict[str, torch.Tensor]:
        return {"logits": self.model(pixel_values)}


@dataclass
class Recipe:
    model: torch.nn.Module
    # For each input: a value, and the names of its leading dimensions; None is a fixed one.
    example: dict[str, tuple[torch.Tensor, tuple[str | None, ...]]]
    outputs: tuple[str, ...] = ("logits",)


def classifier(model: torch.nn.Module) -> Recipe:
    return Recipe(model, {"pixel_values": (torch.randn(2, 3, 224, 224), ("batch",))})


def sentences(*others: str) -> dict[str, tuple[torch.Tensor, tuple[str | None, ...]]]:
    """Tokens, their mask, and inputs of zeros with the other names."""
    tokens = torch.randint(1000, 30000, (2, 16))
    # With no padding in the example, the export may leave the mask out.
    mask = torch.ones_like(tokens)
    mask[1, 9:] = 0
    values = {"input_ids": tokens, "attention_mask": mask}
    values |= {name: torch.zeros_like(tokens) for name in others}
    return {name: (value, ("batch", "sequence")) for name, value in values.items()}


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


def from_timm(architecture: str, any_size: bool = False, **options: float) -> Recipe:
    model = Named(seeded(timm.create_model(architecture, **options)))
    dims = ("batch", None, "height", "width") if any_size else ("batch",)
    return Recipe(model, {"pixel_values": (torch.randn(2, 3, 224, 224), dims)})


def resnet18() -> Recipe:
    return from_timm("resnet18", any_size=True)


def efficientnet_b0() -> Recipe:
    return from_timm("efficientnet_b0")


def convnext_t() -> Recipe:
    # The default scale of 1e-6 would hide each block's result in its residual.
    return from_timm("convnext_tiny", ls_init_value=0.25)


def densenet121() -> Recipe:
    return from_timm("densenet121")


def inception_v3() -> Recipe:
    return from_timm("inception_v3")


def mobilenet_v3() -> Recipe:
    return from_timm("mobilenetv3_large_100")


def regnet_y() -> Recipe:
    return from_timm("regnety_016")


def swin_t() -> Recipe:
    return from_timm("swin_tiny_patch4_window7_224")


def bert_base() -> Recipe:
    model = transformers.BertModel.from_pretrained(
        "google-bert/bert-base-uncased", add_pooling_layer=False
    )
    return Recipe(model, sentences("token_type_ids"), ("last_hidden_state",))


def vit_base() -> Recipe:
    name = "google/vit-base-patch16-224"
    return classifier(transformers.ViTForImageClassification.from_pretrained(name))


def detr() -> Recipe:
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    pixels = torch.randn(2, 3, 192, 256), ("batch", None, "height", "width")
    return Recipe(model, {"pixel_values": pixels}, ("logits", "pred_boxes"))


def distilgpt2() -> Recipe:
    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2", use_cache=False)
    return Recipe(model, sentences())


def t5_small() -> Recipe:
    # PyTorch cannot export it with its default attention.
    model = transformers.T5ForConditionalGeneration.from_pretrained(
        "google-t5/t5-small", use_cache=False, attn_implementation="eager"
    )
    answer = torch.randint(1000, 30000, (2, 7)), ("batch", "answer")
    return Recipe(model, sentences() | {"decoder_input_ids": answer})


def wav2vec2() -> Recipe:
    model = transformers.Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    return Recipe(model, {"input_values": (torch.randn(2, 8000), ("batch", "samples"))})


def whisper() -> transformers.WhisperForConditionalGeneration:
    return transformers.WhisperForConditionalGeneration.from_pretrained(
        "openai/whisper-tiny", use_cache=False
    )


def whisper_encoder() -> Recipe:
    features = torch.randn(2, 80, 3000), ("batch",)
    return Recipe(whisper().get_encoder(), {"input_features": features}, ("last_hidden_state",))


class WhisperDecoder(torch.nn.Module):
    """The decoder with its output layer."""

    def __init__(self) -> None:
        super().__init__()
        model = whisper()
        self.decoder, self.head = model.get_decoder(), model.proj_out

    def forward(self, **inputs: torch.Tensor) -> dict[str, torch.Tensor]:
        return {"logits": self.head(self.decoder(**inputs).last_hidden_state)}


def whisper_decoder() -> Recipe:
    tokens = torch.randint(1000, 30000, (2, 7)), ("batch", "sequence")
    audio = torch.randn(2, 50, 384), ("batch", "frames")
    return Recipe(WhisperDecoder(), {"input_ids": tokens, "encoder_hidden_states": audio})


RECIPES: dict[str, Callable[[], Recipe]] = {
    recipe.__name__: recipe
    for recipe in (
        *(resnet50, mobilenet_v1, mobilenet_v2, vit_base, detr),
        *(resnet18, efficientnet_b0, convnext_t),
        *(densenet121, inception_v3, mobilenet_v3, regnet_y, swin_t),
        *(bert_base, distilgpt2, t5_small),
        *(wav2vec2, whisper_encoder, whisper_decoder),
    )
}


def export(recipe: Recipe, path: Path) -> None:
    """Writes the model with PyTorch's default exporter, weights and all in one file."""
    values, dims = zip(*recipe.example.values(), strict=True)
    dynamic = [{axis: name for axis, name in enumerate(names) if name} for names in dims]
    torch.onnx.export(
        Positional(recipe).eval(),
        values,
        path,
        input_names=list(recipe.example),
        output_names=recipe.outputs,
        dynamic_shapes=(tuple(dynamic),),
        external_data=False,
        verbose=False,
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()
    export(RECIPES[sys.argv[1]](), Path(sys.argv[2]))
