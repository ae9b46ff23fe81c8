"""Finds the marks around a sentence that are better copied than shown to the model."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from livebeam_server.text.languages.records import Language
from livebeam_server.text.protection.verbatim import Verbatim, as_prose

# Bullets, the signs of headings and quotations, and the labels of a list's items.
_LEAD = regex.compile(
    r"(?:[\s\p{Cf}]|(?:[-*+#>=|_•·‣–—]++|\(?(?:[a-z]|\d{1,2})\)|\[[ xX]\]|[A-Z]\.$)(?!\S))*+"
)
_TRAIL = regex.compile(r"(?r)(?:[\s\p{Cf}]|(?<=\s)[*#>=|_•·]++)*+")
_QUOTES = '"“”„«»'
_OPENERS = {"(": ")", "[": "]", "（": "）", "「": "」", "『": "』"}
_CLOSERS = {closer: opener for opener, closer in _OPENERS.items()}
_SINGLE_QUOTE = regex.compile(r"(?<!\w)['‘’‚‹›]|['‘’‚‹›](?!\w)")
_MOST_MARKS = 8


class Edges(NamedTuple):
    start: int  # of the rest
    end: int
    lead: str
    trail: str


def edges_of(sentence: str, spans: Sequence[Verbatim], language: Language) -> Edges:
    """Ornaments, bullets, and a quote or bracket whose partner is in another sentence.

    That partner may be the model's work, so a quote is written as the model would write it.
    """
    written, text = list(sentence), as_prose(sentence, spans)
    start, end = 0, len(text)
    for _ in range(_MOST_MARKS):
        lead = _LEAD.match(text, start, end)
        trail = lead and _TRAIL.match(text, lead.end(), end)
        assert lead
        assert trail
        start, end = lead.end(), trail.start()
        core = text[start:end]
        if core and core[0] not in _CLOSERS and _is_unpaired(core[0], core):
            written[start] = language.opening_quotes.get(core[0], core[0])
            start += 1
        elif core and core[-1] not in _OPENERS and _is_unpaired(core[-1], core):
            end -= 1
            written[end] = language.closing_quotes.get(core[-1], core[-1])
        else:
            break
    return Edges(start, end, "".join(written[:start]), "".join(written[end:]))


def _is_unpaired(mark: str, text: str) -> bool:
    if mark in _QUOTES:
        return sum(map(text.count, _QUOTES)) % 2 == 1
    if partner := _OPENERS.get(mark) or _CLOSERS.get(mark):
        return text.count(mark) > text.count(partner)
    # An apostrophe may start or end a word: 'Tis the season, or the neighbours'.
    is_quote = mark in "‘‚‹›" or (mark in "'’" and not text[-2:-1].isalpha())
    return is_quote and len(_SINGLE_QUOTE.findall(text)) % 2 == 1
