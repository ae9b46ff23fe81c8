"""Tokenizers that the tokenizers library runs: a tokenizer.json, or BART's older pair of files."""

import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from itertools import filterfalse
from operator import itemgetter
from pathlib import Path
from typing import Any

from livebeam_server.common.errors import StartupError
from livebeam_server.common.model_files import first_line, read_bytes, read_json
from livebeam_server.tokenizers import (
    added_tokens,
    prepend_scheme,
    sentencepiece_bytes,
    target_tags,
)

# A byte-level vocabulary writes a printable byte as itself, and the others from U+0100 on.
_UNPRINTABLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_BYTES = {0x100 + index: byte for index, byte in enumerate(_UNPRINTABLE)}
# Qwen's files do not hold its pattern. Unlike GPT-2's, it takes digits one at a time.
_QWEN_WORD = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_LONG_TEXT = 2000  # characters
_PLAIN = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)  # an added token


class JsonTokenizer:
    def __init__(self, settings: dict[str, Any], path: Path) -> None:
        """settings: a tokenizer.json's, which it alters. path: for messages."""
        self._path = path
        with self._blaming_the_file():
            self._load(settings)

    def _load(self, settings: dict[str, Any]) -> None:
        model, added = settings["model"], settings["added_tokens"]
        vocabulary = model["vocab"]
        if model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
            raise ValueError("only SentencePiece and byte-level vocabularies are supported")
        self.controls = {one["content"]: one["id"] for one in added if one["special"]}
        if isinstance(vocabulary, dict):
            self.unknown_token: int | None = vocabulary.get(model.get("unk_token"))
            names = {token: name for name, token in vocabulary.items()}
        else:
            self.unknown_token = model.get("unk_id")
            names = {token: name for token, (name, _) in enumerate(vocabulary)}
            _hide_control_tokens(added, vocabulary)
        self.controls |= target_tags((name, token) for token, name in names.items())
        size = max([max(names), *(one["id"] for one in added)]) + 1
        changes = dict.fromkeys(("truncation", "padding", "post_processor", "decoder"))
        # Where only a text's very start gets a space, a token of our own stands for what is before.
        self._before = ""
        if '"prepend_scheme": "first"' in json.dumps(settings.get("pre_tokenizer")):
            self._before = f"\ufdd1{secrets.token_hex(16)}"
            own = {"id": size, "content": self._before, "special": False, **_PLAIN}
            changes["added_tokens"] = [*added, own]
        self._definition = json.dumps(settings | changes)

        byte_level = '"ByteLevel"' in json.dumps(settings.get("pre_tokenizer"))
        to_bytes = _byte_level_bytes if byte_level else sentencepiece_bytes
        self.pieces = [to_bytes(names.get(token, "")) for token in range(size)]
        for one in added:
            if one["special"]:
                self.pieces[one["id"]] = b""
            elif one["id"] not in names:  # written as plain text, in any kind of vocabulary
                self.pieces[one["id"]] = sentencepiece_bytes(one["content"])

    def encode_source(self, text: str) -> tuple[list[int], str]:
        tokens = self.encode_target(text)
        if self.unknown_token not in tokens:
            return tokens, ""
        return tokens, "".join(filterfalse(self._readable, text))

    def encode_target(self, text: str) -> list[int]:
        tokens: list[int] = self._encode(text).ids
        return tokens

    def encode_continuation(self, text: str) -> list[int]:
        return self.encode_target(self._before + text)[bool(self._before) :]

    def _is_readable(self, character: str) -> bool:
        return self.unknown_token not in self.encode_target(character)

    @cached_property
    def _readable(self) -> Callable[[str], bool]:
        return lru_cache(maxsize=4096)(self._is_readable)

    @cached_property
    def _encode(self) -> Callable[[str], Any]:
        """Built at first use, since it is large, and an engine needs it only for steering."""
        import tokenizers

        with self._blaming_the_file():
            tokenizer: Any = tokenizers.Tokenizer.from_str(self._definition)
        if hasattr(tokenizer, "compile"):  # from tokenizers 1.0 on
            return partial(tokenizer.compile().encode, encode_special_tokens=True)
        tokenizer.encode_special_tokens = True

        def encode(text: str) -> Any:
            """Only the call for a batch lets other threads run meanwhile."""
            is_long = len(text) > _LONG_TEXT
            return tokenizer.encode_batch_fast([text])[0] if is_long else tokenizer.encode(text)

        return encode

    @contextmanager
    def _blaming_the_file(self) -> Iterator[None]:
        try:
            yield
        except StartupError:
            raise
        except Exception as error:  # tokenizers raises plain Exception
            message = f"{self._path} is not a usable tokenizer: {first_line(error)}"
            raise StartupError(message) from error


def read_tokenizer_json(folder: Path) -> JsonTokenizer:
    settings = read_json(folder / "tokenizer.json")
    config = read_json(folder / "tokenizer_config.json", required=False)
    is_llama = config.get("tokenizer_class", "").startswith("LlamaTokenizer")
    if is_llama and '"Prepend"' in json.dumps(settings.get("normalizer")):
        # Llama 2's file puts a space after every control token. transformers overrules it too.
        spacing = {"replacement": "▁", "prepend_scheme": prepend_scheme(config), "split": False}
        settings |= {"normalizer": None, "pre_tokenizer": {"type": "Metaspace", **spacing}}
    return JsonTokenizer(settings, settings.path)


def read_byte_level(folder: Path) -> JsonTokenizer:
    vocabulary, path = read_json(folder / "vocab.json"), folder / "merges.txt"
    lines = read_bytes(path).decode("utf-8-sig", "replace").splitlines()
    merges = [line.split(" ") for line in lines if line and not line.startswith("#version")]
    controls = ("<s>", "<pad>", "</s>", "<unk>", "<mask>", "<|endoftext|>")
    added = {name: vocabulary[name] for name in controls if name in vocabulary}
    more, special = added_tokens(folder)
    config = read_json(folder / "tokenizer_config.json", required=False)
    spaced = bool(config.get("add_prefix_space"))
    to_bytes = {"type": "ByteLevel", "add_prefix_space": spaced, "trim_offsets": True}
    settings = {
        "version": "1.0",
        "added_tokens": [
            {
                "id": token,
                "content": name,
                "special": name in controls or name in special or name[:2] == "<|",
                **_PLAIN,
            }
            for name, token in sorted((added | more).items(), key=itemgetter(1))
        ],
        "pre_tokenizer": to_bytes,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges},
    }
    family = read_json(folder / "config.json", required=False).get("model_type", "")
    if config.get("tokenizer_class", family).lower().startswith("qwen"):
        split = {"type": "Split", "pattern": {"Regex": _QWEN_WORD}, "behavior": "Isolated"}
        steps = [split | {"invert": False}, to_bytes | {"use_regex": False}]
        settings["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
        settings["normalizer"] = {"type": "NFC"}
    return JsonTokenizer(settings, path)


def _byte_level_bytes(name: str) -> bytes:
    return name.translate(_BYTES).encode("latin-1", "ignore")


def _hide_control_tokens(added: list[dict[str, Any]], vocabulary: list[list[Any]]) -> None:
    """A Unigram model would match their names in a text like any other piece, so they get names
    that cannot occur once spaces are replaced."""
    for one in added:
        if one["special"]:
            one["content"] = f"\t{one['content']} \t"
            if one["id"] < len(vocabulary):
                vocabulary[one["id"]][0] = one["content"]
