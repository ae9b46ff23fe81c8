"""A finished hypothesis as people read it: its text, its tokens' texts, and its words."""

import codecs
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from livebeam_server.text.words import WORD

_Decoder = codecs.getincrementaldecoder("utf-8")


class Word(NamedTuple):
    start: int
    end: int
    probability: float
    source: tuple[int, int] | None = None  # in the user's text
    seconds: tuple[float, float] | None = None  # in the user's audio
    language: str = ""  # that it was spoken in


def token_texts(pieces: Iterable[bytes]) -> list[str]:
    """What each adds to the text, which starts and ends with no space."""
    return trimmed(decoded(pieces))


def decoded(pieces: Iterable[bytes]) -> list[str]:
    """The same, with all its white space."""
    decode = _Decoder("ignore").decode
    return [decode(piece) for piece in pieces]


def trimmed(texts: list[str]) -> list[str]:
    """Takes the spaces off both ends of the text that they make."""
    for at, strip in ((range(len(texts)), str.lstrip), (range(len(texts))[::-1], str.rstrip)):
        for index in at:
            texts[index] = strip(texts[index])
            if texts[index]:
                break
    return texts


def respelled(texts: list[str], text: str) -> list[str]:
    """The same tokens' shares of another spelling. Of those that differ, the last takes it all."""
    first, last, start, end = 0, len(texts) - 1, 0, len(text)
    while first < last and text.startswith(texts[first], start):
        first, start = first + 1, start + len(texts[first])
    while first < last and text.endswith(texts[last], start, end):
        last, end = last - 1, end - len(texts[last])
    return [*texts[:first], *[""] * (last - first), text[start:end], *texts[last + 1 :]]


def words_of(texts: list[str], log_probs: list[float]) -> list[Word]:
    """A word's tokens are those that overlap it, and any blank ones that lead up to it."""
    ends = list(accumulate(map(len, texts)))
    words: list[Word] = []
    previous_end = 0
    for found in WORD.finditer("".join(texts)):
        first = bisect_left(ends, previous_end) + 1 if words else 0
        first = min(first, bisect_right(ends, found.start()))
        previous_end = found.end()
        last = bisect_left(ends, previous_end)
        words.append(Word(*found.span(), math.exp(sum(log_probs[first : last + 1]))))
    return words
