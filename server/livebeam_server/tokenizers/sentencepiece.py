"""Tokenizers that come as SentencePiece's own files: OPUS-MT's, Firefox's, M2M100's and mT5's."""

import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from livebeam_server.common.errors import StartupError
from livebeam_server.common.model_files import read_bytes, read_json
from livebeam_server.tokenizers import (
    SavedTokenizer,
    added_tokens,
    prepend_scheme,
    sentencepiece_bytes,
    target_tags,
)

if TYPE_CHECKING:
    from sentencepiece import SentencePieceProcessor

_UNKNOWN = "<unk>"
_MARIAN_END, _MARIAN_UNKNOWN = 0, 1
_CONTROL = re.compile(r"</?s>|<pad>|<unk>|<extra_id_\d+>|>>\w+<<|__[a-z]{2,3}__")
_TARGET_TAG = re.compile(r">>\w+<<")
# normalizer_spec {add_dummy_prefix: false, remove_extra_whitespaces: false}, as protobuf. Added to
# a model's file, it overrides those fields. Not every release of the library has a call for that.
_SPACES_AS_GIVEN = b"\x1a\x04\x18\x00\x20\x00"
# M2M100's files do not number its language tokens. They follow the vocabulary, in this order.
M2M100_LANGUAGES = {
    "m2m100": """
        af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu
        ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr
        ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk
        ur uz vi wo xh yi yo zh zu""",
    "wmt21": "en ha is ja cs ru zh de",
}


class _Side(NamedTuple):
    """The processor only cuts text into pieces. The model numbers them in its own way."""

    processor: "SentencePieceProcessor"
    tokens: dict[str, int]  # by name


class SentencePieceTokenizer(SavedTokenizer):
    def __init__(self, folder: Path, source: _Side, target: _Side) -> None:
        if _UNKNOWN not in source.tokens or _UNKNOWN not in target.tokens:
            raise StartupError(f"the vocabulary in {folder} has no {_UNKNOWN}")
        self._source, self._target = source, target
        self.unknown_token: int | None = target.tokens[_UNKNOWN]
        added, special = added_tokens(folder)
        added = {name: token for name, token in added.items() if name not in source.tokens}
        self.controls = {
            name: token
            for name, token in (source.tokens | added).items()
            if name in special or _CONTROL.fullmatch(name)
        }
        self._hidden = set(self.controls)  # no text may stand for these
        self.controls |= target_tags(source.tokens.items())
        # Whole words that a fine-tuned model has gained.
        self._words = {name: token for name, token in added.items() if name not in self.controls}
        longest_first = sorted(self._words, key=len, reverse=True)
        self._word = re.compile(f"({'|'.join(map(re.escape, longest_first))})")

        self.pieces = self._pieces_of(target)
        is_shared = source.tokens is target.tokens
        self.source_pieces = self.pieces if is_shared else self._pieces_of(source)

    def _pieces_of(self, side: _Side) -> list[bytes]:
        pieces = [b""] * (max([*side.tokens.values(), *self._words.values()]) + 1)
        for name, token in side.tokens.items():
            if name not in self.controls:
                pieces[token] = sentencepiece_bytes(name)
        for name, token in self._words.items():
            pieces[token] = f" {name}".encode()
        return pieces

    def encode_source(self, text: str) -> tuple[list[int], str]:
        # The one control token that a text may name: OPUS-MT's users write it by hand.
        if (tag := _TARGET_TAG.match(text)) and tag[0] in self.controls:
            tokens, unreadable = self._encode(self._source, text[tag.end() :])
            return [self.controls[tag[0]], *tokens], unreadable
        return self._encode(self._source, text)

    def encode_target(self, text: str) -> list[int]:
        return self._encode(self._target, text)[0]

    def _encode(self, side: _Side, text: str) -> tuple[list[int], str]:
        tokens, unreadable = [], ""
        for part in self._word.split(text) if self._words else [text]:
            if part in self._words:
                tokens.append(self._words[part])
                continue
            for name in side.processor.encode(part, out_type=str):
                if name in side.tokens and name not in self._hidden:
                    tokens.append(side.tokens[name])
                else:
                    tokens.append(side.tokens[_UNKNOWN])
                    unreadable += name.replace("▁", "")
        return tokens, unreadable


