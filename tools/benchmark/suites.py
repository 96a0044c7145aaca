"""What one run of the benchmark times: models at sizes, and named lists of those."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import dataclass

from benchmark.cpu_peers import ONNX_RUNTIME, OPENVINO, PEERS, Peer
from benchmark.models import MODELS


@dataclass(frozen=True)
class Case:
    model: str
    # The first arguments of the model's `inputs`: the batch, and then a length or an image's size.
    sizes: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"{self.model}:{'x'.join(map(str, self.sizes))}".rstrip(":")


@dataclass(frozen=True)
class Suite:
    cases: Sequence[Case]
    peers: Sequence[Peer] = tuple(PEERS.values())


def parse_case(text: str) -> Case:
    model, _, sizes = text.partition(":")
    if model not in MODELS:
        raise ValueError(f"no suite or model named {model}; there are {', '.join(SUITES | MODELS)}")
    if not re.fullmatch(r"([1-9]\d*(x[1-9]\d*)*)?", sizes):
        raise ValueError(f"{text}: sizes are positive numbers with an x between them")
    case = Case(model, tuple(map(int, re.findall(r"\d+", sizes))))
    try:
        inspect.signature(MODELS[model].inputs).bind(*case.sizes)
    except TypeError:
        raise ValueError(f"{text}: {model} has fewer sizes than that") from None
    return case


def cases(*lines: str) -> list[Case]:
    return [parse_case(word) for line in lines for word in line.split()]


SUITES = {
    "headline": Suite(
        cases(
            "resnet50 mobilenet_v1 mobilenet_v2 efficientnet_b0 convnext_t",
            "vit_base minilm bert_base",
        )
    ),
    "sizes": Suite(
        cases(
            "resnet50:8 mobilenet_v2:8 resnet18:1x199x301",
            "minilm:8x128 minilm:1x7 minilm:1x50 minilm:1x384",
            "bert_base:1x7 bert_base:1x50 bert_base:1x384",
        ),
        [ONNX_RUNTIME],
    ),
    "further": Suite(
        cases("densenet121 inception_v3 mobilenet_v3 regnet_y swin_t wav2vec2"), [ONNX_RUNTIME]
    ),
    "int8": Suite(cases("resnet50_int8 bert_base_int8"), [ONNX_RUNTIME, OPENVINO]),
    "all": Suite(cases(*MODELS), [ONNX_RUNTIME]),
}


def suites_of(names: Sequence[str]) -> dict[str, Suite]:
    """The suites that are named, and one more of the models that are. Raises ValueError."""
    suites = {name: SUITES[name] for name in names if name in SUITES}
    if others := [parse_case(name) for name in dict.fromkeys(names) if name not in SUITES]:
        suites["models"] = Suite(others)
    return suites
