"""Compares training with PyTorch: a step of the CIFAR-10 CNN, or LoRA beside PEFT."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import corbel
from benchmark.timing import alternate
from devtools.project import BUILD, CORES, ROOT
from examples import train_cnn

Step = Callable[[], float]
LORA_MODEL, LORA_TEXT, LORA_STEPS = "HuggingFaceTB/SmolLM2-135M-Instruct", ROOT / "LICENSE", 20

IMAGES = np.random.default_rng(0).standard_normal((train_cnn.BATCH, 3, 32, 32), np.float32)
LABELS = np.arange(train_cnn.BATCH) % 10
# So small that the one batch is not learnt, which would leave gradients of denormal size.
RATE = 1e-6


def corbel_step(threads: int) -> Step:
    trainer = corbel.Trainer(train_cnn.network(3, 32), learning_rate=RATE, threads=threads)
    return lambda: trainer.step(IMAGES, LABELS)


def pytorch_step(threads: int, is_tuned: bool = False) -> Step:
    """As it is usually written, or with channels last and the fused optimiser."""
    import torch
    from torch.nn import functional

    torch.set_num_threads(threads)
    layout = torch.channels_last if is_tuned else torch.contiguous_format

    def tensor(array: Any) -> Any:
        return (
            torch.tensor(array).to(memory_format=layout) if array.ndim == 4 else torch.tensor(array)
        )

    stored = train_cnn.network(3, 32).graph.initializer
    parameters = [tensor(onnx.numpy_helper.to_array(x)).requires_grad_() for x in stored]
    *convolutions, hidden, last = zip(parameters[::2], parameters[1::2], strict=True)
    optimizer = torch.optim.Adam(parameters, RATE, fused=is_tuned)
    images, labels = tensor(IMAGES), tensor(LABELS)

    def step() -> float:
        x = images
        for layer in convolutions:
            x = functional.max_pool2d(functional.conv2d(x, *layer, padding=1).relu_(), 2)
        x = functional.linear(functional.linear(x.flatten(1), *hidden).relu_(), *last)
        loss = functional.cross_entropy(x, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return float(loss.detach())

    return step


ENGINES: dict[str, Callable[[int], Step]] = {
    "Corbel": corbel_step,
    "PyTorch": pytorch_step,
    "PyTorch, tuned": lambda threads: pytorch_step(threads, is_tuned=True),
}


def print_memory(engine: str) -> None:
    """The peak of this process, or of the compiler if that is more, and what the steps add."""
    step = ENGINES[engine](CORES)
    before = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    for _ in range(20):
        step()
    own = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    peak = max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
    print(f"{engine}: peak {peak / 1e6:.0f} MB; the steps add {(own - before) / 1e6:.0f} MB")


def compare_cnn(rounds: int) -> None:
    for engine in ENGINES:
        subprocess.check_call([*sys.orig_argv, "--memory-of", engine])
    for threads in sorted({1, CORES}):
        steps = [make(threads) for make in ENGINES.values()]
        losses = [[step() for _ in range(3)] for step in steps]
        if not np.allclose(losses, losses[0], rtol=1e-3):
            sys.exit(f"error: the losses differ: {losses}")
        times = alternate(steps, rounds)
        figures = (
            f"{x} {t * 1e3:.1f} ms ({t / times[0]:.2f}x)"
            for x, t in zip(ENGINES, times, strict=True)
        )
        print(f"{threads} threads: {'; '.join(figures)}")


def compare_lora() -> None:
    """Both start from the same adapters, and take turns on the same batches."""
    import peft
    import torch
    import transformers

    from examples import train_lora as example

    folder, targets = example.find(LORA_MODEL), ["q_proj", "v_proj"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    train, held_out = example.split(tokenizer.encode(LORA_TEXT.read_text()))
    rate, rank, alpha = example.LEARNING_RATE, example.RANK, example.ALPHA
    ours = corbel.Trainer(
        folder, lora=targets, lora_rank=rank, lora_alpha=alpha, learning_rate=rate
    )
    theirs = peft.get_peft_model(
        transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32),
        peft.LoraConfig(r=rank, lora_alpha=alpha, target_modules=targets),
    )
    adapters = {name: x for name, x in theirs.named_parameters() if x.requires_grad}
    state = ours.state()
    for name, x in adapters.items():
        x.data = torch.tensor(state[name.removeprefix("base_model.model.").replace(".default", "")])
    optimizer = torch.optim.Adam(adapters.values(), rate)

    def loss_of(model: Any, rows: Any) -> Any:
        logits = model(torch.tensor(rows[:, :-1])).logits.flatten(0, 1)
        return torch.nn.functional.cross_entropy(logits, torch.tensor(rows[:, 1:]).flatten())

    def report(when: str, scratch: Path) -> None:
        with torch.no_grad():
            peer = float(loss_of(theirs, held_out))
        own = example.held_out_loss(ours, held_out, scratch / "checkpoint")
        print(f"held-out loss {when}: Corbel {own:.4f}, PEFT {peer:.4f}")

    with tempfile.TemporaryDirectory() as name:
        scratch, ratios = Path(name), []
        report("before", scratch)
        for rows in example.batches(train, LORA_STEPS):
            start = time.perf_counter()
            example.step(ours, rows)
            middle = time.perf_counter()
            optimizer.zero_grad()
            loss_of(theirs, rows).backward()
            optimizer.step()
            ratios.append((time.perf_counter() - middle) / (middle - start))
        report(f"after {LORA_STEPS} steps", scratch)
        print(f"a step of PEFT takes {statistics.median(ratios):.2f}x as long")

        ours.export(scratch / "merged")
        merged = transformers.AutoModelForCausalLM.from_pretrained(
            scratch / "merged", dtype=torch.float32
        )
        with torch.no_grad():
            print(f"the merged model, in transformers: {float(loss_of(merged, held_out)):.4f}")
        artifact = corbel.compile_to_file(scratch / "merged", scratch / "merged.corbel")
        prompt = "Licensed under the"
        flags = "--raw", "--prompt", prompt, "--max-tokens", "24", "--temperature", "0"
        print(f"and in Corbel: {prompt}", end="", flush=True)
        subprocess.check_call([BUILD / "bin" / "corbel", "generate", artifact, *flags])


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench-train", description=__doc__)
    parser.add_argument("what", nargs="?", choices=["cnn", "lora"], default="cnn")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--memory-of", choices=ENGINES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if Path(sys.prefix) == ROOT / ".venv":
        from benchmark.models import export_environment

        python = str(export_environment() / "bin" / "python")
        variables = os.environ | {"PYTHONPATH": f"{ROOT / 'tools'}:{BUILD / 'python'}"}
        os.execve(python, [python, *sys.orig_argv[1:]], variables)
    if options.memory_of:
        print_memory(options.memory_of)
    elif options.what == "cnn":
        compare_cnn(options.rounds)
    else:
        compare_lora()


if __name__ == "__main__":
    main()
