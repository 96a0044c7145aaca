"""Runs a model on one request after another, or on several that are joined along their batch."""

import asyncio
import collections
import concurrent.futures
import threading
import time
from dataclasses import dataclass, field

import numpy as np

from corbel._errors import ArgumentError
from corbel._model import Model
from corbel._types import Array
from corbel.serve.errors import overloaded
from corbel.serve.metrics import Metrics
from corbel.serve.settings import Settings

Tensors = dict[str, Array]


@dataclass(eq=False)
class Call:
    inputs: Tensors
    result: concurrent.futures.Future[Tensors] = field(default_factory=concurrent.futures.Future)
    arrival: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        firsts = {x.shape[0] if x.ndim else 0 for x in self.inputs.values()}
        # 0 if the inputs disagree, which the model will say.
        self.rows = firsts.pop() if len(firsts) == 1 else 0
        self.form = {name: x.shape[1:] for name, x in self.inputs.items()}


def check_batches(model: Model) -> None:
    firsts = {port.shape[:1] for port in (*model.inputs, *model.outputs)}
    others = {size for port in (*model.inputs, *model.outputs) for size in port.shape[1:]}
    first = firsts.pop()
    if firsts or not first or not isinstance(first[0], str) or first[0] in others:
        raise ArgumentError(
            "--max-batch needs every input and output to start with the same dynamic dimension, "
            f"and to have it only there: {model}"
        )


class Batcher:
    def __init__(self, model: Model, settings: Settings, metrics: Metrics) -> None:
        if settings.max_batch > 1:
            check_batches(model)
        self.model, self._settings = model, settings
        self._queue: collections.deque[Call] = collections.deque()
        self._changed = threading.Condition()
        self._is_running = False
        metrics.watch("queue_length", "Requests that wait", lambda: len(self._queue))
        metrics.watch("running", "1 while the model runs", lambda: self._is_running)
        self._sizes = metrics.histogram(
            "batch_requests", "Requests in a run", [2**n for n in range(9)]
        )
        threading.Thread(target=self._serve, name="batcher", daemon=True).start()

    async def run(self, inputs: Tensors) -> Tensors:
        call = Call(inputs)
        with self._changed:
            if len(self._queue) >= self._settings.max_queue + (not self._is_running):
                raise overloaded(len(self._queue))
            self._queue.append(call)
            self._changed.notify()
        try:
            return await asyncio.wrap_future(call.result)
        finally:
            with self._changed:
                if call in self._queue:
                    self._queue.remove(call)

    def _serve(self) -> None:
        while True:
            calls = [call for call in self._take() if call.result.set_running_or_notify_cancel()]
            # If one spoils the run, the others must not suffer.
            if len(calls) <= 1 or not self._run_together(calls):
                for call in calls:
                    self._run_alone(call)
            self._is_running = False

    def _take(self) -> list[Call]:
        most, wait = self._settings.max_batch, self._settings.batch_wait_ms / 1000
        with self._changed:
            while True:
                self._changed.wait_for(lambda: self._queue)
                first, *others = self._queue
                calls, rows = [first], first.rows or most
                for call in others:
                    if 0 < call.rows <= most - rows and call.form == first.form:
                        calls.append(call)
                        rows += call.rows
                if rows >= most or (rest := first.arrival + wait - time.monotonic()) <= 0:
                    break
                self._changed.wait(rest)
            for call in calls:
                self._queue.remove(call)
            self._is_running = True
            return calls

    def _run_alone(self, call: Call) -> None:
        self._sizes.observe(1)
        try:
            call.result.set_result(self.model.run(call.inputs))
        except Exception as error:
            call.result.set_exception(error)

    def _run_together(self, calls: list[Call]) -> bool:
        try:
            joined = {
                name: np.concatenate([x.inputs[name] for x in calls]) for name in calls[0].form
            }
            outputs = self.model.run(joined)
        except Exception:
            return False
        self._sizes.observe(len(calls))
        start = 0
        for call in calls:
            call.result.set_result({name: y[start:][: call.rows] for name, y in outputs.items()})
            start += call.rows
        return True
