"""Finds the glossary's terms in a segment, in a time that does not depend on their number."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from typing import NamedTuple

import regex

from livebeam_server.common.normal_forms import normalize
from livebeam_server.text.words import fold, joins

# What is normalised as one: a run of spaces, or a character with its marks.
_CHARACTER = regex.compile(r"\s++|.[\p{M}\u1160-\u11ff]*+", regex.DOTALL)
_FORMATTING = regex.compile(r"\p{Cf}")
_ENTRIES_A_SLICE = 100


class Term(NamedTuple):
    start: int
    end: int
    source: str  # as the glossary writes it
    target: str


class Glossary:
    def __init__(self, entries: Iterable[tuple[str, str]] = ()) -> None:
        self._unread = iter(entries)
        self._entries: dict[str, tuple[str, str]] = {}
        self._lengths: dict[str, set[int]] = {}  # of the terms, by their first characters

    def read_some(self) -> bool:
        """Indexes a few more entries, if any are left. Calls that share it share the work."""
        entries = list(islice(self._unread, _ENTRIES_A_SLICE))
        for entry in entries:
            term = " ".join(_plain(entry[0]).split())
            if term:
                self._entries.setdefault(term, entry)
                self._lengths.setdefault(term[:2], set()).add(len(term))
        return bool(entries)

    def terms_in(self, text: str) -> list[Term]:
        """In the text's order. Where matches overlap, the longest wins."""
        while self.read_some():
            pass
        if not self._entries:
            return []
        characters = _CHARACTER.findall(text)
        plain = [" " if one.isspace() else _plain(one) for one in characters]
        places = dict(zip(_ends(plain), _ends(characters), strict=True))
        terms, taken = [], bytearray(len(text))
        for length, at, entry in sorted(self._matches("".join(plain), places), key=_longest_first):
            start, end = places[at], places[at + length]
            if not (taken[start] or taken[end - 1]):
                taken[start:end] = b"\1" * (end - start)
                terms.append(Term(start, end, *entry))
        return sorted(terms)

    def _matches(
        self, plain: str, places: dict[int, int]
    ) -> Iterator[tuple[int, int, tuple[str, str]]]:
        edges = {at for at in places if not joins(plain[max(at - 1, 0) : at], plain[at : at + 1])}
        for at in edges:
            for head in {plain[at : at + 1], plain[at : at + 2]}:
                for length in self._lengths.get(head, ()):
                    if at + length in edges and (
                        found := self._entries.get(plain[at : at + length])
                    ):
                        yield length, at, found


def _longest_first(match: tuple[int, int, tuple[str, str]]) -> tuple[int, int]:
    return -match[0], match[1]


def _ends(pieces: list[str]) -> Iterator[int]:
    return accumulate(map(len, pieces), initial=0)


def _plain(text: str) -> str:
    return fold(text if text.isascii() else normalize("NFKC", _FORMATTING.sub("", text)))
