"""What the benchmark's models are fed. All of it is seeded."""

from collections.abc import Iterator, Mapping

import numpy as np

from devtools.compare import Tensor

Inputs = dict[str, Tensor]

MATRIX_SIDE = 1024
SAMPLES_PER_SECOND = 16000

# Around every power of two, where tiles end.
SWEPT_LENGTHS = (2, 3, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 100, 127, 129, 255, 257, 384, 511)

# "The quick brown fox jumps over the lazy dog."
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."  # noqa: RUF001


def normal(*shape: int) -> Tensor:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def matrices() -> Inputs:
    a, b = normal(2, MATRIX_SIDE, MATRIX_SIDE)
    # Scaled like a layer's weights, for results of the size that the tolerance is meant for.
    return {"a": a, "b": b * MATRIX_SIDE**-0.5}


def images(batch: int = 1, height: int = 224, width: int = 224) -> Inputs:
    return {"pixel_values": normal(batch, 3, height, width)}


def photographs(batch: int = 1, height: int = 480, width: int = 640) -> Inputs:
    return images(batch, height, width)


def words(batch: int, length: int) -> Tensor:
    """Ordinary tokens in every model's vocabulary."""
    return np.random.default_rng([batch, length]).integers(1000, 30000, (batch, length))


def sentences(batch: int = 1, length: int = 128, padded: bool = False) -> Inputs:
    rng = np.random.default_rng([batch, length])
    used = rng.integers(1, length + 1, (batch, 1)) if padded else np.full((batch, 1), length)
    mask = (np.arange(length) < used).astype(np.int64)
    return {"input_ids": words(batch, length) * mask, "attention_mask": mask}


def sentence_pairs(batch: int = 1, length: int = 128, padded: bool = False) -> Inputs:
    inputs = sentences(batch, length, padded)
    mask = inputs["attention_mask"]
    is_second = np.arange(length) > mask.sum(axis=1, keepdims=True) // 2
    return inputs | {"token_type_ids": is_second * mask}


def translations(batch: int = 1, length: int = 128, padded: bool = False) -> Inputs:
    answer = words(batch, (length + 3) // 4)
    return sentences(batch, length, padded) | {"decoder_input_ids": answer}


def text_sizes() -> Iterator[tuple[int, int, bool]]:
    """Every batch from 1 to 8, lengths from 1 to 512, and the four corners, with padding."""
    corners = [(batch, length) for batch in (1, 8) for length in (1, 512)]
    between = [(i % 8 + 1, length) for i, length in enumerate(SWEPT_LENGTHS)]
    return ((batch, length, True) for batch, length in corners + between)


def waveforms(batch: int = 1, samples: int = 3 * SAMPLES_PER_SECOND) -> Inputs:
    return {"input_values": normal(batch, samples)}


def spectrograms(batch: int = 1) -> Inputs:
    # Whisper scales its log-mel features to about [-1, 1].
    return {"input_features": 0.3 * normal(batch, 80, 3000)}


def transcripts(batch: int = 1, length: int = 32, frames: int = 1500) -> Inputs:
    return {"input_ids": words(batch, length), "encoder_hidden_states": normal(batch, frames, 384)}


def piper_phonemes(numbers: Mapping[str, list[int]], length: int = len(PHONEMES)) -> Inputs:
    """Piper wants a blank after each phoneme. Both of its noise scales are zero."""
    text = "^_" + "".join(f"{phoneme}_" for phoneme in PHONEMES[:length]) + "$"
    return {
        "input": np.array([[numbers[symbol][0] for symbol in text]]),
        "input_lengths": np.array([len(text)]),
        "scales": np.array([0, 1, 0], np.float32),
    }


def kokoro_phonemes(numbers: Mapping[str, int], length: int = len(PHONEMES)) -> Inputs:
    return {
        "input_ids": np.array([[numbers[symbol] for symbol in f"${PHONEMES[:length]}$"]]),
        "style": 0.1 * normal(1, 256),
        "speed": np.ones(1, np.float32),
    }
