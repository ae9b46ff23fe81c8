"""Plain text: each line or tab-separated cell stands alone, or wrapped lines form paragraphs.

Strings from programs often hold a pair of tags, or a terminal's colour codes. Those go back around
the same words, but nothing is decoded or escaped.
"""

import re
from collections.abc import Iterator, Sequence

from livebeam_server.text.formats import tags
from livebeam_server.text.formats.block import Block, Laid, Link, Span, split, stripped
from livebeam_server.text.formats.builder import Builder
from livebeam_server.text.formats.marked import Syntax
from livebeam_server.text.formats.placing import Role

_LINE_END = re.compile(r"\r\n?|[\n\v\f\x85\u2028\u2029]")
_CELL_END = re.compile(r"[\t\n\r\v\f\x85\u2028\u2029]")
_TOKEN = re.compile(
    rf"{tags.TAG}|(?P<colour>(?:\x1b\[[\d;:]{{0,50}}[mK]){{1,9}})|.[^<\x1b]*", re.DOTALL
)
_ends_colour = re.compile(r"(?:\x1b\[(?:(?:0+|2[2-9]|[34]9);?)*[mK])+").fullmatch
_starts_item = re.compile(r"(?:[-*+•–]|\(?(?:\d{1,2}|[a-z])\)|\d{1,2}\.)\s").match
_has_word = re.compile(r"[^\W_]").search
_LONGEST_WRAPPED_LINE = 4000
_SYNTAX = Syntax(joins_lines=True)


class Cell:
    """A line, or a part of one between tabs, with no tags."""

    verbatim: Sequence[Span] = ()

    def __init__(self, source: str, span: Span) -> None:
        self.text = source[span[0] : span[1]]
        self._source = source
        self._start = span[0]

    def locate(self, span: Span) -> Span:
        return self._start + span[0], self._start + span[1]

    def span_in_source(self, sentence: Span) -> Span:
        return self.locate(sentence)

    def copy(self, gap: Span) -> str:
        return self._source[gap[0] : gap[1]]

    def streams(self, sentence: Span) -> bool:
        return True

    def needs_links(self, sentence: Span) -> bool:
        return False

    def lay_back(self, sentence: Span, translation: str, links: Sequence[Link] = ()) -> Laid:
        return Laid(translation, lambda span: span)


def read_cells(source: str, span: Span | None = None) -> Iterator[Block]:
    for start, end in split(source, span or (0, len(source)), _CELL_END):
        cell = Cell(source, (start, end))
        if "<" in cell.text or "\x1b" in cell.text:
            builder = Builder(source, _SYNTAX)
            _add_line(builder, (start, end), end)
            builder.finish()
            yield from builder.blocks
        elif cell.text:
            yield cell


def read_paragraphs(source: str) -> list[Block]:
    """A paragraph ends at a blank line, a list's item, a table's row or a line with no words."""
    builder, end = Builder(source, _SYNTAX), 0
    for line in split(source, (0, len(source)), _LINE_END):
        text = ""
        if line[1] - line[0] <= _LONGEST_WRAPPED_LINE:
            line = stripped(source, line)
            text = source[line[0] : line[1]]
        is_prose = "\t" not in text and _has_word(text)
        if not is_prose or _starts_item(text):
            builder.finish()
        if not is_prose:
            builder.blocks += read_cells(source, line)
            continue
        if builder.has_text:
            builder.join_lines((end, line[0]))
        _add_line(builder, line, len(source))
        end = line[1]
    builder.finish()
    return builder.blocks


def _add_line(builder: Builder, line: Span, reach: int) -> None:
    """reach: how far on a tag may be closed."""
    position, end = line
    while position < end and (token := _TOKEN.match(builder.source, position, reach)):
        span = position, min(token.end(), end)
        if token["colour"]:
            _add_colour(builder, token)
        elif not token["name"] or token.end() > end:
            builder.text(span)
        else:
            span = position, _add_tag(builder, token, end)
        position = span[1]
        builder.finish_if_full()


def _add_colour(builder: Builder, code: re.Match[str]) -> None:
    if _ends_colour(code[0]):
        builder.close("colour code", code.span())
    elif builder.is_open("colour code"):
        builder.mark(Role.OPEN, code.span())
    else:
        builder.open("colour code", code.span())


def _add_tag(builder: Builder, tag: re.Match[str], line_end: int) -> int:
    """Returns where to read on."""
    name = tag["name"].lower()
    end = tag.end() if tag["end"] else tags.end_nearby(tag)
    if name == "br":
        tags.add_break(builder, tag.span())
    elif name == "img" or tag["attributes"].endswith("/"):
        builder.point(tag.span())
    elif end is None:  # such as <your name>, or "a <b and c> d"
        builder.text(tag.span())
    elif not tag["end"] and end <= line_end and (name in tags.OPAQUE or tags.is_code(tag)):
        builder.verbatim((tag.start(), end))
        return end
    elif name in tags.BLOCKS:
        builder.finish()
    elif tag["end"]:
        builder.close(name, tag.span())
    else:
        builder.open(name, tag.span())
    return tag.end()
