"""The benchmark's models: where each comes from, and what it is fed."""

import itertools
import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import onnx.parser
from huggingface_hub import hf_hub_download

from benchmark import inputs, int8
from benchmark.inputs import MATRIX_SIDE, Inputs
from benchmark.seams import Seam
from devtools.project import BUILD, ROOT

HERE = Path(__file__).parent
MINILM = "Xenova/all-MiniLM-L6-v2"
PIPER, PIPER_VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"


def download(repository: str, name: str) -> Path:
    """A file from Hugging Face, through its cache."""
    try:
        return Path(hf_hub_download(repository, name))
    except OSError as error:
        sys.exit(f"error: cannot download {name} of {repository} from huggingface.co: {error}")


def kept(name: str, write: Callable[[Path], None]) -> Path:
    """A file in build/models, which is written if it is not there yet."""
    path = BUILD / "models" / name
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        unfinished = path.with_suffix(f".partial{path.suffix}")
        write(unfinished)
        unfinished.rename(path)
    return path


def export_environment() -> Path:
    """Where PyTorch and transformers are, which are too large for .venv."""
    environment = BUILD / "export-environment"
    install = ROOT / "tools" / "devtools" / "environment.sh"
    subprocess.check_call([install, environment, HERE / "requirements.txt"])
    return environment


def exported(name: str) -> Path:
    """A model that export.py makes."""

    def export(path: Path) -> None:
        python = export_environment() / "bin" / "python"
        print(f"Exporting {name} from PyTorch", file=sys.stderr)
        subprocess.check_call([python, "-P", HERE / "export.py", name, path], stdout=sys.stderr)

    return kept(f"{name}.onnx", export)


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


def piper_phonemes(*length: int) -> Inputs:
    numbers = json.loads(download(PIPER, f"{PIPER_VOICE}.json").read_bytes())["phoneme_id_map"]
    return inputs.piper_phonemes(numbers, *length)


def kokoro_phonemes(*length: int) -> Inputs:
    numbers = json.loads(download(KOKORO, "tokenizer.json").read_bytes())["model"]["vocab"]
    return inputs.kokoro_phonemes(numbers, *length)


@dataclass(frozen=True)
class Model:
    file: Callable[[], Path]
    # Without arguments, it makes the inputs that are timed.
    inputs: Callable[..., Inputs]
    # Its arguments for each step of a sweep.
    sweep: Sequence[tuple[int, ...]] = ()
    seam: Seam | None = None
    # The model of which this is a quantised copy.
    original: "Model | None" = None

    def swept_inputs(self) -> Iterator[Inputs]:
        return itertools.starmap(self.inputs, self.sweep)


def from_pytorch(
    name: str, make_inputs: Callable[..., Inputs], sweep: Sequence[tuple[int, ...]]
) -> dict[str, Model]:
    return {name: Model(partial(exported, name), make_inputs, sweep)}


def in_int8(name: str, quantize: Callable[[Path, Path], None]) -> dict[str, Model]:
    original = MODELS[name]
    file = partial(kept, f"{name}_int8.onnx", lambda path: quantize(original.file(), path))
    return {f"{name}_int8": replace(original, file=file, original=original)}


BATCHES = (2,), (3,), (8,)
TEXTS = tuple(inputs.text_sizes())
# The logits of every token of eight long texts would take most of a gigabyte.
SHORT_TEXTS = tuple(sizes for sizes in TEXTS if sizes[0] * sizes[1] <= 1024)
UTTERANCES = (1,), (8,), (23,)

# Kokoro takes the phases of a spectrum in which many bins are only rounding errors. They act as its
# noise: ONNX Runtime's own waveform changes by a third when its optimiser is turned off.
KOKORO_PHASES = Seam(
    "/decoder/decoder/generator/Concat_3_output_0", probes=("/decoder/decoder/Unsqueeze_output_0",)
)

MODELS = {
    "matmul": Model(matmul, inputs.matrices),
    **from_pytorch("resnet50", inputs.images, BATCHES),
    **from_pytorch("mobilenet_v1", inputs.images, BATCHES),
    **from_pytorch("mobilenet_v2", inputs.images, BATCHES),
    **from_pytorch("mobilenet_v3", inputs.images, BATCHES),
    **from_pytorch("efficientnet_b0", inputs.images, BATCHES),
    **from_pytorch("convnext_t", inputs.images, BATCHES),
    **from_pytorch("densenet121", inputs.images, BATCHES),
    **from_pytorch("inception_v3", inputs.images, BATCHES),
    **from_pytorch("regnet_y", inputs.images, BATCHES),
    **from_pytorch("swin_t", inputs.images, BATCHES),
    **from_pytorch("vit_base", inputs.images, BATCHES),
    **from_pytorch("resnet18", inputs.images, [(2, 97, 131), (1, 333, 250)]),
    **from_pytorch("detr", inputs.photographs, [(2, 97, 131), (1, 333, 250)]),
    "minilm": Model(partial(download, MINILM, "onnx/model.onnx"), inputs.sentence_pairs, TEXTS),
    **from_pytorch("bert_base", inputs.sentence_pairs, TEXTS),
    **from_pytorch("distilgpt2", inputs.sentences, SHORT_TEXTS),
    **from_pytorch("t5_small", inputs.translations, TEXTS),
    **from_pytorch("wav2vec2", inputs.waveforms, [(1, 400), (2, 8001), (3, 20479)]),
    **from_pytorch("whisper_encoder", inputs.spectrograms, [(2,)]),
    **from_pytorch("whisper_decoder", inputs.transcripts, [(1, 1), (3, 7, 129), (2, 448, 65)]),
    "piper": Model(partial(download, PIPER, PIPER_VOICE), piper_phonemes, UTTERANCES),
    "kokoro": Model(
        partial(download, KOKORO, "onnx/model.onnx"),
        kokoro_phonemes,
        UTTERANCES,
        seam=KOKORO_PHASES,
    ),
}
MODELS |= in_int8("resnet50", int8.quantize_images) | in_int8("bert_base", int8.quantize_text)
