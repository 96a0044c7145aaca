"""Steps a generator in a thread of its own, and passes its tokens to an event loop."""

import asyncio
import contextlib
import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from corbel._generator import Event, Generator, Sampling
from corbel.serve.errors import overloaded
from corbel.serve.metrics import Metrics
from corbel.serve.settings import Settings

# An event, and which of the job's sequences it is for; or why there will be no more.
Delivery = tuple[int, Event] | Exception


@dataclass(eq=False)
class Job:
    """The sequences of one request."""

    sequences: Sequence[tuple[list[int], Sampling]]
    loop: asyncio.AbstractEventLoop
    deliveries: asyncio.Queue[Delivery] = field(default_factory=asyncio.Queue)
    # The generator's numbers for them, which only its thread uses.
    requests: list[int] = field(default_factory=list)
    arrival: float | None = field(default_factory=time.perf_counter)


def deliver(mail: list[tuple[Job, Delivery]]) -> None:
    for job, delivery in mail:
        job.deliveries.put_nowait(delivery)


class Engine:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.model = Generator(
            settings.artifact,
            device=settings.device,
            threads=settings.threads,
            max_sequences=settings.max_sequences,
            cache_tokens=settings.cache_tokens,
        )
        self._max_queue = settings.max_queue
        self._commands: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._owners: dict[int, tuple[Job, int]] = {}
        # Other threads read this copy, and so never wait for a step.
        self._state = self.model.state
        # Sequences that have been sent to the thread, and those that it had taken by that state.
        self._sent = self._taken = self._taken_by_state = 0
        self._max_sequences = settings.max_sequences
        self._describe(metrics)
        threading.Thread(target=self._serve, name="generator", daemon=True).start()

    @property
    def waiting(self) -> int:
        return self._state.waiting + self._sent - self._taken_by_state

    def submit(
        self, sequences: Sequence[tuple[list[int], Sampling]], cleanup: contextlib.ExitStack
    ) -> Job:
        """The job ends with `cleanup`, at the latest."""
        for prompt, _ in sequences:
            self.model.check_prompt(prompt)
        if (
            self.waiting + self._state.running + len(sequences)
            > self._max_sequences + self._max_queue
        ):
            raise overloaded(self.waiting)
        job = Job(sequences, asyncio.get_running_loop())
        self._sent += len(sequences)
        self._commands.put(lambda: self._start(job))
        cleanup.callback(self.cancel, job)
        return job

    def cancel(self, job: Job, number: int | None = None) -> None:
        """Of all its sequences, or of one."""
        chosen = slice(None) if number is None else slice(number, number + 1)
        self._commands.put(lambda: self._end(job.requests[chosen]))

    def _describe(self, metrics: Metrics) -> None:
        self._first_token = metrics.histogram(
            "first_token_seconds", "From a request to its first token"
        )
        metrics.watch("queue_length", "Sequences that wait", lambda: self.waiting)
        for name, attribute, about in [
            ("running", "running", "Sequences that are being read or generated"),
            ("cache_pages", "pages", "Pages in the cache"),
            ("cache_used_pages", "used_pages", "Pages that sequences hold"),
            ("prompt_tokens_total", "prompt_tokens", "Tokens of prompts that were computed"),
            ("reused_tokens_total", "reused_tokens", "Tokens of prompts that were in the cache"),
            ("generated_tokens_total", "generated_tokens", "New tokens"),
        ]:
            metrics.watch(name, about, lambda key=attribute: getattr(self._state, key))  # type: ignore[misc]

    # The rest runs in the generator's thread.

    def _serve(self) -> None:
        while True:
            self._state, self._taken_by_state = self.model.state, self._taken
            if not self._owners or not self._commands.empty():
                self._commands.get()()
                continue
            try:
                self._post(list(map(self._address, self.model.step())))
            except Exception as error:
                self._fail({job for job, _ in self._owners.values()}, error)

    def _start(self, job: Job) -> None:
        self._taken += len(job.sequences)
        try:
            for number, (prompt, sampling) in enumerate(job.sequences):
                job.requests.append(self.model.submit(prompt, sampling))
                self._owners[job.requests[-1]] = job, number
        except Exception as error:
            self._fail({job}, error)

    def _end(self, requests: list[int]) -> None:
        for request in requests:
            if self._owners.pop(request, None):
                self.model.cancel(request)

    def _fail(self, jobs: set[Job], error: Exception) -> None:
        for job in jobs:
            self._end(job.requests)
        self._post([(job, error) for job in jobs])

    def _address(self, event: Event) -> tuple[Job, Delivery]:
        job, number = self._owners[event.request]
        if event.finish:
            del self._owners[event.request]
        if job.arrival:
            self._first_token.observe(time.perf_counter() - job.arrival)
            job.arrival = None
        return job, (number, event)

    @staticmethod
    def _post(mail: list[tuple[Job, Delivery]]) -> None:
        for loop in {job.loop for job, _ in mail}:
            with contextlib.suppress(RuntimeError):  # If it is closed.
                loop.call_soon_threadsafe(deliver, [x for x in mail if x[0].loop is loop])
