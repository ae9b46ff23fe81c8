"""What every format's reader gives, and the spans of text that it works with."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

Span = tuple[int, int]  # in code points

_LINE_END = re.compile(r"\r\n?|\n")


class Link(NamedTuple):
    """A word of a translation, and text that it came from. A word may have several."""

    target: Span  # in the translation, before it is laid back
    source: Span  # in the block's text
    weight: float = 1.0  # its share of the word


class Laid(NamedTuple):
    """A translation in the document's format: escaped, with its tags and line breaks."""

    text: str
    place: Callable[[Span], Span]  # from a span of the plain translation to its span in `text`


class Block(Protocol):
    """A run of plain text that no sentence crosses: a line, a cell, a paragraph, a run of cues.

    A `sentence` is a span of `text` without outer spaces. The source is the user's whole text.
    """

    @property
    def text(self) -> str:
        """Without tags, tabs or line breaks, and with entities decoded."""

    @property
    def verbatim(self) -> Sequence[Span]:
        """The spans of `text` that must come through unchanged, such as inline code, in order."""

    def locate(self, span: Span) -> Span:
        """Where these characters of `text` are in the source."""

    def span_in_source(self, sentence: Span) -> Span:
        """What the sentence's translation replaces: its characters, and the tags that may move."""

    def copy(self, gap: Span) -> str:
        """The output for the span of the source that leads up to one of this block's sentences."""

    def streams(self, sentence: Span) -> bool:
        """Whether the first words of a translation are laid back as they will be in the whole."""

    def needs_links(self, sentence: Span) -> bool: ...

    def lay_back(self, sentence: Span, translation: str, links: Sequence[Link] = ()) -> Laid: ...


def split(text: str, span: Span, separator: re.Pattern[str] = _LINE_END) -> Iterator[Span]:
    """The lines of the span without their ends, or its parts between other separators."""
    start, end = span
    for found in separator.finditer(text, start, end):
        yield start, found.start()
        start = found.end()
    if start < end:
        yield start, end


def stripped(text: str, span: Span) -> Span:
    """Without its outer white space."""
    piece = text[span[0] : span[1]].rstrip()
    return span[0] + len(piece) - len(piece.lstrip()), span[0] + len(piece)
