"""Works out what the model meant where it wrote its unknown token."""

from collections.abc import Iterator
from itertools import filterfalse, groupby
from os.path import commonprefix
from typing import NamedTuple

import regex

from livebeam_server.text.languages.letters import Speller, respelled
from livebeam_server.text.languages.records import language_of
from livebeam_server.text.words import spellings_of
from livebeam_server.tokenizers import GAP

_WORD_START = regex.compile(rf"(?r)[\p{{L}}{GAP}]{{0,24}}+")
_WORD_END = regex.compile(rf"[\p{{L}}{GAP}]{{0,24}}+")
_STARTS_SENTENCE = regex.compile(r"(?r)(?:^|[.!?:«“\"])\W{0,4}")
_MOST_CHOICES = 3
_MOST_GUESSES = 8


class Choice(NamedTuple):
    letter: str
    proxy: str  # the nearest that the model can write, to ask it with: ä for Ä, and oe for œ


def word_around(output: str, at: int) -> tuple[str, str]:
    """The letters before the gap at this index, and those after it."""
    start, end = _WORD_START.match(output, 0, at), _WORD_END.match(output, at + 1)
    return start[0] if start else "", end[0] if end else ""


def with_gaps(text: str, source: str, language: str, speller: Speller) -> tuple[str, list[str]]:
    """With a gap for each run of characters that only filling a gap can give, and those runs."""
    record = language_of(language)
    fillers = set(record.letters + record.in_capitals(record.letters) + source + GAP)

    def is_missing(character: str) -> bool:
        if character not in fillers or character.isspace() or speller.writes(character):
            return False
        return speller.folds(character) == character

    runs = [(missing, "".join(run)) for missing, run in groupby(text, is_missing)]
    gapped = "".join(GAP if missing else run for missing, run in runs)
    return gapped, [run for missing, run in runs if missing]


class GapFiller:
    def __init__(self, source: str, language: str, speller: Speller) -> None:
        """source: as the model saw it."""
        self._source = source
        self._language = language_of(language)
        self._speller = speller
        self._guesses: dict[tuple[bool, str, str], str] = {}

    def choices(self, output: str, at: int) -> list[Choice]:
        """For the gap at this index. Those that make the commonest words come first."""
        start, end = word_around(output, at)
        if output.count(GAP, max(at - 2, 0), at + 3) > 1:  # the model has lost its way
            return []
        if copied := self._from_source(output[max(at - 24, 0) : at], output[at + 1 : at + 25]):
            return [Choice(copied, "")]
        starts_sentence = bool(_STARTS_SENTENCE.match(output, 0, at))
        lengths: dict[Choice, int] = {}
        for letter in self._letters(start, end, starts_sentence=starts_sentence):
            # A model may know a word only with a look-alike, as with ţ for ț.
            forms = sorted(filter(str.islower, spellings_of(letter.lower())))
            proxies = filter(None, (respelled(form, self._speller.writes) for form in forms))
            if spelled := [(self._length(start + proxy + end), proxy) for proxy in proxies]:
                length, proxy = min(spelled)
                lengths[Choice(letter, proxy)] = length
        near = [one for one in lengths if lengths[one] <= min(lengths.values()) + 1]
        return sorted(near, key=lengths.__getitem__)[:_MOST_CHOICES]

    def guess(self, output: str) -> str:
        """Fills each gap without asking the model, for text that is only provisional."""
        first, *others = output.split(GAP)
        pieces, at = [first], len(first)
        for other in others[:_MOST_GUESSES]:
            if (key := (at == 0, *word_around(output, at))) not in self._guesses:
                self._guesses[key] = next((one.letter for one in self.choices(output, at)), "")
            pieces += [self._guesses[key], other]
            at += 1 + len(other)
        return "".join(pieces + others[_MOST_GUESSES:])

    def _length(self, word: str) -> int:
        return len(self._speller.tokenizer.encode_target(f" {word.replace(GAP, '').lower()}"))

    def _from_source(self, before: str, after: str) -> str:
        """What the model could not copy, where the text around it is the same."""
        best, most, at = "", 1, 0
        for copies, characters in groupby(self._source, self._can_write):
            run = "".join(characters)
            if not copies:
                behind = self._source[max(at - len(before), 0) : at]
                ahead = self._source[at + len(run) : at + len(run) + len(after)]
                shared = (before[::-1], behind[::-1]), (after, ahead)
                same = sum(len(commonprefix(pair).strip()) for pair in shared)  # noqa: RUF071
                if same > most:
                    best, most = run, same
            at += len(run)
        return best

    def _can_write(self, character: str) -> bool:
        return character.isspace() or self._speller.writes(character)

    def _letters(self, before: str, after: str, *, starts_sentence: bool) -> Iterator[str]:
        language = self._language
        if (before + after).isupper() and len(before + after) > 1:
            letters, small = language.letters if before else language.initial_letters, False
        elif before:
            letters, small = language.letters, True
        elif after[:1].isupper():
            return
        elif not (after or starts_sentence):
            yield from filterfalse(self._speller.writes, language.letter_words)
            return
        else:
            letters = language.initial_letters if after else language.letter_words
            small = not starts_sentence
        for letter in letters:
            forms = [letter] * small + [language.in_capitals(letter)] * (not (small and before))
            yield from [form for form in forms if not self._speller.writes(form)][:1]
