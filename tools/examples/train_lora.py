"""Fine-tunes a language model on a text with LoRA, and writes the merged model."""

import argparse
import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import corbel
from examples.progress import Progress

BATCH, LENGTH, HELD_OUT_ROWS = 4, 64, 16
LEARNING_RATE, RANK, ALPHA = 1e-3, 8, 16
Rows = NDArray[np.int64]


def find(model: str) -> Path:
    patterns = ["*.json", "*.jinja", "model*.safetensors"]
    return Path(
        model if Path(model).is_dir() else snapshot_download(model, allow_patterns=patterns)
    )


def split(tokens: list[int]) -> tuple[Rows, Rows]:
    """Rows of tokens to train on and to hold out. Each has one more token, for the last label."""
    count = len(tokens) // (LENGTH + 1)
    if count < HELD_OUT_ROWS + BATCH:
        sys.exit(f"error: the text has only {len(tokens)} tokens")
    rows = np.reshape(tokens[: count * (LENGTH + 1)], (count, -1))
    rows = np.random.default_rng(0).permutation(rows)
    return rows[HELD_OUT_ROWS:], rows[:HELD_OUT_ROWS]


def batches(rows: Rows, steps: int) -> Rows:
    return np.resize(rows, (steps, BATCH, LENGTH + 1))


def step(trainer: corbel.Trainer, rows: Rows, **options: Any) -> float:
    """Each token's label is the next one."""
    return trainer.step(rows[:, :-1], rows[:, 1:], **options)


def held_out_loss(trainer: corbel.Trainer, rows: Rows, checkpoint: Path) -> float:
    """A step at a rate of 0 still moves Adam's moments, so the checkpoint is loaded again."""
    trainer.save_checkpoint(checkpoint)
    losses = [step(trainer, x, learning_rate=0) for x in batches(rows, len(rows) // BATCH)]
    trainer.load_checkpoint(checkpoint)
    return statistics.fmean(losses)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev train-lora", description=__doc__)
    parser.add_argument("text", metavar="FILE", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--lora", nargs="+", default=["q_proj", "v_proj"], metavar="PATTERN")
    parser.add_argument("--steps", type=int, choices=range(1, 10**9), metavar="N", default=40)
    parser.add_argument("--weights", choices=["int4", "int8"], help="quantise the frozen weights")
    parser.add_argument("--device")
    parser.add_argument("-o", "--output", type=Path, default=Path("tuned"), help="a folder")
    options = parser.parse_args()

    folder = find(options.model)
    tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8-sig")).compile()
    text = options.text.read_text("utf-8-sig", errors="replace")
    train, held_out = split(list(map(int, tokenizer.encode(text).ids)))
    trainer = corbel.Trainer(
        folder,
        lora=options.lora,
        lora_rank=RANK,
        lora_alpha=ALPHA,
        learning_rate=LEARNING_RATE,
        weights=options.weights,
        device=options.device,
    )
    options.output.mkdir(exist_ok=True)
    checkpoint = options.output / "checkpoint.safetensors"
    before = held_out_loss(trainer, held_out, checkpoint)
    progress = Progress(options.steps)
    for rows in batches(train, options.steps):
        progress.add(step(trainer, rows))
    print(f"held-out loss: {before:.4f} -> {held_out_loss(trainer, held_out, checkpoint):.4f}")

    trainer.export(options.output)
    progress.draw(options.output / "loss.svg")
    print(f"wrote {options.output}; to use it: corbel compile {options.output} -o tuned.corbel")


if __name__ == "__main__":
    try:
        main()
    except (corbel.Error, OSError) as error:
        sys.exit(f"error: {error}")
