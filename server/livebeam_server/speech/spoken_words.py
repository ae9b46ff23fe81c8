"""A transcript's words: as they are made from the model's tokens, and as they are given out."""

import codecs
import math
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

import regex

from livebeam_server.text.words import is_unspaced

_Decoder = codecs.getincrementaldecoder("utf-8")
_OPENING = regex.compile(r"\s*(?:\p{Pd}+(?!\d)\s*)?")  # subtitles mark a new speaker with a dash
_LONGEST_ENDING = 3  # letters that grammar may add to a likely word
_LIKENESS = 0.5  # between two spellings of one word
# Where two readings are joined: the letters that are compared, near and far, and the seconds by
# which they may time one word differently.
_COMPARED_LETTERS, _TIME_DOUBT = (6, 24), 0.5
_MARKS = tuple(".,;:!?")
_PHRASE_PAUSE = 0.2  # seconds
_NOT_SPOKEN = regex.compile(r"[\p{P}\s]+")


class HeardWord(NamedTuple):
    text: str  # with its leading space, if it has one, and its punctuation
    tokens: tuple[int, ...]
    start: float  # seconds from the start of the audio, and within it
    end: float
    probability: float
    attended: float  # the latest time at which a token's attention peaked, maybe in the padding
    log_probabilities: tuple[float, ...] = ()  # of its tokens
    opens: bool = False  # a search began with it, so the model knew nothing of the word before
    has_gap: bool = False  # the model wrote its unknown token in it

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    @property
    def sound(self) -> str:
        """Its text without what cannot be heard: letter case, spaces and punctuation."""
        return _NOT_SPOKEN.sub("", self.text).casefold()


def text_of(words: Sequence[HeardWord]) -> str:
    return "".join(word.text for word in words)


def tokens_of(words: Sequence[HeardWord]) -> tuple[int, ...]:
    return tuple(token for word in words for token in word.tokens)


