"""Searches that pause, so that no stretch of a text is too long for the event loop."""

import re
from collections.abc import Generator, Iterator

from livebeam_server.text.formats.block import Span

_WINDOW = 1 << 15
_OVERLAP = 64
_LINE_END = re.compile(r"\r\n?|\n")


def find(
    pattern: re.Pattern[str], text: str, start: int, end: int | None = None
) -> Generator[None, None, Span]:
    """The first match, or the empty span at `end`. No match may be longer than _OVERLAP."""
    end = len(text) if end is None else end
    while start < end:
        found = pattern.search(text, start, min(start + _WINDOW + _OVERLAP, end))
        start += _WINDOW
        if found and found.start() < start:
            return found.span()
        if start < end:
            yield None
    return end, end


def lines(
    text: str, line_end: re.Pattern[str] = _LINE_END, start: int = 0
) -> Iterator[Span | None]:
    """Each line without its end, and a None wherever the caller may pause."""
    while start < len(text):
        end, following = yield from find(line_end, text, start)
        yield start, end
        start = following


def stripped(text: str, span: Span) -> Span:
    """Without its outer white space."""
    piece = text[span[0] : span[1]].rstrip()
    return span[0] + len(piece) - len(piece.lstrip()), span[0] + len(piece)
