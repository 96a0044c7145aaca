"""The chat page."""

import contextlib
import html
from collections.abc import AsyncIterator
from typing import Any

import gradio
from fastapi import FastAPI

from corbel._generator import Sampling
from corbel.serve.completion import Completion
from corbel.serve.engine import Engine
from corbel.serve.errors import refusal_for
from corbel.serve.gate import Gate
from corbel.serve.settings import Settings

Messages = list[dict[str, str]]
# Gradio's own would fetch its fonts from another host.
THEME = gradio.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])


def shown(messages: Messages) -> Any:
    """Gradio takes a message for HTML, even with Markdown turned off."""
    return [{**message, "content": html.escape(message["content"])} for message in messages]


class Chat:
    def __init__(self, engine: Engine, gate: Gate) -> None:
        self.engine, self.gate = engine, gate

    async def pieces(self, messages: Messages, sampling: Sampling) -> AsyncIterator[str]:
        tokenizer = self.engine.model.tokenizer
        chats = bool(tokenizer.chat_template)
        with contextlib.ExitStack() as cleanup:
            cleanup.enter_context(self.gate.working())
            prompt = (
                tokenizer.encode_chat(messages)
                if chats
                else tokenizer.encode(messages[-1]["content"])
            )
            async for piece in Completion(
                self.engine, cleanup, [prompt], sampling, continues=not chats
            ):
                yield piece.text

    async def reply(
        self, text: str, history: Messages, temperature: float, most: int
    ) -> AsyncIterator[tuple[Any, Messages, Any]]:
        """Yields what the box, the history and the log hold."""
        messages, answer = [*history, {"role": "user", "content": text}], ""
        sampling = Sampling(temperature=temperature, max_tokens=int(most))
        try:
            async for piece in self.pieces(messages, sampling):
                # The user may be typing the next message by then.
                box = gradio.skip() if answer else ""
                answer += piece
                history = [*messages, {"role": "assistant", "content": answer}]
                yield box, history, shown(history)
        except Exception as error:
            refusal = html.escape(str(refusal_for(error) or "internal error"))
            raise gradio.Error(refusal, print_exception=False) from None


def create_page(engine: Engine, gate: Gate, settings: Settings) -> FastAPI:
    longest = engine.model.max_length
    with gradio.Blocks(title=settings.model_name, analytics_enabled=False) as page:
        history = gradio.State([])
        log = gradio.Chatbot(
            label=settings.model_name, render_markdown=False, buttons=[], height="70vh"
        )
        box = gradio.Textbox(
            show_label=False,
            placeholder="Your message",
            autofocus=True,
            submit_btn=True,
            stop_btn=True,
        )
        with gradio.Row():
            temperature = gradio.Slider(0, 2, 0.7, label="Temperature")
            most = gradio.Slider(1, longest, min(512, longest), step=1, label="Most new tokens")
        turn = box.submit(
            Chat(engine, gate).reply,
            [box, history, temperature, most],
            [box, history, log],
            concurrency_limit=None,
            show_progress="hidden",
        )
        box.stop(None, cancels=turn)
        log.clear(list, outputs=history, cancels=turn)
    app: FastAPI = gradio.mount_gradio_app(
        FastAPI(openapi_url=None),
        page,
        path="/",
        theme=THEME,
        footer_links=[],
        auth=(lambda _, password: gate.accepts(password)) if settings.api_key else None,
        auth_message="The password is the API key, under any name.",
    )
    return app