def with_likely_words(
    words: Sequence[HeardWord], prompted: Sequence[HeardWord], phrases: Sequence[str]
) -> list[HeardWord]:
    """Where the prompted words have one of the phrases, it replaces the words of that time."""
    merged, sounds = list(words), [word.sound for word in prompted]
    starts = list(accumulate(map(len, sounds), initial=0))
    for phrase in filter(None, (_NOT_SPOKEN.sub("", one).casefold() for one in phrases)):
        for found in regex.finditer(regex.escape(phrase), "".join(sounds)):
            if found.start() not in starts:
                continue
            first, last = starts.index(found.start()), bisect_left(starts, found.end())
            if starts[last] - found.end() > min(_LONGEST_ENDING, len(phrase) // 2):
                continue
            new = list(prompted[first:last])
            before = sum(word.middle < new[0].start for word in merged)
            old = [word for word in merged[before:] if word.middle <= new[-1].end]
            after = before + len(old)
            # A model may also just repeat its prompt, in place of whatever is said.
            is_alike = SequenceMatcher(None, phrase, _sound_of(old)).ratio() >= _LIKENESS
            ours = merged[:before][-1:] + merged[after:][:1]
            theirs = [*prompted[:first][-1:], *prompted[last:][:1]]
            if old and (is_alike or (ours and _sound_of(ours) == _sound_of(theirs))):
                merged[before:after] = [new[0]._replace(opens=old[0].opens), *new[1:]]
    return merged


def spliced(settled: Sequence[HeardWord], again: Sequence[HeardWord]) -> list[HeardWord]:
    """The settled words, and then what a new reading of the same sound has after them.

    It may spell and time them differently. So the join goes where the letters before it fit best,
    and time counts for little until it is further out than a reading ever is.
    """
    last, ending = settled[-1], _sound_of(settled)

    def misfit(count: int) -> float:
        own = _sound_of(again[:count])
        fits = (SequenceMatcher(None, ending[-n:], own[-n:]).ratio() for n in _COMPARED_LETTERS)
        earliest = again[count - 1].end if count else 0.0
        latest = max(again[count].start, earliest) if count < len(again) else math.inf
        apart = max(earliest - last.end, last.end - latest, 0)
        return (apart / _TIME_DOUBT) ** 4 - sum(max(fit / _LIKENESS - 1, 0) for fit in fits)

    count = min(range(len(again) + 1), key=misfit)
    joined = again[count - 1] if count else last
    if joined.text[-1:] in _MARKS and last.text[-1:].isalnum():
        mark = HeardWord(joined.text[-1], joined.tokens[-1:], last.end, last.end, 1.0, last.end)
        return [*settled, mark._replace(log_probabilities=(0.0,)), *again[count:]]
    return [*settled, *again[count:]]


def _sound_of(words: Sequence[HeardWord]) -> str:
    return "".join(word.sound for word in words)


class SpokenWord(NamedTuple):
    text: str  # with the space before it: joined, they are the transcript
    start: float
    end: float
    probability: float
    language: str = ""


class Script:
    """Turns the model's words into the transcript's: spaced, and with times that never go back."""

    def __init__(self, start: float) -> None:
        self.end = start  # of the last settled word
        self._last = ""  # character of the settled text

    def show(self, words: Sequence[HeardWord]) -> list[SpokenWord]:
        spoken, end, last = [], self.end, self._last
        for word in words:
            text = _spaced(word.text, last, word.start - end) if word.opens else word.text
            start = max(word.start, end)
            end, last = max(word.end, start), text[-1:]
            spoken.append(SpokenWord(text, round(start, 3), round(end, 3), word.probability))
        return spoken

    def settle(self, words: Sequence[HeardWord]) -> list[SpokenWord]:
        if spoken := self.show(words):
            self.end, self._last = spoken[-1].end, spoken[-1].text[-1:]
        return spoken


def _spaced(text: str, last: str, pause: float) -> str:
    """A search's first word, as it follows this character after so many seconds.

    In scripts without spaces between words, a space stands for a pause that has no punctuation.
    """
    text = _OPENING.sub("", text, count=1)
    if is_unspaced(last) and is_unspaced(text):
        return " " * (pause >= _PHRASE_PAUSE and not _NOT_SPOKEN.match(last)) + text
    return " " + text


class WordTokens(NamedTuple):
    text: str
    tokens: slice
    said: slice  # its tokens but for the punctuation around it, which takes no time


class _Unit(NamedTuple):
    """The fewest tokens that make whole characters."""

    text: str
    start: int
    end: int

    @property
    def is_said(self) -> bool:
        return any(unicodedata.category(character)[0] in "LMNS" for character in self.text)


def spoken_words(pieces: Sequence[bytes]) -> list[WordTokens]:
    """Every token is in one word. A word keeps the space before it, and its punctuation.

    In a script without spaces, a word is one character, or all those that share a token.
    """
    groups: list[list[_Unit]] = []
    for unit in _units(pieces):
        if groups and not _starts_word(groups[-1], unit):
            groups[-1].append(unit)
        else:
            groups.append([unit])
    if len(groups) > 1 and not any(unit.is_said for unit in groups[-1]):
        groups[-2:] = [groups[-2] + groups[-1]]
    return [_word(group) for group in groups]


def _units(pieces: Sequence[bytes]) -> Iterator[_Unit]:
    decoder, text, start = _Decoder("ignore"), "", 0
    for end, piece in enumerate(pieces, 1):
        text += decoder.decode(piece)
        if not decoder.getstate()[0] or end == len(pieces):
            yield _Unit(text, start, end)
            text, start = "", end


def _starts_word(word: list[_Unit], unit: _Unit) -> bool:
    first, last = unit.text[:1], word[-1].text[-1:]
    if not first or not any(one.is_said for one in word):
        return False
    if not (first.isspace() or last.isspace() or is_unspaced(first) or is_unspaced(last)):
        return False
    if not (visible := unit.text.strip()):
        return True
    category = unicodedata.category(visible[0])
    if unit.is_said:
        return first.isspace() or category[0] != "M"
    # French sets a space before some closing marks.
    return category in ("Ps", "Pi") or (first.isspace() and visible[0] not in "?!:;»%.,…")


def _word(units: list[_Unit]) -> WordTokens:
    said = [unit for unit in units if unit.is_said] or units
    text = "".join(unit.text for unit in units)
    return WordTokens(
        text, slice(units[0].start, units[-1].end), slice(said[0].start, said[-1].end)
    )
