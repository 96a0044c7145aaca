"""What every request passes through: the key, the size limit, disconnects, errors and draining."""

import asyncio
import contextlib
import hmac
import logging
import time
import traceback
import zlib
from collections.abc import Callable, Iterator
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from corbel.serve.errors import Refusal, bad_request, refusal_for, shutting_down
from corbel.serve.metrics import Metrics
from corbel.serve.settings import MIB

CLIENT_LEFT = 499
# These need no key.
PROBES = "/health", "/v2/health/live", "/v2/health/ready"
BODY_SECONDS = 60
# zlib's way to say that the stream has either header.
GZIP_OR_DEFLATE = zlib.MAX_WBITS | 32

logger = logging.getLogger("corbel.serve")


def cleanup_of(request: Request) -> contextlib.ExitStack:
    """It is closed when the request is over, however that comes about."""
    stack: contextlib.ExitStack = request.scope["corbel.cleanup"]
    return stack


def log_failure(error: BaseException) -> None:
    """Without the message, which might quote a prompt."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("internal error: %s\n%s", type(error).__name__, frames)


class Gate:
    def __init__(
        self,
        app: ASGIApp,
        answer: Callable[[Refusal], Response],
        metrics: Metrics,
        api_key: str | None,
        max_body_bytes: int,
    ) -> None:
        self.app, self.answer, self.metrics = app, answer, metrics
        self.api_key, self.max_body_bytes = api_key, max_body_bytes
        self.is_draining = False
        # Requests to the model.
        self.in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status, start, is_work = CLIENT_LEFT, time.perf_counter(), scope["method"] == "POST"
        has_begun = False

        async def send_noting(message: Message) -> None:
            nonlocal status, has_begun
            status, has_begun = message.get("status", status), True
            await send(message)

        try:
            self.admit(scope)
            with contextlib.ExitStack() as cleanup:
                if is_work:
                    cleanup.enter_context(self.working())
                body = await self.read_body(Request(scope, receive))
                await self.run({**scope, "corbel.cleanup": cleanup}, body, receive, send_noting)
        except ClientDisconnect:
            status = CLIENT_LEFT
        except asyncio.CancelledError:
            # The drain's time is up.
            if not self.is_draining:
                raise
            if not has_begun:
                await self.answer(shutting_down())(scope, receive, send_noting)
        except Exception as error:
            if not (refusal := refusal_for(error)):
                log_failure(error)
                refusal = Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "internal error")
            if not has_begun:
                await self.answer(refusal)(scope, receive, send_noting)
        finally:
            if is_work:
                self.metrics.requests.labels(int(status)).inc()
            if is_work and status == HTTPStatus.OK:
                self.metrics.latency.observe(time.perf_counter() - start)

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Around a request to the model, which a drain waits for."""
        self.refuse_if_draining()
        self.in_flight += 1
        try:
            yield
        finally:
            self.in_flight -= 1

    def refuse_if_draining(self) -> None:
        if self.is_draining:
            raise shutting_down()

    def accepts(self, key: str) -> bool:
        return not self.api_key or hmac.compare_digest(
            key.encode(errors="replace"), self.api_key.encode(errors="replace")
        )

    def admit(self, scope: Scope) -> None:
        is_probe = scope["path"] in PROBES
        scheme, _, key = Headers(scope=scope).get("authorization", "").partition(" ")
        if not is_probe and not self.accepts(key.strip() if scheme.lower() == "bearer" else ""):
            message = "the API key is missing or wrong; send it as `Authorization: Bearer KEY`"
            raise Refusal(HTTPStatus.UNAUTHORIZED, message)
        if scope["path"].endswith(("/health", "/ready")):
            self.refuse_if_draining()

    def check_size(self, size: int) -> None:
        if size > self.max_body_bytes:
            message = f"the body is larger than {self.max_body_bytes // MIB} MiB"
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)

    async def read_body(self, request: Request) -> bytes:
        declared = request.headers.get("content-length", "")
        self.check_size(int(declared) if declared.isdecimal() else 0)
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    self.check_size(len(body))
        except TimeoutError:
            message = f"the body did not arrive within {BODY_SECONDS} s"
            raise Refusal(HTTPStatus.REQUEST_TIMEOUT, message) from None
        if request.headers.get("content-encoding", "identity") == "identity":
            return bytes(body)
        try:
            plain = zlib.decompressobj(GZIP_OR_DEFLATE).decompress(body, self.max_body_bytes + 1)
        except zlib.error:
            raise bad_request("the body is encoded, and is not valid gzip or deflate") from None
        self.check_size(len(plain))
        return plain

    async def run(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        """Runs the application, and cancels it if the client leaves."""
        messages: asyncio.Queue[Message] = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": body})
        is_answered = False

        async def send_noting(message: Message) -> None:
            nonlocal is_answered
            is_answered = "status" not in message and not message.get("more_body")
            await send(message)

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            # A server says so too once the answer is complete.
            if not is_answered:
                deadline.reschedule(0)

        try:
            async with asyncio.timeout(None) as deadline:
                watcher = asyncio.create_task(watch())
                try:
                    await self.app(scope, messages.get, send_noting)
                finally:
                    watcher.cancel()
        except TimeoutError:
            raise ClientDisconnect from None
