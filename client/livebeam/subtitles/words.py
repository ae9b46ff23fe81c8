"""Splits a track's settled text into timed words. Here, no line may break inside a word."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import budoux

    from livebeam.v1.live_pb2 import LiveResponse

LINE_WIDTH = 42
# Subtitles in Chinese, Japanese and Korean have about 16 characters to a line.
_WIDE = LINE_WIDTH / 16
# No cue spans a silence of so many seconds.
LONG_PAUSE = 1.5

_KANA = re.compile("[\u3040-\u30ff]")
_THAI = re.compile("[\u0e00-\u0e7f]")
UNSPACED = re.compile("[\u0e00-\u0e7f\u3001-\u30ff\u3400-\u9fff\uff01-\uff9f\U00020000-\U0003ffff]")
# These do not start a line, and those do not end one.
_TRAILING = "、。，．！？；：…・」』）】》”’ーっゃゅょぁぃぅぇぉッャュョァィゥェォ々,.!?;:)%ะาำๆฯ"
_LEADING = "「『（【《“‘(เแโใไ"
# French sets spaces inside its quotation marks, and before some other marks.
_WORD = re.compile(r" ?(?:« )?[^ ]+(?: [!?;:»]+[.,]?(?= |$))*")
# Where a Japanese phrase that is longer than a line can best be divided: the script changes, and
# not to the hiragana that end a word.
_SCRIPT_CHANGE = re.compile(
    "(?<=[・\u3041-\u309f])[^\u3041-\u309f]|(?<![\u30a1-\u30fc])[\u30a1-\u30fa]"
    "|(?<=[\u30a1-\u30fc])[^\u30a1-\u30fc]"
)
# The phrase parser sometimes breaks a word in katakana, or a compound particle.
_INSIDE_A_WORD = re.compile(
    "(?<=[\u30a1-\u30fa\u30fc])[\u30a1-\u30fa]|(?<=に)(?:よ[るりっれ]|お[けい]|つ[いき]|[対関][しす])"
    "|(?<=と)(?:して|い[うっ])"
)
_INSIDE_LATIN = re.compile(r"(?<=[\dA-Za-z])[\dA-Za-z]")  # or inside a number
# Whether a phrase ends at some place depends on so many characters to each side.
_CONTEXT = 3
_BLANK = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029\u3000]+")


class Word(NamedTuple):
    text: str  # with the space before it, if any
    start: float
    end: float
    width: float

    @property
    def space(self) -> bool:
        return self.text.startswith(" ")


def width_of(text: str) -> float:
    """In Latin letters."""
    return sum(
        _WIDE if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if not _is_mark(character)
    )


def plain(text: str) -> str:
    """Without line breaks and control characters, which would break a caption file's structure."""
    return _BLANK.sub(" ", text)


class WordSplitter:
    """Text settles in pieces that may end inside a word of Chinese, Japanese or Thai. So the last
    words in those scripts wait for what follows them.
    """

    def __init__(self) -> None:
        self._language = self._before = self._text = ""
        self._times: list[tuple[float, float]] = []  # the start and end of each character

    def add(self, update: LiveResponse) -> list[Word]:
        text = plain(update.settled)
        if self._text.endswith(" "):
            text = text.lstrip(" ")
        words = []
        if text:
            times = _character_times(text, update)
            if self._times and times[0][0] - self._times[-1][1] >= LONG_PAUSE:
                words = self.finish()
            self._language = update.language
            self._text += text
            self._times += times
        may_go_on = not update.sentence_ended and UNSPACED.search(self._text[-_CONTEXT:])
        return words + self._take(len(self._text) - (_CONTEXT if may_go_on else 0))

    def finish(self) -> list[Word]:
        return self._take(len(self._text))

    def _take(self, limit: int) -> list[Word]:
        """The words that end by this offset."""
        text, words, taken = self._text, [], 0
        for start, stop in _word_spans(text, self._before, self._language):
            if stop > limit:
                break
            word, taken = text[start:stop], stop
            times = self._times[start + word.startswith(" ")][0], self._times[stop - 1][1]
            words.append(Word(word, *times, width_of(word)))
        self._before = (self._before + text[:taken])[-LINE_WIDTH:]
        self._text, self._times = text[taken:], self._times[taken:]
        return words


def _character_times(text: str, update: LiveResponse) -> list[tuple[float, float]]:
    """A transcript's words have their own times. A translation's share the span of their source."""
    anchors: list[tuple[int, float]] = []  # an offset in the text, and its time
    for word in update.words:
        spelling = plain(word.text).strip()
        if spelling and (at := text.find(spelling, anchors[-1][0] if anchors else 0)) >= 0:
            anchors += [(at, word.start_seconds), (at + len(spelling), word.end_seconds)]
    anchors = anchors or [(len(text) - len(text.lstrip()), update.start), (len(text), update.end)]
    offsets = [offset for offset, _ in anchors]

    def time_at(offset: float) -> float:
        after = bisect_right(offsets, offset)
        if after in (0, len(anchors)):
            return anchors[min(after, len(anchors) - 1)][1]
        (left, earlier), (right, later) = anchors[after - 1 : after + 1]
        return earlier + (later - earlier) * (offset - left) / (right - left)

    # A word that ends where the next begins has two times there, and takes the earlier.
    return [(time_at(at), time_at(at + 1 - 1e-9)) for at in range(len(text))]


def _word_spans(text: str, before: str, language: str) -> Iterator[tuple[int, int]]:
    """Without spaces, a line may break between phrases. `before` is the text that came earlier."""
    breaks = set()
    if UNSPACED.search(text):
        whole = before + text
        phrases = _phrase_parser(_unspaced_language(whole, language)).parse(whole)
        ends = accumulate(map(len, phrases))
        breaks = {end - len(before) for end in ends if not _INSIDE_A_WORD.match(whole, end)}
    for found in _WORD.finditer(text):
        start, stop = found.span()
        inner = [
            at
            for at in range(start + 1, stop)
            if at in breaks and UNSPACED.search(text, at - 1, at + 1) and _may_break(text, at)
        ]
        for span in pairwise([start, *inner, stop]):
            yield from _parts_that_fit(text, *span)


def _unspaced_language(text: str, language: str) -> str:
    if _THAI.search(text):
        return "thai"
    if _KANA.search(text) or language.startswith("ja"):
        return "japanese"
    is_traditional = re.search("(?i)yue|hant|tw|hk", language)
    return "traditional_chinese" if is_traditional else "simplified_chinese"


@cache
def _phrase_parser(language: str) -> budoux.Parser:
    import budoux

    parser: budoux.Parser = getattr(budoux, f"load_default_{language}_parser")()
    return parser


def _may_break(text: str, at: int) -> bool:
    """Whether a line can start here, if a word does."""
    if _INSIDE_LATIN.match(text, at):
        return False
    return not (text[at] in " " + _TRAILING or text[at - 1] in " " + _LEADING or _is_mark(text[at]))


def _parts_that_fit(text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Divides what is longer than a line, as a web address can be."""
    width = 0.0
    for at in range(start + (text[start] == " "), stop):
        if (width := width + width_of(text[at])) > LINE_WIDTH:
            places = [place for place in range(at, start + 1, -1) if _may_break(text, place)]
            changes = [place for place in places if _SCRIPT_CHANGE.match(text, place)]
            cut = (changes or places or [at])[0]
            yield start, cut
            start, width = cut, width_of(text[cut : at + 1])
    yield start, stop


def _is_mark(character: str) -> bool:
    return unicodedata.category(character) in ("Mn", "Me", "Cf")
