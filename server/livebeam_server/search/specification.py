"""All that a constraint may read as it checks and builds itself."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.search.options import SearchOptions
from livebeam_server.search.phrase import Phrase
from livebeam_server.search.spelling import continuation_of, spelled_after
from livebeam_server.search.steering import Steering
from livebeam_server.search.vocabulary import Vocabulary
from livebeam_server.text.words import is_unspaced
from livebeam_server.tokenizers import GAP, UNKNOWN_PIECE, Tokenizer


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

    def tokens_of(self, text: str, *, first: bool) -> list[int]:
        if not self.prompt:
            return self.tokenizer.encode_target(" " * (self.starts_with_space or not first) + text)
        if first:
            return spelled_after(self.prompt, text, self.tokenizer, self.vocabulary)
        return continuation_of(f" {text}", self.tokenizer, self.vocabulary)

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
