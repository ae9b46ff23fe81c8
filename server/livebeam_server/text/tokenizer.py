"""Turns text into tokens, and says what text each token stands for."""

import json
import re
from pathlib import Path
from typing import Any, Protocol

import tokenizers

from livebeam_server.errors import StartupError


class Tokenizer(Protocol):
    """A control token's name, such as </s>, is only text to it."""

    pieces: list[bytes]  # the UTF-8 that each output token adds; none for a control token
    unknown_token: int | None

    def encode_source(self, text: str) -> tuple[list[int], str]:
        """The tokens, and the characters that no token stands for."""

    def encode_target(self, text: str) -> list[int]: ...


def sentencepiece_bytes(name: str) -> bytes:
    if byte := re.fullmatch("<0x([0-9A-F]{2})>", name) if name[:1] == "<" else None:
        return bytes.fromhex(byte[1])
    return name.replace("▁", " ").encode()


class JsonTokenizer:
    """Reads a tokenizer.json."""

    def __init__(self, path: Path) -> None:
        try:
            settings = json.loads(path.read_bytes())
            controls = _hide_control_tokens(settings)
            self._tokenizer = tokenizers.Tokenizer.from_str(json.dumps(settings))
        except Exception as error:  # tokenizers raises plain Exception
            raise StartupError(f"cannot read {path}: {error}") from error
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self.unknown_token: int | None = settings["model"].get("unk_id")

        vocabulary = settings["model"]["vocab"]
        if isinstance(vocabulary, dict):
            names = {token: name for name, token in vocabulary.items()}
        else:
            names = {token: name for token, (name, _) in enumerate(vocabulary)}
        names |= {added["id"]: added["content"] for added in settings["added_tokens"]}
        self.pieces = [
            b"" if token in controls else sentencepiece_bytes(names.get(token, ""))
            for token in range(max(names) + 1)
        ]

    def encode_source(self, text: str) -> tuple[list[int], str]:
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        tokens: list[int] = encoding.ids
        if self.unknown_token not in tokens:
            return tokens, ""
        spans = zip(tokens, encoding.offsets, strict=True)
        return tokens, "".join(text[a:b] for token, (a, b) in spans if token == self.unknown_token)

    def encode_target(self, text: str) -> list[int]:
        return self.encode_source(text)[0]


def _hide_control_tokens(settings: dict[str, Any]) -> set[int]:
    """Returns their ids. A Unigram model would match their names in a text like any other piece,
    so they get names that cannot occur once spaces are replaced."""
    controls = [added for added in settings["added_tokens"] if added["special"]]
    vocabulary = settings["model"]["vocab"]
    if isinstance(vocabulary, list):
        for added in controls:
            added["content"] = f"\t{added['content']} \t"
            if added["id"] < len(vocabulary):
                vocabulary[added["id"]][0] = added["content"]
    return {added["id"] for added in controls}
