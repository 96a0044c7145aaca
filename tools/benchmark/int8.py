"""Quantises models with ONNX Runtime's tools, in the way that its guide gives for each kind."""

from pathlib import Path

from onnxruntime import quantization

from benchmark.inputs import Inputs, images

CALIBRATION_IMAGES = 8


class Calibration:
    """Images like the timed one, which is not among them."""

    def __init__(self) -> None:
        self.images = iter(images(CALIBRATION_IMAGES)["pixel_values"])

    def get_next(self) -> Inputs | None:
        image = next(self.images, None)
        return None if image is None else {"pixel_values": image[None]}


def quantize_images(model: Path, path: Path) -> None:
    """Static, as QDQ, with signed activations and weights, and a scale for each channel."""
    quantization.quantize_static(model, path, Calibration(), per_channel=True)


def quantize_text(model: Path, path: Path) -> None:
    """Dynamic, with signed weights and a scale for each column."""
    quantization.quantize_dynamic(model, path, per_channel=True)
