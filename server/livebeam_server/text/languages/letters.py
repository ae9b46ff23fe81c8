"""What a model's vocabulary can make of each letter, and the plainer forms of those it lacks."""

import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import cast

import regex

from livebeam_server.text.words import IDEOGRAPHS
from livebeam_server.tokenizers import Tokenizer

# For those that Unicode does not take apart into a letter and an accent.
_PLAIN = {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ħ": "h"}
_PLAIN |= {letter.upper(): plain.title() for letter, plain in _PLAIN.items()}
_PLAIN |= {"ß": "ss", "ı": "i", "\u2212": "-"}
_PLAIN |= dict.fromkeys("‘’‚‹›ʼʻ´", "'") | dict.fromkeys("“”„‟«»", '"')
_PLAIN |= dict.fromkeys("\u2010\u2011\u2012–—\u2015", "-")
_IDEOGRAPH = regex.compile(f"(?V1)[{IDEOGRAPHS}]")
_SYLLABLE = regex.compile(r"\p{Hangul}")


def weighted_length(text: str) -> int:
    """About the same for a text and its translation, whatever their scripts."""
    if text.isascii():
        return len(text)
    return len(text) + 2 * len(_IDEOGRAPH.findall(text)) + len(_SYLLABLE.findall(text))


def may_fold(character: str) -> bool:
    """Normalisers apply NFKC, and drop what is invisible or make a space of it."""
    is_plain = character.isprintable() and unicodedata.is_normalized("NFKC", character)
    return not (is_plain or character.isascii())


class Speller:
    """Asks a tokenizer about single characters, and remembers the answers."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.reads = lru_cache(maxsize=1 << 14)(self._reads)
        self.writes = lru_cache(maxsize=1 << 14)(self._writes)
        self.folds = lru_cache(maxsize=1 << 14)(self._folds)

    def copies(self, character: str) -> bool:
        return self.reads(character) and self.writes(character)

    def spells(self, text: str) -> bool:
        """Whether an output can hold exactly this."""
        return self._spelled(self.tokenizer.encode_target(f" {text}")) == text.encode()

    def _spelled(self, tokens: list[int]) -> bytes:
        pieces = self.tokenizer.pieces
        return b"".join(pieces[token] for token in tokens if token < len(pieces)).lstrip()

    def _folds(self, character: str) -> str:
        """What the tokenizer makes of a character with its marks, or else the same."""
        if not may_fold(character):
            return character
        if character.isspace():
            return " " if unicodedata.category(character[0]) == "Zs" else character
        # Between two others, since spaces at the ends are dropped.
        for side in filter(self.writes, ".1a"):
            tokens = self.tokenizer.encode_target(f" {side}{character}{side}")
            form = self._spelled(tokens).decode(errors="ignore")
            is_whole = len(form) > 1 and form[0] == form[-1] == side
            is_known = self.tokenizer.unknown_token not in tokens
            return form[1:-1] if is_whole and is_known else character
        return character

    def _reads(self, character: str) -> bool:
        return not self.tokenizer.encode_source(character)[1]

    def _writes(self, character: str) -> bool:
        return character == " " or self.spells(character)


# The same one for each of a model's requests.
_spellers = lru_cache(maxsize=256)(Speller)
speller_of, forget_spellers = cast(Callable[[Tokenizer], Speller], _spellers), _spellers.cache_clear


def respelled(word: str, is_known: Callable[[str], bool]) -> str | None:
    """In known characters, as Dvořák becomes Dvorák. None if one has no plainer form."""
    forms = {ord(one): _plainer(one) for one in set(word) if not is_known(one)}
    return word.translate(forms) if all(map(is_known, "".join(forms.values()))) else None


def _plainer(character: str) -> str:
    base = unicodedata.normalize("NFD", character)[0]
    return "" if unicodedata.combining(base) else _PLAIN.get(base, base)
