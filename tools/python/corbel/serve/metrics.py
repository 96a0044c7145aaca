"""What a service tells Prometheus."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

# From 100 µs to 8 minutes.
SECONDS = [factor * 10.0**power for power in range(-4, 3) for factor in (1, 2.5, 5)]


@dataclass(frozen=True, eq=False)
class Reading(Collector):
    """A number that is asked for when it is wanted. One whose name ends in _total only grows."""

    name: str
    about: str
    read: Callable[[], float]

    def collect(self) -> Iterator[Metric]:
        family = CounterMetricFamily if self.name.endswith("_total") else GaugeMetricFamily
        yield family(f"corbel_{self.name}", self.about, value=self.read())


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        about = "Requests to the model, by status; 499 means that the client left"
        self.requests = Counter("corbel_requests", about, ["status"], registry=self.registry)
        self.latency = self.histogram("request_seconds", "From a request to its answer's end")

    def histogram(self, name: str, about: str, buckets: list[float] = SECONDS) -> Histogram:
        return Histogram(f"corbel_{name}", about, buckets=buckets, registry=self.registry)

    def watch(self, name: str, about: str, read: Callable[[], float]) -> None:
        self.registry.register(Reading(name, about, read))
