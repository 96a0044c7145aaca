"""Fetches what `corbel compile` needs of a model on huggingface.co, and prints its folder."""

import argparse
from pathlib import Path

import huggingface_hub

from corbel._errors import FileError

SETTINGS = ["*.json", "*.jinja", "merges.txt"]
# The first of these that the model has.
WEIGHTS = [
    ["model.safetensors"],
    ["model-*-of-*.safetensors"],
    ["model.onnx", "model.onnx?data*"],
    ["onnx/model.onnx", "onnx/model.onnx?data*"],
    ["onnx/decoder_model_merged.onnx", "onnx/decoder_model_merged.onnx?data*"],
]


def download(model: str, revision: str | None = None) -> Path:
    try:
        for patterns in WEIGHTS:
            folder = Path(
                huggingface_hub.snapshot_download(
                    model, revision=revision, allow_patterns=SETTINGS + patterns
                )
            )
            if any(folder.glob(patterns[0])):
                break
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise FileError(f"cannot download {model}: {cause}") from None
    return folder


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="corbel download", description=__doc__)
    parser.add_argument("model", metavar="OWNER/NAME")
    parser.add_argument("--revision", help="a branch, a tag or a commit")
    options = parser.parse_args(arguments)
    print(download(options.model, options.revision))
    return 0
