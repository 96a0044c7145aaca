"""A job's tokens as text, which ends at a stop string."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from http import HTTPStatus
from typing import NamedTuple

from corbel._generator import NOT_FINITE, Sampling
from corbel.serve.engine import Engine
from corbel.serve.errors import Refusal


class StopStrings:
    """Passes text on, but for what may turn out to start a stop string."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops, self._held = [stop for stop in stops if stop], ""
        self.is_met = False

    def add(self, piece: str, is_last: bool) -> str:
        text = self._held + piece
        if places := [text.index(stop) for stop in self._stops if stop in text]:
            self.is_met = True
            return text[: min(places)]
        starts = range(0 if is_last else len(text))
        end = next(
            (n for n in starts if any(x.startswith(text[n:]) for x in self._stops)), len(text)
        )
        self._held = text[end:]
        return text[:end]


class Piece(NamedTuple):
    choice: int
    text: str
    # None unless it is the choice's last.
    finish: str | None


class Completion:
    """`count` choices for each prompt. With `continues`, their text follows the prompt's."""

    def __init__(
        self,
        engine: Engine,
        cleanup: contextlib.ExitStack,
        prompts: Sequence[list[int]],
        sampling: Sampling,
        *,
        count: int = 1,
        stops: Sequence[str] = (),
        continues: bool = False,
    ) -> None:
        model, seed = engine.model, sampling.seed
        sequences = [
            (prompt, replace(sampling, seed=None if seed is None else seed + number))
            for prompt in prompts
            for number in range(count)
        ]
        self._engine, self._job = engine, engine.submit(sequences, cleanup)
        self._unfinished = {
            choice: (model.tokenizer.stream(prompt if continues else ()), StopStrings(stops))
            for choice, (prompt, _) in enumerate(sequences)
        }
        self.choices = len(sequences)
        self.prompt_tokens, self.new_tokens = sum(map(len, prompts)), 0

    async def __aiter__(self) -> AsyncIterator[Piece]:
        while self._unfinished:
            delivery = await self._job.deliveries.get()
            if isinstance(delivery, Exception):
                raise delivery
            choice, event = delivery
            if event.finish == "not_finite":
                raise Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, NOT_FINITE)
            if choice not in self._unfinished:
                continue
            self.new_tokens += 1
            stream, stops = self._unfinished[choice]
            text = "" if event.finish == "stop" else stream.add(event.token)
            text = stops.add(text + (stream.finish() if event.finish else ""), bool(event.finish))
            if stops.is_met:
                self._engine.cancel(self._job, choice)
            if finish := "stop" if stops.is_met else event.finish:
                del self._unfinished[choice]
            if text or finish:
                yield Piece(choice, text, finish)
