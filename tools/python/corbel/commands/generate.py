"""Generates text with a language model. Without --prompt, it is a chat."""

import argparse
import contextlib
import io
import json
import os
import sys
import time
import unicodedata
from typing import TYPE_CHECKING

from corbel._errors import ArgumentError
from corbel._generator import Generator, Sampling
from corbel.commands import number

if TYPE_CHECKING:
    from corbel._tokenizer import Tokenizer


def parse_options(arguments: list[str]) -> argparse.Namespace:
    def token_ids(text: str) -> list[int]:
        return list(map(int, text.replace(",", " ").split()))

    count = number("count", int, 1)
    parser = argparse.ArgumentParser(prog="corbel generate", description=__doc__)
    add = parser.add_argument
    add("artifact", metavar="FILE", help="what `corbel compile` wrote")
    prompts = parser.add_mutually_exclusive_group()
    prompts.add_argument("--prompt", metavar="TEXT", help="the user's message; - reads the input")
    prompts.add_argument("--tokens", metavar="ID,ID...", type=token_ids, help="a prompt as ids")
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--system", metavar="TEXT", help="the chat's system message")
    forms.add_argument("--raw", action="store_true", help="continue the text, with no template")
    add("--max-tokens", metavar="N", type=count, help="default: to the end, or the maximum length")
    add("--ignore-end", action="store_true", help="go on past the model's stop tokens")
    add(
        "--temperature",
        metavar="T",
        type=number("temperature", float, 0),
        help="default: 0, the likeliest token; but 1 with --top-k or --top-p",
    )
    add("--top-k", metavar="K", type=number("count", int, 0), help="sample from so many tokens")
    add(
        "--top-p",
        metavar="P",
        type=number("share", float, sys.float_info.min, 1),
        help="sample from the likeliest tokens that make up this share",
    )
    add("--seed", metavar="S", type=int, help="default: a new one each time")
    add("--json", action="store_true", help="print the new tokens, their text and the rates")
    add("--device", metavar="D", help="one of `corbel devices` (default: the best)")
    add("--threads", metavar="N", type=count, help="on the CPU (default: all that are available)")
    add("--cache-tokens", metavar="N", type=count, help="the size of the cache")
    options = parser.parse_args(arguments)
    if options.system and options.tokens is not None:
        print("warning: --system has no effect on a prompt of --tokens", file=sys.stderr)
    return options


def for_terminal(text: str) -> str:
    """A model's words must not move the cursor or retitle the window."""
    return "".join(c for c in text if c in "\n\t" or unicodedata.category(c) != "Cc")


def tokenizer_of(model: Generator, is_needed: bool) -> "Tokenizer | None":
    try:
        return model.tokenizer
    except ArgumentError:
        if is_needed:
            raise
        return None


def sampling_of(options: argparse.Namespace) -> Sampling:
    samples = bool(options.top_k or options.top_p)
    return Sampling(
        max_tokens=options.max_tokens,
        temperature=float(samples) if options.temperature is None else options.temperature,
        top_k=options.top_k or None,
        top_p=options.top_p or 1,
        seed=options.seed,
        ignore_end=options.ignore_end,
    )


class Conversation:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.model = Generator(
            options.artifact,
            device=options.device,
            threads=options.threads,
            max_sequences=1,
            cache_tokens=options.cache_tokens,
        )
        self.tokenizer = tokenizer_of(self.model, is_needed=options.tokens is None)
        self.sampling = sampling_of(options)
        self.messages = [{"role": "system", "content": options.system}] if options.system else []

    def answer(self, text: str) -> None:
        tokenizer = self.model.tokenizer
        # A model with no template was not made to chat.
        if self.options.raw or not (tokenizer.chat_template or self.messages):
            self.extend(tokenizer.encode(text), continues=True)
            return
        messages = [*self.messages, {"role": "user", "content": text}]
        reply = self.extend(tokenizer.encode_chat(messages), continues=False)
        self.messages = [*messages, {"role": "assistant", "content": reply}]

    def extend(self, prompt: list[int], continues: bool) -> str:
        """Prints what follows the prompt, and returns it."""
        tokens, times, pieces = [], [time.perf_counter()], []
        new = self.model.generate(prompt, self.sampling)
        stream = self.tokenizer and self.tokenizer.stream(prompt if continues else ())
        for token in new:
            tokens.append(token)
            times.append(time.perf_counter())
            if not stream:
                pieces.append(self.show(f"{token} "))
            elif not self.ends(token):
                pieces.append(self.show(stream.add(token)))
        pieces.append(self.show(stream.finish() if stream else ""))

        stopped = self.ends(tokens[-1])
        if not self.options.json:
            print(flush=True)
            if not stopped and len(tokens) != self.options.max_tokens:
                print("warning: the sequence has reached its maximum length", file=sys.stderr)
            return "".join(pieces)
        rest = times[-1] - times[1]
        report = {
            "tokens": tokens,
            "text": "".join(pieces) if stream else None,
            "finish_reason": "stop" if stopped else "length",
            "prompt_tokens": prompt,
            "first_token_seconds": times[1] - times[0],
            "prefill_tokens_per_second": len(prompt) / (times[1] - times[0]),
            "decode_tokens_per_second": (len(tokens) - 1) / rest if rest else None,
            "device": self.model.device,
        }
        print(json.dumps(report), flush=True)
        return "".join(pieces)

    def ends(self, token: int) -> bool:
        return not self.sampling.ignore_end and token in self.model.stop_tokens

    def show(self, piece: str) -> str:
        if not self.options.json:
            print(for_terminal(piece) if sys.stdout.isatty() else piece, end="", flush=True)
        return piece

    def chat(self) -> None:
        if not sys.stdin.isatty():
            for line in filter(str.strip, sys.stdin):
                self.answer(line.rstrip("\r\n"))
            return
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401
        print("Ctrl-C ends an answer, and Ctrl-D the chat.", file=sys.stderr)
        with contextlib.suppress(EOFError):
            while True:
                if (line := input("> ")).strip():
                    self.answer_or_explain(line)
        print()

    def answer_or_explain(self, line: str) -> None:
        try:
            self.answer(line)
        except KeyboardInterrupt:
            print()
        except ArgumentError as error:
            print(f"error: {error}", file=sys.stderr)


def main(arguments: list[str]) -> int:
    options = parse_options(arguments)
    if isinstance(sys.stdin, io.TextIOWrapper) and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape")
        sys.stdout.reconfigure(errors="replace")
    conversation = Conversation(options)
    try:
        if options.tokens is not None:
            conversation.extend(options.tokens, continues=True)
        elif options.prompt is not None:
            conversation.answer(sys.stdin.read() if options.prompt == "-" else options.prompt)
        else:
            conversation.chat()
    except BrokenPipeError:
        # A reader that has seen enough is no failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
