"""Cuts a text into segments, lazily, so that a long one never holds up the event loop."""

import re
from collections.abc import Iterator
from itertools import pairwise

from sentencex import get_sentence_boundaries

Span = tuple[int, int]

# Anything but spaces, and control or formatting characters.
_VISIBLE = re.compile(r"[^\s\0-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff]")
_LINE = re.compile(_VISIBLE.pattern + r"[^\n\r\v\f\x85\u2028\u2029]*")
# The splitter would cut such names as System.IO.
_inside_a_name = re.compile(r"[!-~]\S").match
# The splitter sees this much at a time. A longer sentence is too long for any model.
_WINDOW = 4000
# Where to divide a sentence, best first.
_BREAKS = [re.compile(p) for p in (r"[.!?;:…][\"'”’»)]*\s|[。！？；]", r"[,–—]\s|[，、]", r"\s")]


def is_blank(text: str) -> bool:
    return not _VISIBLE.search(text)


def sentences(text: str, language: str) -> Iterator[Span]:
    """Spans without their outer spaces. A line break always ends one."""
    language = language.partition("-")[0].lower() or "en"
    for line in _LINE.finditer(text):
        start, end = line.span()
        while start < end:
            window = text[start : min(start + _WINDOW, end)]
            ends = [found["end_index"] for found in get_sentence_boundaries(language, window)]
            cuts = [cut for cut in ends[:-1] if not _inside_a_name(window, cut - 1)]
            if start + len(window) == end:
                cuts.append(len(window))
            elif not cuts:
                cuts = [_best_break(window, len(window) * 3 // 4, len(window) // 4)]
            yield from _spans_between(text, [start, *(start + cut for cut in cuts)])
            start += cuts[-1]


def divide(text: str, span: Span, parts: int) -> list[Span]:
    """Cuts an over-long sentence into about that many parts, at the best breaks near even ones."""
    start, end = span
    parts = min(parts, end - start)
    size = (end - start) / parts
    cuts = {_best_break(text, start + int(size * n), int(size / 3)) for n in range(1, parts)}
    return list(_spans_between(text, [start, *sorted(cuts), end]))


def _best_break(text: str, near: int, reach: int) -> int:
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, near - reach, near + reach)]:
            return min(ends, key=lambda end: abs(end - near))
    return near


def _spans_between(text: str, cuts: list[int]) -> Iterator[Span]:
    for start, end in pairwise(cuts):
        piece = text[start:end]
        if not is_blank(piece):
            yield start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())
