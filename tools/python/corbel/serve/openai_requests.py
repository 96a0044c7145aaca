"""The bodies of OpenAI's requests. Other fields are ignored, unless they change an answer."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from corbel._errors import quote
from corbel._generator import Sampling
from corbel.serve.errors import bad_request

MAX_CHOICES = 32
MAX_STOPS, MAX_STOP_LENGTH = 16, 256

Count = Annotated[int, Field(ge=1)]
Penalty = Annotated[float, Field(ge=-2, le=2)]
Stop = Annotated[str, Field(max_length=MAX_STOP_LENGTH)]

# What they may be, beside null.
UNSUPPORTED: dict[str, list[Any]] = {
    "best_of": [1],
    "echo": [False],
    "functions": [[]],
    "logit_bias": [{}],
    "logprobs": [False],
    "repetition_penalty": [1],
    "response_format": [{"type": "text"}],
    "suffix": [""],
    "tool_choice": ["none", "auto"],
    "tools": [[]],
}


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="allow")


class StreamOptions(Body):
    include_usage: bool | None = None


class Request(Body):
    model: str | None = None
    max_tokens: Count | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    # Not OpenAI's, but other servers have them. A top_k below 1 is none.
    top_k: int | None = None
    ignore_eos: bool | None = None
    seed: int | None = None
    presence_penalty: Penalty | None = None
    frequency_penalty: Penalty | None = None
    stop: Stop | Annotated[list[Stop], Field(max_length=MAX_STOPS)] | None = None
    n: Annotated[int, Field(ge=1, le=MAX_CHOICES)] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    @model_validator(mode="after")
    def refuse_unsupported(self) -> Self:
        for name, value in (self.model_extra or {}).items():
            # 0 is equal to False, but as `logprobs` it asks for some.
            if (
                name in UNSUPPORTED
                and value is not None
                and (value not in UNSUPPORTED[name] or (name == "logprobs" and value is not False))
            ):
                raise bad_request(f"{quote(name)} is not supported", name)
        return self

    @property
    def stops(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else self.stop or []

    def sampling(self, max_tokens: int | None) -> Sampling:
        temperature = 1.0 if self.temperature is None else self.temperature
        return Sampling(
            max_tokens=max_tokens,
            temperature=0 if self.top_p == 0 else temperature,
            top_k=max(self.top_k or 0, 0) or None,
            top_p=self.top_p or 1,
            seed=self.seed,
            presence_penalty=self.presence_penalty or 0,
            frequency_penalty=self.frequency_penalty or 0,
            ignore_end=bool(self.ignore_eos),
        )


class TextRequest(Request):
    prompt: str | list[int] | list[str] | list[list[int]]

    @property
    def prompts(self) -> list[Any]:
        """Each is a text or token ids."""
        if isinstance(self.prompt, str) or not self.prompt or isinstance(self.prompt[0], int):
            return [self.prompt]
        return self.prompt


class Part(Body):
    type: Literal["text"]
    text: str


class Message(Body):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None

    def for_template(self) -> dict[str, str]:
        parts = self.content or ""
        return {
            "role": "system" if self.role == "developer" else self.role,
            "content": parts if isinstance(parts, str) else "\n".join(x.text for x in parts),
        }


class ChatRequest(Request):
    messages: Annotated[list[Message], Field(min_length=1)]
    max_completion_tokens: Count | None = None
    chat_template_kwargs: dict[str, bool] | None = None
