"""Times one artifact beside its peer, in one process and by one clock, and checks both results."""

import math
import random
import statistics
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmark.timing import MINIMUM_RUNS, ROUND_SECONDS, WARM_UP_SECONDS, repeat
from gpucheck.packed.blas import vendor_product
from gpucheck.packed.manifest import Race
from gpucheck.packed.peer import Peer, UnavailableError
from gpucheck.packed.session import Session
from gpucheck.packed.tensors import Tensor, is_close, mismatch

LIBRARY = "libcorbel.so"
ROUNDS = 4
# A matrix repeats this many random numbers. It is prime, so no two rows are alike.
PATTERN_LENGTH = 65521
SAMPLES = 200
# A result of about 1 is rounded to 11 bits, and a library may round partial sums as well.
PRODUCT_TOLERANCE = 1e-2
# PyTorch's fp16 also rounds between the steps that Corbel fuses. This only shows that it computes
# the same function.
PEER_LENIENCE = 5


@dataclass
class Outcome:
    corbel_ms: float = 0
    peer: str = ""
    peer_ms: float = 0
    # Why there is no peer, and what is wrong with a result.
    skipped: str = ""
    failure: str = ""


def alternate(rivals: Sequence[Callable[[], None]]) -> list[float]:
    """Each one's median, in milliseconds. They take turns at going first."""
    order: list[tuple[Callable[[], None], list[float]]] = [(run, []) for run in rivals]
    for number in range(ROUNDS):
        for run, times in order[:: 1 if number % 2 else -1]:
            repeat(run, WARM_UP_SECONDS, at_least=1)
            times += repeat(run, ROUND_SECONDS, MINIMUM_RUNS)
    return [1e3 * statistics.median(times) for _, times in order]


class Product:
    """Too large to pack, so the operands are made here, and a sample of the result is checked."""

    def __init__(self, side: int) -> None:
        self.side, self.random = side, random.Random(side)
        self.inputs = [self.matrix(1), self.matrix(side**-0.5)]
        self.like = self.inputs[0]

    def matrix(self, deviation: float) -> Tensor:
        numbers = (self.random.gauss(0, deviation) for _ in range(PATTERN_LENGTH))
        data = struct.pack(f"<{PATTERN_LENGTH}e", *numbers) * (self.side**2 // PATTERN_LENGTH + 1)
        return Tensor("<f2", (self.side, self.side), data[: 2 * self.side**2])

    def peer(self, device: str) -> Peer:
        return vendor_product(device, *self.inputs)

    def line(self, x: Tensor, start: int, step: int) -> tuple[float, ...]:
        bits = memoryview(x.data).cast("H")[start::step][: self.side]
        return struct.unpack(f"<{self.side}e", bits.tobytes())

    def mismatch(self, result: Tensor, is_peer: bool) -> str | None:
        n, (a, b) = self.side, self.inputs
        places = [(self.random.randrange(n), self.random.randrange(n)) for _ in range(SAMPLES)]
        for i, j in [(0, 0), (n - 1, n - 1), *places]:
            terms = zip(self.line(a, i * n, 1), self.line(b, j, n), strict=True)
            expected, actual = math.fsum(x * y for x, y in terms), self.line(result, i * n, 1)[j]
            if not is_close(actual, expected, 0, PRODUCT_TOLERANCE):
                return f"at [{i}, {j}]: expected {expected:.4g}, got {actual:.4g}"
        return None


class Network:
    def __init__(self, race: Race, pack: Path) -> None:
        self.race, self.pack, (self.expected,) = race, pack, race.runs[0].outputs
        self.inputs = [Tensor.load(pack / name) for name in race.runs[0].inputs]
        self.like = Tensor.load(pack / self.expected.file)

    def peer(self, device: str) -> Peer:
        try:
            from gpucheck.packed.pytorch import PyTorch
        except ModuleNotFoundError as error:
            raise UnavailableError(f"this Python has no {error.name}") from None
        return PyTorch(device, self.race.network, self.race.precision)

    def mismatch(self, result: Tensor, is_peer: bool) -> str | None:
        atol = self.expected.atol * (PEER_LENIENCE if is_peer else 1)
        return mismatch(result, replace(self.expected, atol=atol), self.pack)


def run_race(race: Race, pack: Path, device: str, wants_peer: bool) -> Outcome:
    task = Network(race, pack) if race.network else Product(race.side)
    outcome, peers = Outcome(), []
    # The peer goes first: if it brings a HIP runtime of its own, Corbel then finds that one.
    try:
        peers = [task.peer(device)] if wants_peer else []
    except UnavailableError as error:
        outcome.skipped = str(error)
    session = Session(pack / LIBRARY, pack / race.artifact, device, task.inputs, task.like)
    outcome.corbel_ms, *others = alternate([session.run, *(peer.run for peer in peers)])
    outcome.failure = task.mismatch(session.output(), is_peer=False) or ""
    for peer, milliseconds in zip(peers, others, strict=True):
        if difference := task.mismatch(peer.output(), is_peer=True):
            outcome.skipped = f"{peer.name} gave a wrong result: {difference}"
        else:
            outcome.peer, outcome.peer_ms = peer.name, milliseconds
    return outcome
