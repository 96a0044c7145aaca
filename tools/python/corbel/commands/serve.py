"""Serves an artifact over HTTP: OpenAI's API for a language model, and KServe v2 for any other."""

import argparse
import ipaddress
import socket
import sys
import time
from types import FrameType

import uvicorn

from corbel._errors import FileError
from corbel.commands import number
from corbel.serve import Service, Settings


def parse_options(arguments: list[str]) -> argparse.Namespace:
    count, seconds = number("count", int, 1), number("time", float, 0)
    parser = argparse.ArgumentParser(
        prog="corbel serve",
        description=__doc__,
        epilog="If CORBEL_API_KEY is set, requests must carry it.",
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    add("artifact", metavar="FILE", help="what `corbel compile` wrote")
    add("--host", default="127.0.0.1", metavar="H", help="default: only this machine")
    add(
        "--port",
        default=8000,
        metavar="P",
        type=number("port", int, 0, 65535),
        help="default: 8000; 0 takes a free one",
    )
    add("--device", metavar="D", help="one of `corbel devices` (default: the best)")
    add("--threads", metavar="N", type=count, help="on the CPU (default: all that are available)")
    add("--name", help="the model's (default: the file's)")
    add("--protocol", choices=["openai", "kserve"], help="for an ONNX decoder that can do both")
    add("--max-body-mib", metavar="N", type=count, help="default: 4 for a language model, else 64")
    add(
        "--max-queue",
        metavar="N",
        type=number("count", int, 0),
        help="requests that may wait (default: 256)",
    )
    add(
        "--drain-seconds",
        default=30,
        metavar="S",
        type=seconds,
        help="how long to finish requests after SIGTERM (default: 30)",
    )

    add = parser.add_argument_group("language models").add_argument
    add("--ui", action="store_true", help="serve a chat page at /")
    add("--max-sequences", metavar="N", type=count, help="that run at once (default: 32)")
    add("--cache-tokens", metavar="N", type=count, help="the size of the cache")
    add = parser.add_argument_group("other models").add_argument
    add("--max-batch", metavar="N", type=count, help="join requests, up to so many rows")
    add("--batch-wait-ms", metavar="T", type=seconds, help="for others to join (default: 2)")
    return parser.parse_args(arguments)


def bind(host: str, port: int) -> socket.socket:
    """It does not listen yet, but a port that is taken is known before the model loads."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise FileError(f"cannot listen on {host}, port {port}: {cause}") from None
    return listener


class DrainingServer(uvicorn.Server):
    """After a signal it goes on listening, and turns work away, until its requests are done."""

    def __init__(self, service: Service, seconds: float, greeting: str) -> None:
        super().__init__(
            uvicorn.Config(
                service, log_level="warning", timeout_graceful_shutdown=1, proxy_headers=False
            )
        )
        self.gate, self.seconds, self.greeting = service.gate, seconds, greeting
        self.deadline = 0.0

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        print(self.greeting, file=sys.stderr, flush=True)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # A second signal ends the wait.
        self.deadline = time.monotonic() + (0 if self.gate.is_draining else self.seconds)
        self.gate.is_draining = True

    async def on_tick(self, counter: int) -> bool:
        is_over = self.gate.in_flight == 0 or time.monotonic() >= self.deadline
        return await super().on_tick(counter) or (self.gate.is_draining and is_over)


def main(arguments: list[str]) -> int:
    options = vars(parse_options(arguments))
    listener, seconds = bind(options.pop("host"), options.pop("port")), options.pop("drain_seconds")
    settings = Settings(**options)
    service = Service(settings)
    host, port = listener.getsockname()[:2]
    if not settings.api_key and not ipaddress.ip_address(host).is_loopback:
        print("warning: other machines can connect, and CORBEL_API_KEY is not set", file=sys.stderr)
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    api = "/v1" if service.generates else f"/v2/models/{settings.model_name}"
    page = f", and a chat page at {url}/" if settings.ui else ""
    greeting = f"serving {settings.model_name} on {service.device} at {url}{api}{page}"
    DrainingServer(service, seconds, greeting).run([listener])
    return 0
