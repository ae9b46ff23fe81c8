"""Groups a transcript's tokens into words, so that each word can be given its tokens' times."""

import codecs
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from livebeam_server.text.words import is_unspaced

_Decoder = codecs.getincrementaldecoder("utf-8")


class SpokenWord(NamedTuple):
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


def spoken_words(pieces: Sequence[bytes]) -> list[SpokenWord]:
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


def _word(units: list[_Unit]) -> SpokenWord:
    said = [unit for unit in units if unit.is_said] or units
    text = "".join(unit.text for unit in units)
    return SpokenWord(
        text, slice(units[0].start, units[-1].end), slice(said[0].start, said[-1].end)
    )
