"""Steering in the characters that a tokenizer folds it to, and the way back in the output.

SentencePiece reads "，" as "," and "…" as "...", so a model can only write the latter. It is
steered in those. Where its output holds the prefix or a required phrase, that is spelt as given.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex

from livebeam_server.common.normal_forms import normalize
from livebeam_server.text.languages.letters import Speller, may_fold
from livebeam_server.text.words import WholeWords

# With the marks that a normaliser may join to it. Half-width kana's are letters by category.
_CHARACTER = regex.compile(r".[\p{M}\uff9e\uff9f]{0,8}+", regex.DOTALL)
# More kinds of character than any real text has would hold up the event loop.
_MOST_DOUBTFUL = 100


class Folded(NamedTuple):
    text: str  # as an output has it: with single spaces, and none at its ends
    originals: Sequence[str]  # what each of its characters stands for


def folded(text: str, speller: Speller) -> str:
    """The text itself, unless the tokenizer folds some of it."""
    if text.isascii():
        return text
    characters = _CHARACTER.findall(normalize("NFC", text))
    doubtful = set(filter(may_fold, set(characters)))
    if len(doubtful) > _MOST_DOUBTFUL or all(speller.folds(one) == one for one in doubtful):
        return text
    return "".join(map(speller.folds, characters))


def folded_phrases(phrases: Sequence[str], speller: Speller) -> tuple[str, ...]:
    """One of which nothing would be left stays as it is, to be refused or never to match."""
    forms = (folded(phrase, speller) for phrase in phrases)
    return tuple(
        form if form.strip() else phrase for form, phrase in zip(forms, phrases, strict=True)
    )


def unfolding_of(prefix: str, required: Sequence[str], speller: Speller) -> "Unfolding | None":
    start = _way_back(prefix, speller)
    phrases = list(filter(None, (_way_back(phrase, speller) for phrase in required)))
    if phrases and prefix and not start:  # no phrase may change how the prefix is spelt
        text = " ".join(normalize("NFC", prefix).split())
        start = Folded(text, text)
    return Unfolding(start, phrases) if start or phrases else None


def _way_back(text: str, speller: Speller) -> Folded | None:
    """None where nothing is folded."""
    if folded(text, speller) == text:
        return None
    written: list[str] = []
    originals: list[str] = []
    for character in _CHARACTER.findall(normalize("NFC", text).strip()):
        form = speller.folds(character)
        original = " " if form == character and form.isspace() else character
        form = " " if form.isspace() else form
        if written[-1:] in ([], [" "]):
            form = form.lstrip()
        if form:
            written += form
            originals += [original] + [""] * (len(form) - 1)
        elif originals and original != " ":
            originals[-1] += original
    size = len("".join(written).rstrip())
    return Folded("".join(written[:size]), originals[:size]) if size else None


@dataclass(frozen=True, slots=True)
class Unfolding:
    prefix: Folded | None
    phrases: Sequence[Folded]

    def tokens(self, texts: Sequence[str]) -> list[str]:
        """What each token of a whole output adds."""
        characters = self._characters("".join(texts))
        ends = accumulate(map(len, texts), initial=0)
        return ["".join(characters[start:end]) for start, end in pairwise(ends)]

    def start(self, output: str) -> tuple[str, int]:
        """An unfinished output, and how much of that will not change, however it goes on."""
        certain = min((_certain_length(output, one.text) for one in self.phrases), default=None)
        characters = self._characters(output)
        return "".join(characters), sum(map(len, characters[:certain]))

    def _characters(self, output: str) -> list[str]:
        characters = list(output)
        for phrase in self.phrases:
            found = WholeWords(phrase.text).find(output)
            if found and found[0] == phrase.text:
                for at, original in enumerate(phrase.originals, found.start()):
                    characters[at] = characters[at] if original == output[at] else original
        if self.prefix and self.prefix.text.startswith(begun := output[: len(self.prefix.text)]):
            characters[: len(begun)] = self.prefix.originals[: len(begun)]
        return characters


def _certain_length(output: str, phrase: str) -> int:
    """Up to where the phrase may be starting. Even a whole one may yet run into a longer word."""
    if (found := WholeWords(phrase).find(output)) and found.end() < len(output):
        return len(output)
    starts = range(max(len(output) - len(phrase), 0), len(output))
    return next((at for at in starts if phrase.startswith(output[at:])), len(output))
