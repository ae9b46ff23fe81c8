"""All that a constraint may read as it is built, and how a user's phrase becomes tokens."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, cast

import numpy as np

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.common.model import Ints
from livebeam_server.search.constraint import Clock
from livebeam_server.search.options import SearchOptions, Steering
from livebeam_server.search.vocabulary import Vocabulary, per_vocabulary
from livebeam_server.text.words import is_unspaced, joins
from livebeam_server.tokenizers import GAP, UNKNOWN_PIECE, SavedTokenizer, Tokenizer


class Phrase:
    """A user's phrase, as tokens and as the text that they make."""

    def __init__(self, tokens: Sequence[int], vocabulary: Vocabulary) -> None:
        self.tokens = [token for token in tokens if token < vocabulary.size]
        # The text after 0, 1, ... of its tokens. A tokenizer's own leading space is left off.
        pieces = (vocabulary.pieces[token] for token in self.tokens)
        self.stages: list[bytes] = [text.lstrip() for text in accumulate(pieces, initial=b"")]
        self.text = self.stages[-1]
        self.is_spaced = vocabulary.text(self.tokens[:1]).startswith(b" ")


@per_vocabulary(maxsize=1)
def word_continuations(vocabulary: Vocabulary) -> Ints:
    """The tokens that carry a word on."""
    # A piece that starts with part of a character may well be part of a letter.
    starts = (piece.decode(errors="replace").replace("\ufffd", "a") for piece in vocabulary.pieces)
    return np.flatnonzero([joins("a", start) for start in starts]).astype(np.int32)


@dataclass(frozen=True)
class Specification:
    options: SearchOptions
    steering: Steering
    vocabulary: Vocabulary
    tokenizer: Tokenizer
    # The model's own rules.
    max_output_tokens: int
    forced_start: Sequence[int]
    forced_end: int | None
    banned_sequences: Sequence[Sequence[int]]
    prompt: Sequence[int] = ()  # a language model's
    never_first: Sequence[int] = ()
    starts_with_space: bool = False
    compiled: Any = None  # the steering's restriction, as a ChoiceTree or a grammar's Matcher
    clock: Clock = field(default_factory=Clock)

    @cached_property
    def continues_line(self) -> bool:
        """Whether a translation follows a prompt that ends inside a line, as "German:" does."""
        last = self.vocabulary.text(self.prompt[-1:])[-1:]
        return bool(last.strip()) and not self.steering.verbatim

    @cached_property
    def has_own_space(self) -> bool:
        """Whether an output starts with a space that is no part of its text."""
        if self.steering.verbatim and self.steering.raw:
            return False
        word = next(filter(bytes.isalpha, map(bytes.strip, self.vocabulary.pieces)), b"a").decode()
        encode = self.tokenizer.encode_target if self.steering.verbatim else self.spelled
        return Phrase(encode(word), self.vocabulary).is_spaced

    @cached_property
    def prefix(self) -> str:
        """A run of spaces within it is kept, unless the vocabulary can only write one."""
        if self.steering.verbatim:
            return ""
        spaced = re.sub(r"\s", " ", unicodedata.normalize("NFC", self.steering.prefix)).strip()
        if "  " in spaced:
            phrase = Phrase(self.tokens_of(spaced, first=True), self.vocabulary)
            if phrase.text == spaced.encode():
                return spaced
        return tidy(spaced)

    @cached_property
    def required(self) -> dict[str, str]:
        """Each required phrase, with the field that it came from."""
        glossary = dict.fromkeys(map(tidy, self.steering.glossary_targets), "glossary")
        asked = dict.fromkeys(map(tidy, self.steering.required_phrases), "required_phrases")
        return dict.fromkeys(self.steering.stand_ins, "text") | glossary | asked

    def spell(self, text: str, field: str, *, first: bool = False) -> Phrase:
        """first: it starts the output, and so has no space before it in a byte-level vocabulary."""
        tokens = self.tokens_of(text, first=first)
        if not first and self.steering.unspaced and is_unspaced(_first_letter(text)):
            tokens = self._without_leading_space(tokens)
        if len(tokens) > self.max_output_tokens:
            most = self.max_output_tokens
            message = f"{field} must have from 0 to {most} tokens, not {len(tokens)}"
            raise RequestError(Reason.TOO_LARGE, message, field)
        phrase = Phrase(tokens, self.vocabulary)
        wanted = text.encode()
        if first:  # only a prefix may hold gaps
            wanted = wanted.replace(GAP.encode(), UNKNOWN_PIECE)
        if phrase.text != wanted:
            message = f"{field}: the model's vocabulary cannot spell {quoted(text)}"
            raise RequestError(Reason.UNSATISFIABLE, message, field)
        return phrase

    def spelled(self, output: str) -> list[int]:
        """A whole output's tokens, for its likelihood."""
        if self.prompt and self.steering.verbatim:
            return self.continuation_of(output)
        return self.tokens_of(output, first=True)

    def tokens_of(self, text: str, *, first: bool) -> list[int]:
        if not self.prompt:
            return self.tokenizer.encode_target(" " * (self.starts_with_space or not first) + text)
        is_spaced = not first or (self.continues_line and not text[:1].isspace())
        return self.continuation_of(f" {text}" if is_spaced else text)

    def continuation_of(self, text: str) -> list[int]:
        """A language model's tokens for it, with its white space as it stands, where possible."""
        vocabulary = self.vocabulary
        encode = cast(SavedTokenizer, self.tokenizer).encode_continuation
        tokens = [token for token in encode(text) if token < vocabulary.size]
        if vocabulary.text(tokens) != b" " + text.encode():
            return tokens
        # SentencePiece has put a space of its own first.
        if text.startswith(" ") and len(text) > 1:
            return encode(text[1:])
        return tokens[1:] if vocabulary.text(tokens[:1]) == b" " else tokens

    def _without_leading_space(self, tokens: list[int]) -> list[int]:
        """SentencePiece starts any text with one, as a token or as a part of its first."""
        if not tokens or tokens[0] >= self.vocabulary.size:
            return tokens
        index, rest, start = self.vocabulary.index, self.vocabulary.pieces[tokens[0]].lstrip(), []
        while rest:
            longest = (
                one for size in range(len(rest), 0, -1) for one in index.exactly(rest[:size])
            )
            if (token := next(longest, None)) is None:
                return tokens
            start.append(token)
            rest = rest[len(self.vocabulary.pieces[token]) :]
        return start + tokens[1:]


def _first_letter(text: str) -> str:
    return next(filter(str.isalnum, text), "、")  # marks alone are as unspaced as their language


def tidy(phrase: str) -> str:
    return " ".join(unicodedata.normalize("NFC", phrase).split())
