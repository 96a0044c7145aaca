"""A language model that generates token ids, for many requests at once."""

import functools
import operator
import secrets
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from corbel import _native
from corbel._errors import ArgumentError, FaultError
from corbel._files import PathLike, as_path
from corbel._model import thread_count
from corbel._types import encode_text

if TYPE_CHECKING:
    from corbel._tokenizer import Tokenizer

# As in the C API.
PROFILE = 1
IGNORE_END, LOG_PROBABILITIES, SCORE = 1, 2, 4
Finish = Literal["stop", "length", "not_finite"]
FINISHES: tuple[Finish | None, ...] = None, "stop", "length", "not_finite"

NOT_FINITE = "the model's logits are not finite; if its cache is fp16, compile it with --cache bf16"


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How to generate. By default that is greedily, until the model ends or the length does."""

    max_tokens: int | None = None
    temperature: float = 0.0
    top_k: int | None = None
    top_p: float = 1.0
    # None takes a new one each time.
    seed: int | None = None
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    # These end a sequence, as the model's own do unless `ignore_end`.
    stop_tokens: tuple[int, ...] = ()
    ignore_end: bool = False
    log_probabilities: bool = False


class Event(NamedTuple):
    request: int
    # -1 if the finish is "not_finite".
    token: int
    # None unless it is the request's last.
    finish: Finish | None
    log_probability: float


class State(NamedTuple):
    waiting: int
    running: int
    pages: int
    used_pages: int
    # Since the generator was made.
    prompt_tokens: int
    reused_tokens: int
    generated_tokens: int


def count_of(name: str, value: Any) -> int:
    """0 stands for None."""
    if value is not None and not (hasattr(value, "__index__") and value > 0):
        raise ArgumentError(f"{name}: expected a whole number from 1 on, got {value!r}")
    return 0 if value is None else min(operator.index(value), 1 << 62)


class Generator:
    """A language model on a device, with its cache. See docs/language-models.md."""

    def __init__(
        self,
        path: PathLike,
        *,
        device: str | None = None,
        threads: int | None = None,
        max_sequences: int | None = None,
        cache_tokens: int | None = None,
        chunk_tokens: int | None = None,
        check_weights: bool = True,
        profile: bool = False,
    ) -> None:
        self._artifact = _native.Artifact(
            bytes(as_path(path)), encode_text(device or ""), check_weights, True
        )
        self._native = _native.Generator(
            self._artifact,
            thread_count(threads),
            PROFILE * profile,
            count_of("max_sequences", max_sequences),
            count_of("cache_tokens", cache_tokens),
            count_of("chunk_tokens", chunk_tokens),
        )
        # The collector may end an iterator of `generate` in a thread that holds it.
        self._lock = threading.RLock()
        # What steps have given for the requests of `generate` and `score`, and they have not taken.
        self._mail: dict[int, list[Event]] = {}
        self.device = self._artifact.device()
        self.vocabulary, self.max_length, self.page_tokens, stop_tokens = (
            self._artifact.decoder() or (0, 0, 0, [])
        )
        self.stop_tokens = tuple(stop_tokens)
        self._room = min(self.max_length, self.state.pages * self.page_tokens)

    @functools.cached_property
    def tokenizer(self) -> "Tokenizer":
        from corbel._tokenizer import Tokenizer

        return Tokenizer(self._artifact.attachment)

    def check_prompt(self, prompt: Sequence[int]) -> None:
        """Raises what `submit` would, but never waits for a step."""
        if not 0 < len(prompt) < self._room:
            raise ArgumentError(
                f"the prompt has {len(prompt)} tokens, and may have 1 to {self._room - 1}"
            )
        self._ids(prompt)

    def submit(self, prompt: Iterable[int], sampling: Sampling | None = None) -> int:
        """Queues a request for `step`, and returns its number."""
        with self._lock:
            return self._submit(prompt, sampling or Sampling(), 0)

    def cancel(self, request: int) -> None:
        with self._lock:
            self._native.cancel(request)

    def step(self) -> list[Event]:
        """Reads a chunk of one prompt, or else generates a token for each running request."""
        with self._lock:
            return self._step()

    @property
    def state(self) -> State:
        with self._lock:
            return State(*self._native.state())

    def profile(self) -> list[tuple[str, str, int, float]]:
        """With `profile`: each kernel of the latest step, its kind, its bytes and its seconds."""
        with self._lock:
            return self._native.profile()

    def generate(self, prompt: Iterable[int], sampling: Sampling | None = None) -> Iterator[int]:
        """The new tokens as they come, with the one that ends them.

        Calls from several threads are batched. Do not mix them with `submit` and `step`.
        """
        return (event.token for event in self._follow(prompt, sampling or Sampling(), 0))

    def score(self, tokens: Iterable[int]) -> list[float]:
        """The log-probability of each token but the first, given those before it."""
        return [event.log_probability for event in self._follow(tokens, Sampling(), SCORE)]

    def _follow(self, prompt: Iterable[int], sampling: Sampling, flags: int) -> Iterator[Event]:
        with self._lock:
            request = self._submit(prompt, sampling, flags)
            self._mail[request] = []
        try:
            while True:
                with self._lock:
                    for event in () if self._mail[request] else self._step():
                        self._mail.get(event.request, []).append(event)
                    events, self._mail[request] = self._mail[request], []
                for event in events:
                    if event.finish == "not_finite":
                        raise FaultError(NOT_FINITE)
                    yield event
                    if event.finish:
                        return
        finally:
            with self._lock:
                del self._mail[request]
                self._native.cancel(request)

    def _step(self) -> list[Event]:
        return [Event(*event[:2], FINISHES[event[2]], event[3]) for event in self._native.step()]

    def _ids(self, tokens: Iterable[int]) -> list[int]:
        if isinstance(tokens, str):
            raise ArgumentError("expected token ids, not text; `tokenizer.encode` makes them")
        try:
            ids = list(map(operator.index, tokens))
        except TypeError:
            raise ArgumentError("expected a flat list of token ids") from None
        for token in ids:
            if not 0 <= token < self.vocabulary:
                raise ArgumentError(
                    f"the token id {token} is out of range: the vocabulary has 0 to "
                    f"{self.vocabulary - 1}"
                )
        return ids

    def _submit(self, prompt: Iterable[int], sampling: Sampling, flags: int) -> int:
        if not sampling.top_p > 0:
            raise ArgumentError(f"top_p: expected above 0 and at most 1, got {sampling.top_p!r}")
        flags |= IGNORE_END * sampling.ignore_end | LOG_PROBABILITIES * sampling.log_probabilities
        return self._native.submit(
            self._ids(prompt),
            flags,
            count_of("max_tokens", sampling.max_tokens),
            [token for token in sampling.stop_tokens if 0 <= token < self.vocabulary],
            sampling.temperature,
            count_of("top_k", sampling.top_k),
            sampling.top_p,
            secrets.randbits(64) if sampling.seed is None else sampling.seed % (1 << 64),
            sampling.presence_penalty,
            sampling.frequency_penalty,
        )
