"""Finds the glossary's terms in a segment, in a time that does not depend on their number."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

import regex

from livebeam_server.common.normal_forms import normalize
from livebeam_server.text.words import fold, joins

# What is normalised as one: a run of spaces or of plain letters, or a character with its marks.
_CHARACTER = regex.compile(r"\s++|[A-Za-z0-9]+(?!\p{M})|.[\p{M}\u1160-\u11ff]*+", regex.DOTALL)
_FORMATTING = regex.compile(r"\p{Cf}")


class Term(NamedTuple):
    start: int
    end: int
    source: str  # as the glossary writes it
    target: str


class Glossary:
    def __init__(self, entries: Iterable[tuple[str, str]] = ()) -> None:
        self._entries: dict[str, tuple[str, str]] = {}
        self._lengths: dict[str, set[int]] = {}  # of the terms, by their first characters
        for entry in entries:
            term = " ".join(_plain(entry[0]).split())
            if term:
                self._entries.setdefault(term, entry)
                self._lengths.setdefault(term[:2], set()).add(len(term))

    def terms_in(self, text: str) -> list[Term]:
        """In the text's order. Where matches overlap, the longest wins."""
        if not self._entries:
            return []
        characters = _CHARACTER.findall(text)
        plain = [" " if one.isspace() else _plain(one) for one in characters]
        places = dict(zip(_ends(plain), _ends(characters), strict=True))
        terms, taken = [], bytearray(len(text))
        folded = "".join(plain)
        edges = {at for at in places if not joins(folded[at - 1 : at], folded[at : at + 1])}
        starts: dict[str, list[int]] = {}
        for at in sorted(edges):
            for head in {folded[at : at + 1], folded[at : at + 2]} & self._lengths.keys():
                starts.setdefault(head, []).append(at)
        for length in sorted({n for head in starts for n in self._lengths[head]}, reverse=True):
            heads = (head for head in starts if length in self._lengths[head])
            for at in sorted(at for head in heads for at in starts[head] if at + length in edges):
                start, end = places[at], places[at + length]
                is_free = not (taken[start] or taken[end - 1])
                if is_free and (entry := self._entries.get(folded[at : at + length])):
                    taken[start:end] = b"\1" * (end - start)
                    terms.append(Term(start, end, *entry))
        return sorted(terms)


def _ends(pieces: list[str]) -> Iterator[int]:
    return accumulate(map(len, pieces), initial=0)


def _plain(text: str) -> str:
    return fold(text if text.isascii() else normalize("NFKC", _FORMATTING.sub("", text)))
