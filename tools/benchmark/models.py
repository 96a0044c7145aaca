"""The benchmark's models: where each comes from, and what it is fed."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx.parser
from huggingface_hub import hf_hub_download

from devtools.compare import Tensor
from devtools.project import BUILD, ROOT

Inputs = dict[str, Tensor]

HERE = Path(__file__).parent
MINILM = "Xenova/all-MiniLM-L6-v2"
MATRIX_SIDE = 1024

# Around every power of two, where tiles end.
SWEPT_LENGTHS = (2, 3, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 100, 127, 129, 255, 257, 384, 511)


def download(repository: str, name: str) -> Path:
    """A file from Hugging Face, through its cache."""
    try:
        return Path(hf_hub_download(repository, name))
    except OSError as error:
        sys.exit(f"error: cannot download {name} of {repository} from huggingface.co: {error}")


def exported(name: str) -> Path:
    """A model that export.py makes, kept in build/models."""
    path = BUILD / "models" / f"{name}.onnx"
    if not path.exists():
        environment = BUILD / "export-environment"
        install = ROOT / "tools" / "devtools" / "environment.sh"
        subprocess.check_call([install, environment, HERE / "requirements.txt"])
        print(f"Exporting {name} from PyTorch", file=sys.stderr)
        path.parent.mkdir(exist_ok=True)
        partial = path.with_suffix(".partial.onnx")
        python = environment / "bin" / "python"
        subprocess.check_call([python, "-P", HERE / "export.py", name, partial], stdout=sys.stderr)
        partial.rename(path)
    return path


def matmul() -> Path:
    """A product of two square inputs."""
    matrix = f"float[{MATRIX_SIDE}, {MATRIX_SIDE}]"
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 21]>
        matmul ({matrix} a, {matrix} b) => ({matrix} c) {{ c = MatMul(a, b) }}""")
    path = BUILD / "models" / "matmul.onnx"
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path)
    return path


def matrices() -> Inputs:
    a, b = np.random.default_rng(0).standard_normal((2, MATRIX_SIDE, MATRIX_SIDE), np.float32)
    # Scaled like a layer's weights, for results of the size that the tolerance is meant for.
    return {"a": a, "b": b * MATRIX_SIDE**-0.5}


def images(batch: int = 1) -> Inputs:
    pixels = np.random.default_rng(batch).standard_normal((batch, 3, 224, 224), np.float32)
    return {"pixel_values": pixels}


def tokens(batch: int = 1, length: int = 128, padded: bool = False) -> Inputs:
    rng = np.random.default_rng([batch, length])
    used = rng.integers(1, length + 1, (batch, 1)) if padded else np.full((batch, 1), length)
    mask = (np.arange(length) < used).astype(np.int64)
    return {
        # BERT's vocabulary has its words between these two.
        "input_ids": rng.integers(1000, 30000, mask.shape) * mask,
        "attention_mask": mask,
        "token_type_ids": (np.arange(length) > used // 2) * mask,
    }


def swept_images() -> Iterator[Inputs]:
    return map(images, (2, 3, 8))


def swept_tokens() -> Iterator[Inputs]:
    """Every batch from 1 to 8, lengths from 1 to 512, and the four corners, with padding."""
    corners = [(batch, length) for batch in (1, 8) for length in (1, 512)]
    between = [(i % 8 + 1, length) for i, length in enumerate(SWEPT_LENGTHS)]
    return (tokens(batch, length, padded=True) for batch, length in corners + between)


@dataclass(frozen=True)
class Model:
    file: Callable[[], Path]
    timed_inputs: Callable[[], Inputs]
    swept_inputs: Callable[[], Iterator[Inputs]]


MODELS = {
    "matmul": Model(matmul, matrices, lambda: iter(())),
    "resnet50": Model(lambda: exported("resnet50"), images, swept_images),
    "mobilenet_v1": Model(lambda: exported("mobilenet_v1"), images, swept_images),
    "mobilenet_v2": Model(lambda: exported("mobilenet_v2"), images, swept_images),
    "minilm": Model(lambda: download(MINILM, "onnx/model.onnx"), tokens, swept_tokens),
    "bert_base": Model(lambda: exported("bert_base"), tokens, swept_tokens),
}
