"""OpenAI's routes for a language model."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator, Callable
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from corbel._errors import quote
from corbel.serve import openai_requests as bodies
from corbel.serve.completion import Completion, Piece
from corbel.serve.engine import Engine
from corbel.serve.errors import Refusal, bad_request, refusal_for
from corbel.serve.gate import cleanup_of
from corbel.serve.settings import Settings

# OpenAI's default for /v1/completions.
DEFAULT_TEXT_TOKENS = 16
# A longer body is tokenised in a thread, which keeps it from holding up the streams.
QUICK_BODY_BYTES = 4096

Json = dict[str, Any]


def describe(refusal: Refusal) -> Json:
    kind = (
        "invalid_request_error"
        if refusal.status < HTTPStatus.INTERNAL_SERVER_ERROR
        else "server_error"
    )
    code = "invalid_api_key" if refusal.status == HTTPStatus.UNAUTHORIZED else None
    return {"error": {"message": str(refusal), "type": kind, "param": refusal.field, "code": code}}


def event(content: Json) -> str:
    return f"data: {json.dumps(content, separators=(',', ':'))}\n\n"


class Answer:
    """A completion in the form of either route, whole or as server-sent events."""

    def __init__(self, completion: Completion, body: bodies.Request, name: str) -> None:
        self.completion, self.body = completion, body
        self.is_chat = isinstance(body, bodies.ChatRequest)
        kind = (
            "chat.completion" + ".chunk" * bool(body.stream) if self.is_chat else "text_completion"
        )
        number = f"{'chatcmpl' if self.is_chat else 'cmpl'}-{uuid.uuid4().hex}"
        self.head = {"id": number, "object": kind, "created": int(time.time()), "model": name}

    async def response(self) -> Response:
        if self.body.stream:
            headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
            return StreamingResponse(self.events(), headers=headers, media_type="text/event-stream")
        texts: list[list[str]] = [[] for _ in range(self.completion.choices)]
        choices: list[Json] = []
        async for piece in self.completion:
            texts[piece.choice].append(piece.text)
            if piece.finish:
                choices.append(
                    self.choice(piece._replace(text="".join(texts[piece.choice])), is_first=True)
                )
        choices.sort(key=lambda choice: choice["index"])
        return JSONResponse({**self.head, "choices": choices, "usage": self.usage()})

    def choice(self, piece: Piece, is_first: bool) -> Json:
        choice = {"index": piece.choice, "logprobs": None, "finish_reason": piece.finish}
        if not self.is_chat:
            return {**choice, "text": piece.text}
        message = (
            {"role": "assistant", "content": piece.text} if is_first else {"content": piece.text}
        )
        return {**choice, "delta" if self.body.stream else "message": message}

    def usage(self) -> Json:
        prompt, new = self.completion.prompt_tokens, self.completion.new_tokens
        return {"prompt_tokens": prompt, "completion_tokens": new, "total_tokens": prompt + new}

    async def events(self) -> AsyncIterator[str]:
        begun = set()
        try:
            async for piece in self.completion:
                yield event(
                    {**self.head, "choices": [self.choice(piece, piece.choice not in begun)]}
                )
                begun.add(piece.choice)
        except Exception as error:
            if not (refusal := refusal_for(error)):
                raise
            yield event(describe(refusal))
            return
        if self.body.stream_options and self.body.stream_options.include_usage:
            yield event({**self.head, "choices": [], "usage": self.usage()})
        yield "data: [DONE]\n\n"


async def tokenized(encode: Callable[[], list[list[int]]], body: bytes) -> list[list[int]]:
    return encode() if len(body) <= QUICK_BODY_BYTES else await asyncio.to_thread(encode)


def add_routes(app: FastAPI, engine: Engine, settings: Settings) -> None:
    """There is one model, so a request may call it anything."""
    tokenizer, name = engine.model.tokenizer, settings.model_name
    card = {
        "id": name,
        "object": "model",
        "created": int(time.time()),
        "owned_by": "corbel",
        "max_model_len": engine.model.max_length,
    }

    async def answer(
        request: Request, body: bodies.Request, prompts: list[list[int]], max_tokens: int | None
    ) -> Response:
        completion = Completion(
            engine,
            cleanup_of(request),
            prompts,
            body.sampling(max_tokens),
            count=body.n or 1,
            stops=body.stops,
            continues=isinstance(body, bodies.TextRequest),
        )
        return await Answer(completion, body, name).response()

    @app.get("/v1/models")
    async def list_models() -> Json:
        return {"object": "list", "data": [card]}

    @app.get("/v1/models/{wanted:path}")
    async def get_model(wanted: str) -> Json:
        if wanted != name:
            raise Refusal(HTTPStatus.NOT_FOUND, f"the only model here is {quote(name)}", "model")
        return card

    @app.post("/v1/completions")
    async def complete_text(request: Request) -> Response:
        raw = await request.body()
        body = bodies.TextRequest.model_validate_json(raw)
        if len(body.prompts) * (body.n or 1) > bodies.MAX_CHOICES:
            raise bad_request(f"a request may have at most {bodies.MAX_CHOICES} choices", "prompt")
        prompts = await tokenized(
            lambda: [tokenizer.encode(x) if isinstance(x, str) else x for x in body.prompts], raw
        )
        usual = None if "max_tokens" in body.model_fields_set else DEFAULT_TEXT_TOKENS
        return await answer(request, body, prompts, body.max_tokens or usual)

    @app.post("/v1/chat/completions")
    async def complete_chat(request: Request) -> Response:
        raw = await request.body()
        body = bodies.ChatRequest.model_validate_json(raw)
        messages = [message.for_template() for message in body.messages]
        prompts = await tokenized(
            lambda: [tokenizer.encode_chat(messages, body.chat_template_kwargs)], raw
        )
        return await answer(request, body, prompts, body.max_completion_tokens or body.max_tokens)
