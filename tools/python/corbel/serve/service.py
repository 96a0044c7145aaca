"""Loads an artifact, and puts its routes behind the gate."""

import json
import os
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import prometheus_client
from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from corbel import _native
from corbel._errors import ArgumentError
from corbel._model import load
from corbel._types import encode_text
from corbel.serve import kserve, openai
from corbel.serve.batcher import Batcher
from corbel.serve.engine import Engine
from corbel.serve.errors import Refusal
from corbel.serve.gate import Gate
from corbel.serve.metrics import Metrics
from corbel.serve.settings import MIB, Settings

# The gate's. With a chat page, all other paths are that page's.
API_PATHS = "/v1", "/v2", "/health", "/metrics"
GENERATOR_INPUTS = ["tokens", "positions", "picks", "pages"]


def can_generate(settings: Settings) -> bool:
    device = encode_text(settings.device or "")
    return bool(_native.Artifact(os.fsencode(settings.artifact), device, False, True).decoder())


class Service:
    """An ASGI application, which is ready once it is made."""

    def __init__(self, settings: Settings) -> None:
        metrics, app = Metrics(), FastAPI(openapi_url=None)
        self.generates = settings.protocol == "openai" or (
            not settings.protocol and can_generate(settings)
        )
        if self.generates and settings.max_batch > 1:
            raise ArgumentError("a language model is always batched; see --max-sequences")
        if settings.ui and not self.generates:
            raise ArgumentError("--ui needs a language model")
        self._describe: Callable[[Refusal], Any] = (
            openai.describe if self.generates else kserve.describe
        )
        limit = (settings.max_body_mib or (4 if self.generates else 64)) * MIB
        self.gate = Gate(app, self._answer, metrics, settings.api_key, limit)
        self._page: ASGIApp | None = None

        if self.generates:
            engine = Engine(settings, metrics)
            openai.add_routes(app, engine, settings)
            self.device = engine.model.device
        else:
            model = load(settings.artifact, device=settings.device, threads=settings.threads)
            if [port.name for port in model.inputs[:4]] == GENERATOR_INPUTS:
                raise ArgumentError("the artifact only generates, so its protocol is OpenAI's")
            kserve.add_routes(app, Batcher(model, settings, metrics), settings)
            self.device = model.device
        self._add_own_routes(app, metrics)
        if settings.ui:
            from corbel.serve.page import create_page

            self._page = create_page(engine, self.gate, settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_http = scope["type"] == "http"
        if self._page and not (is_http and scope["path"].startswith(API_PATHS)):
            await self._page(scope, receive, send)
        else:
            await (self.gate if is_http else self.gate.app)(scope, receive, send)

    def _answer(self, refusal: Refusal) -> Response:
        headers = {"Retry-After": "1"} if refusal.status == HTTPStatus.SERVICE_UNAVAILABLE else {}
        return Response(
            json.dumps(self._describe(refusal)), refusal.status, headers, "application/json"
        )

    def _add_own_routes(self, app: FastAPI, metrics: Metrics) -> None:
        @app.get("/v2/health/live")
        async def get_liveness() -> dict[str, bool]:
            return {"live": True}

        # While it drains, the gate answers these.
        @app.api_route("/health", methods=["GET", "HEAD"])
        @app.get("/v2/health/ready")
        async def get_readiness() -> dict[str, bool]:
            return {"ready": True}

        @app.get("/metrics")
        async def get_metrics() -> Response:
            text = prometheus_client.generate_latest(metrics.registry)
            return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

        @app.exception_handler(HTTPException)
        async def refuse_route(_: Request, error: HTTPException) -> Response:
            return self._answer(Refusal(error.status_code, error.detail))

        # Otherwise Starlette would answer, and not leave that to the gate.
        @app.exception_handler(Exception)
        async def refuse(_: Request, error: Exception) -> Response:
            raise error
