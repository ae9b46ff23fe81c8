"""Turns text into tokens, and says what text each token stands for."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

from livebeam_server.common.model_files import read_json

# Where a search has written the unknown token. No UTF-8 holds this byte, so decoding drops it.
UNKNOWN_PIECE = b"\xff"
# The same in a text. It is a noncharacter, which Unicode sets aside for such uses.
GAP = "\ufdd0"


class Tokenizer(Protocol):
    """A control token's name, such as </s>, is only text to it."""

    pieces: list[bytes]  # the UTF-8 that each output token adds; none for a control token
    unknown_token: int | None

    def encode_source(self, text: str) -> tuple[list[int], str]:
        """The tokens, and the characters that no token stands for."""

    def encode_target(self, text: str) -> list[int]:
        """As the start of an output. For a later word, put a space before the text."""


class SavedTokenizer(Tokenizer, Protocol):
    """One that came with a checkpoint."""

    controls: dict[str, int]  # the source's control tokens by name, language codes among them

    def encode_continuation(self, text: str) -> list[int]:
        """As it is read after a control token, or after a language model's prompt."""
        return self.encode_target(text)


def adds_space(tokenizer: Tokenizer) -> bool:
    """Whether it puts a space of its own before a text, as SentencePiece does."""
    return any(tokenizer.pieces[token][:1] == b" " for token in tokenizer.encode_target("a")[:1])


def added_tokens(folder: Path) -> tuple[dict[str, int], set[str]]:
    """For a tokenizer with no tokenizer.json: by name, and the names of the special ones."""
    settings = read_json(folder / "tokenizer_config.json", required=False)
    described = settings.get("added_tokens_decoder", {})
    added = {one["content"]: int(token) for token, one in described.items()}
    added |= read_json(folder / "added_tokens.json", required=False)
    return added, {one["content"] for one in described.values() if one.get("special")}


def prepend_scheme(settings: Mapping[str, Any]) -> str:
    """Which runs of text a Llama tokenizer puts a space before, by its tokenizer_config.json."""
    if not settings.get("add_prefix_space", True):
        return "never"
    return "always" if settings.get("legacy") else "first"


def target_tags(names: Iterable[tuple[str, int]]) -> dict[str, int]:
    """MADLAD-400's, such as <2de>, which are ordinary pieces of its vocabulary."""
    return {name: token for name, token in names if name.startswith("<2") and name.endswith(">")}


def sentencepiece_bytes(name: str) -> bytes:
    if byte := re.fullmatch("<0x([0-9A-F]{2})>", name) if name[:1] == "<" else None:
        return bytes.fromhex(byte[1])
    return name.replace("▁", " ").encode()
