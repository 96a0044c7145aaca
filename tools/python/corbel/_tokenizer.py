"""Between text and token ids, by the files that an artifact carries."""

import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import tokenizers

from corbel._chat import ChatTemplate
from corbel._errors import ArgumentError, ArtifactError

SPECIAL_ROLES = "bos_token", "eos_token", "unk_token", "pad_token", "sep_token", "cls_token"
UNFINISHED = "\N{REPLACEMENT CHARACTER}"


class Tokenizer:
    def __init__(self, attachment: Callable[[str], bytes | None]) -> None:
        self._attachment = attachment
        self._config = self._json("special_tokens_map.json") | self._json("tokenizer_config.json")
        self._special = {
            role: token["content"] if isinstance(token, dict) else token
            for role in SPECIAL_ROLES
            if (token := self._config.get(role))
        }
        description = self._text("tokenizer.json") or self._describe_byte_pairs()
        try:
            self._core = tokenizers.Tokenizer.from_str(description).compile()
        except Exception as error:
            raise ArtifactError(f"the model's tokenizer.json is not valid: {error}") from None

    def encode(self, text: str, *, add_special_tokens: bool = True) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError:
            raise ArgumentError("the text is not valid UTF-8") from None
        encoding = self._core.encode(
            text, add_special_tokens=add_special_tokens, padding=None, truncation=None
        )
        return list(map(int, encoding.ids))

    def decode(self, tokens: Iterable[int]) -> str:
        """Special tokens are left out."""
        ids = list(tokens)
        if wrong := [token for token in ids if not 0 <= token < 1 << 31]:
            raise ArgumentError(f"the token id {wrong[0]} is out of range")
        return str(self._core.decode(ids, skip_special_tokens=True))

    def stream(self, context: Sequence[int] = ()) -> "TextStream":
        """For tokens that come one by one. Those that continue a text need its end as `context`."""
        return TextStream(self, context)

    @functools.cached_property
    def chat_template(self) -> ChatTemplate | None:
        source = (
            self._text("chat_template.jinja")
            or self._config.get("chat_template")
            or self._json("chat_template.json").get("chat_template")
        )
        if isinstance(source, list):
            source = {each.get("name"): each.get("template") for each in source}.get("default")
        return ChatTemplate(source, self._special) if source else None

    def encode_chat(
        self, messages: Sequence[Mapping[str, Any]], variables: Mapping[str, Any] | None = None
    ) -> list[int]:
        """The prompt for the assistant's next message."""
        if not self.chat_template:
            raise ArgumentError("the model has no chat template, so it can only continue a text")
        return self.encode(
            self.chat_template.render(messages, variables or {}), add_special_tokens=False
        )

    def _text(self, name: str) -> str:
        return (self._attachment(name) or b"").decode("utf-8-sig", errors="replace")

    def _json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self._text(name) or "{}"))
        except (TypeError, ValueError) as error:
            raise ArtifactError(f"the model's {name} is not valid: {error}") from None

    def _describe_byte_pairs(self) -> str:
        """What tokenizer.json would say of GPT-2's older pair of files."""
        if not (vocabulary := self._json("vocab.json")):
            raise ArgumentError(
                "the artifact has no tokenizer; compile the model with tokenizer.json beside it, "
                "or with --tokenizer"
            )
        lines = self._text("merges.txt").replace("\r\n", "\n").split("\n")
        merges = [line for line in lines if line and not line.startswith("#version")]
        level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
        special = {"<|endoftext|>", *self._special.values()} & vocabulary.keys()
        flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
        added = [{"id": vocabulary[x], "content": x, "special": True, **flags} for x in special]
        model = {"type": "BPE", "vocab": vocabulary, "merges": merges}
        return json.dumps(
            {"added_tokens": added, "pre_tokenizer": level, "decoder": level, "model": model}
        )


class TextStream:
    """Gives each piece of text once it is certain, and so never a part of a character."""

    # A token's text depends on a few before it: a space may be dropped, or a character begun.
    CONTEXT_TOKENS = 8

    def __init__(self, tokenizer: Tokenizer, context: Sequence[int]) -> None:
        self._decode = tokenizer.decode
        self._tokens = list(context[-self.CONTEXT_TOKENS :])
        # The end of a character, with no start, would spoil all the bytes that follow it.
        while self._decode(self._tokens).lstrip().startswith(UNFINISHED):
            del self._tokens[0]
        self._mark()

    def add(self, token: int) -> str:
        self._tokens.append(token)
        text = self._decode(self._tokens)
        return "" if text.endswith(UNFINISHED) or len(text) <= self._given else self._take(text)

    def finish(self) -> str:
        """What is left, even if that is a character's first bytes."""
        return self._take(self._decode(self._tokens))

    def _take(self, text: str) -> str:
        piece = text[self._given :]
        # The tokens of this piece start at a character, and are context enough for the next.
        del self._tokens[: self._done]
        self._mark()
        return piece

    def _mark(self) -> None:
        self._done, self._given = len(self._tokens), len(self._decode(self._tokens))