class LlamaTokenizer(SentencePieceTokenizer):
    """SentencePiece alone would put a space before every run of text."""

    def __init__(self, folder: Path) -> None:
        side = _own_side(folder / "tokenizer.model", _SPACES_AS_GIVEN)
        super().__init__(folder, side, side)
        self._scheme = prepend_scheme(read_json(folder / "tokenizer_config.json", required=False))

    def encode_target(self, text: str) -> list[int]:
        return self._encode_run(text, spaced=self._scheme != "never")

    def encode_continuation(self, text: str) -> list[int]:
        return self._encode_run(text, spaced=self._scheme == "always")

    def _encode_run(self, text: str, *, spaced: bool) -> list[int]:
        return super().encode_target(f" {text.removeprefix(' ')}" if spaced and text else text)


class FirefoxTokenizer(SavedTokenizer):
    """Its tokens are numbered as in its files. A server may hold many, so it keeps little."""

    def __init__(self, source: Path, target: Path) -> None:
        self._paths = source, target
        self._files = {path: read_bytes(path) for path in self._paths}
        self.controls: dict[str, int] = {}
        self.unknown_token: int | None = _MARIAN_UNKNOWN
        pieces = {path: self._pieces_of(path) for path in self._files}
        self.source_pieces, self.pieces = pieces[source], pieces[target]

    def _pieces_of(self, path: Path) -> list[bytes]:
        processor = _parsed(self._files[path], path)
        if (processor.eos_id(), processor.unk_id()) != (_MARIAN_END, _MARIAN_UNKNOWN):
            raise StartupError(f"{path} is not Firefox's: it must start with </s> and {_UNKNOWN}")
        names = processor.id_to_piece(list(range(_MARIAN_UNKNOWN + 1, len(processor))))
        return [b"", b"", *map(sentencepiece_bytes, names)]

    @cached_property
    def _processors(self) -> list["SentencePieceProcessor"]:
        """Built at first use, since they are large, and an engine needs them only for steering."""
        built = {path: _parsed(data, path) for path, data in self._files.items()}
        return [built[path] for path in self._paths]

    def encode_source(self, text: str) -> tuple[list[int], str]:
        tokens = self._processors[0].encode(text)
        if _MARIAN_UNKNOWN not in tokens:
            return tokens, ""
        named = zip(tokens, self._processors[0].encode(text, out_type=str), strict=True)
        return tokens, "".join(name for token, name in named if token == _MARIAN_UNKNOWN)

    def encode_target(self, text: str) -> list[int]:
        tokens: list[int] = self._processors[1].encode(text)
        return tokens


def read_marian(folder: Path) -> SentencePieceTokenizer:
    sources = targets = read_json(folder / "vocab.json")
    if read_json(folder / "tokenizer_config.json", required=False).get("separate_vocabs"):
        targets = read_json(folder / "target_vocab.json")
    source = _Side(_processor(folder / "source.spm"), sources)
    return SentencePieceTokenizer(folder, source, _Side(_processor(folder / "target.spm"), targets))


def read_m2m100(folder: Path) -> SentencePieceTokenizer:
    tokens = read_json(folder / "vocab.json")
    settings = read_json(folder / "tokenizer_config.json", required=False)
    codes = M2M100_LANGUAGES[settings.get("language_codes", "m2m100")].split()
    tokens |= {f"__{code}__": token for token, code in enumerate(codes, len(tokens))}
    side = _Side(_processor(folder / "sentencepiece.bpe.model"), tokens)
    return SentencePieceTokenizer(folder, side, side)


def read_spiece(folder: Path) -> SentencePieceTokenizer:
    side = _own_side(folder / "spiece.model")
    return SentencePieceTokenizer(folder, side, side)


def _own_side(path: Path, overrides: bytes = b"") -> _Side:
    """For a model that numbers the pieces as the processor does."""
    processor = _processor(path, overrides)
    names = processor.id_to_piece(list(range(len(processor))))
    return _Side(processor, {name: token for token, name in enumerate(names)})


def _processor(path: Path, overrides: bytes = b"") -> "SentencePieceProcessor":
    return _parsed(read_bytes(path) + overrides, path)


def _parsed(data: bytes, path: Path) -> "SentencePieceProcessor":
    from sentencepiece import SentencePieceProcessor  # not for models that start without it

    try:
        return SentencePieceProcessor(model_proto=data)
    except (RuntimeError, OSError, ValueError):
        raise StartupError(f"{path} is truncated, or is not a SentencePiece model") from None
