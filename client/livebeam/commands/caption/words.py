"""Settled text as words with times. Here, a word is a stretch in which no line may break."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from livebeam import LiveUpdate

LINE_WIDTH = 42
# Subtitles in Chinese, Japanese and Korean have about 16 characters to a line.
_WIDE = LINE_WIDTH / 16

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
# These do not start a line, and those do not end one.
_TRAILING = "、。，．！？；：…・」』）】》”’ーっゃゅょぁぃぅぇぉッャュョァィゥェォ々,.!?;:)%"
_LEADING = "「『（【《“‘("
# French sets spaces inside its quotation marks, and before some other marks.
_WORD = re.compile(
    rf" ?(?:« )?(?:[{_LEADING}]*(?:[\u30a1-\u30fc]+|[{_UNSPACED}])[{_TRAILING}]*"
    rf"|[^ {_UNSPACED}]+?(?=[{_LEADING}]*[{_UNSPACED}]| |$))(?: [!?;:»]+[.,]?(?= |$))*"
)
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


def settled_words(update: LiveUpdate) -> Iterator[Word]:
    """A transcript's words have their own times. A translation's share the span of their source."""
    text = plain(update.settled)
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

    for found in _WORD.finditer(text):
        for start, stop in _parts_that_fit(text, *found.span()):
            part = text[start:stop]
            # A word that ends where the next begins has two times there, and takes the earlier.
            times = time_at(start + part.startswith(" ")), time_at(stop - 1e-9)
            yield Word(part, *times, width_of(part))


def _parts_that_fit(text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Divides what is longer than a line, as a web address or a phrase in Thai can be."""
    width = 0.0
    for at in range(start + (text[start] == " "), stop):
        if (width := width + width_of(text[at])) > LINE_WIDTH:
            yield start, at
            start, width = at, width_of(text[at])
    yield start, stop


def _is_mark(character: str) -> bool:
    return unicodedata.category(character) in ("Mn", "Me", "Cf")
