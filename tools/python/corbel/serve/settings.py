"""What a service is told, and its limits."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

MIB = 1 << 20


@dataclass(frozen=True)
class Settings:
    """The options of `corbel serve`."""

    artifact: str
    # By default that of the file, without its suffix.
    name: str | None = None
    device: str | None = None
    threads: int | None = None
    # By default OpenAI's if the model can generate.
    protocol: Literal["openai", "kserve"] | None = None
    api_key: str | None = field(default_factory=lambda: os.getenv("CORBEL_API_KEY"), repr=False)
    # By default 4 for a language model, and else 64.
    max_body_mib: int | None = None
    # Requests that wait, beyond those that run.
    max_queue: int = 256

    max_sequences: int = 32
    cache_tokens: int | None = None
    ui: bool = False

    # The most rows that requests are joined into, and how long one waits for others.
    max_batch: int = 1
    batch_wait_ms: float = 2

    @property
    def model_name(self) -> str:
        return self.name or Path(self.artifact).stem
