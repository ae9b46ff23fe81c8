"""What every format's reader gives, and the spans of text that it works with."""

import re
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from livebeam_server.common.errors import quoted

Span = tuple[int, int]  # in code points

_LINE_END = re.compile(r"\r\n?|\n")
_has_letter = re.compile(r"[^\W\d_]").search


class Link(NamedTuple):
    """A word of a translation, and text that it came from. A word may have several."""

    target: Span  # in the translation, before it is laid back
    source: Span  # in the block's text
    weight: float = 1.0  # its share of the word


class Edit(NamedTuple):
    """What is written in place of a span of the source."""

    span: Span
    text: str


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


@dataclass(slots=True)
class Reading:
    """All that a reader finds in a document."""

    source: str
    languages: tuple[str, str] = ("", "")  # from and to, where they are known
    blocks: list[Block] = field(default_factory=list)  # in the source's order
    # Texts of their own that may lie within a sentence, as an image's description does.
    asides: list[Block] = field(default_factory=list)
    # Changes outside any sentence's words, such as to a page's language, in the source's order.
    edits: list[Edit] = field(default_factory=list)
    # A warning for each text that people will see untranslated.
    omissions: dict[Span, str] = field(default_factory=dict)

    def replace(self, span: Span, text: str) -> None:
        insort(self.edits, Edit(span, text), key=_edit_order)

    def insert(self, offset: int, text: str) -> None:
        self.replace((offset, offset), text)

    def quote(self, span: Span, spellings: dict[str, str]) -> None:
        """Puts a value in double quotes, within which some characters are spelled otherwise."""
        self.insert(span[0], '"')
        for at in range(*span):
            if self.source[at] in spellings:
                self.replace((at, at + 1), spellings[self.source[at]])
        self.insert(span[1], '"')

    def omit(self, span: Span, reason: str) -> None:
        if _has_letter(self.source, *span):
            start, end = span = stripped(self.source, span)
            self.omissions[span] = f"{quoted(self.source[start:end])} was not translated: {reason}"

    def copy(self, gap: Span) -> str:
        """The output for a span between sentences. Insertions at its two ends belong to it."""
        return self._edited(gap, ())

    def copy_inside(self, span: Span) -> str:
        """The output for a tag or the like, without the insertions at its ends."""
        return self._edited(span, [(span[0], span[0]), (span[1], span[1])])

    def _edited(self, span: Span, ignored: Sequence[Span]) -> str:
        first = bisect_left(self.edits, span[0], key=lambda edit: edit.span[0])
        last = bisect_right(self.edits, span[1], key=lambda edit: edit.span[0])
        pieces, position = [], span[0]
        for (start, end), text in self.edits[first:last]:
            if position <= start and end <= span[1] and (start, end) not in ignored:
                pieces += [self.source[position:start], text]
                position = end
        return "".join(pieces) + self.source[position : span[1]]


def _edit_order(edit: Edit) -> tuple[int, bool, int]:
    """At one offset, insertions come first. An edit comes before those that it holds."""
    start, end = edit.span
    return start, end > start, -end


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
