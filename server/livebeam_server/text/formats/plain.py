"""Plain text: each line or tab-separated cell stands alone, or wrapped lines form paragraphs.

Strings from programs often hold a pair of tags, or a terminal's colour codes. Those go back around
the same words, but nothing is decoded or escaped.
"""

import re
from collections.abc import Sequence

from livebeam_server.text.formats import tags
from livebeam_server.text.formats.block import Laid, Link, Reading, Span, split, stripped
from livebeam_server.text.formats.builder import Builder
from livebeam_server.text.formats.marked import Syntax
from livebeam_server.text.formats.placing import Role
from livebeam_server.text.formats.tokens import add_break

_LINE_END = re.compile(r"\r\n?|[\n\v\f\x85\u2028\u2029]")
_CELL_END = re.compile(r"[\t\n\r\v\f\x85\u2028\u2029]")
# No part of a tag matches "<" outside quotes, so unclosed tags are not scanned again and again.
_TOKEN = re.compile(
    r"<(?P<end>/)?(?P<name>[^\W\d][\w:.-]{0,50}|\d{1,3})(?=[\s/>])"
    r"""(?P<attributes>(?>=\s{0,99}"[^"]*"|=\s{0,99}'[^']*'|[^<>=]+|=){0,500})>"""
    r"|(?P<colour>(?:\x1b\[[\d;:]{0,50}[mK]){1,9})|.[^<\x1b]*",
    re.DOTALL,
)
_ends_colour = re.compile(r"(?:\x1b\[(?:(?:0+|2[2-9]|[34]9);?)*[mK])+").fullmatch
_starts_item = re.compile(r"(?:[-*+•–]|\(?(?:\d{1,2}|[a-z])\)|\d{1,2}\.)\s").match
_has_word = re.compile(r"[^\W_]").search
_LONGEST_WRAPPED_LINE = 4000
_NEARBY = 2000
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


def read_cells(reading: Reading, span: Span) -> None:
    for start, end in split(reading.source, span, _CELL_END):
        cell = Cell(reading.source, (start, end))
        if "<" in cell.text or "\x1b" in cell.text:
            builder = Builder(reading, _SYNTAX)
            _add_line(builder, (start, end), end)
            builder.finish()
        elif cell.text:
            reading.blocks.append(cell)


def read_paragraphs(reading: Reading) -> None:
    """A paragraph ends at a blank line, a list's item, a table's row or a line with no words."""
    source, builder, end = reading.source, Builder(reading, _SYNTAX), 0
    for line in split(source, (0, len(source)), _LINE_END):
        text = ""
        if line[1] - line[0] <= _LONGEST_WRAPPED_LINE:
            line = stripped(source, line)
            text = source[line[0] : line[1]]
        is_prose = "\t" not in text and _has_word(text)
        if not is_prose or _starts_item(text):
            builder.finish()
        if not is_prose:
            read_cells(reading, line)
            continue
        if builder.has_text:
            builder.join_lines((end, line[0]))
        _add_line(builder, line, len(source))
        end = line[1]
    builder.finish()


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
    end = tag.end() if tag["end"] else _end_nearby(tag)
    if name == "br":
        add_break(builder, tag.span())
    elif name == "img" or tag["attributes"].endswith("/"):
        builder.point(tag.span())
    elif end is None:  # such as <your name>, or "a <b and c> d"
        builder.text(tag.span())
    elif not tag["end"] and end <= line_end and (name in tags.HIDDEN or _is_code(tag)):
        builder.verbatim((tag.start(), end))
        return end
    elif name in tags.BLOCKS:
        builder.finish()
    elif tag["end"]:
        builder.close(name, tag.span())
    else:
        builder.open(name, tag.span())
    return tag.end()


def _end_nearby(tag: re.Match[str]) -> int | None:
    """Where the element ends, if that is soon."""
    closing = f"</{tag['name']}>"
    at = tag.string.find(closing, tag.end(), min(tag.end() + _NEARBY, tag.endpos))
    return at + len(closing) if at >= 0 else None


def _is_code(tag: re.Match[str]) -> bool:
    """Or is marked as not to be translated."""
    asked = tags.asks_for_translation(tags.attributes_of(tag))
    return tag["name"].lower() in tags.CODE if asked is None else not asked
