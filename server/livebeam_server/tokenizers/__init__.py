"""Turns text into tokens, and says what text each token stands for."""

import re
from collections.abc import Iterable
from typing import Protocol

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


def target_tags(names: Iterable[tuple[str, int]]) -> dict[str, int]:
    """MADLAD-400's, such as <2de>, which are ordinary pieces of its vocabulary."""
    return {name: token for name, token in names if name.startswith("<2") and name.endswith(">")}


def sentencepiece_bytes(name: str) -> bytes:
    if byte := re.fullmatch("<0x([0-9A-F]{2})>", name) if name[:1] == "<" else None:
        return bytes.fromhex(byte[1])
    return name.replace("▁", " ").encode()
