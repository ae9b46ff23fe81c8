"""Plain text: each line or tab-separated cell stands alone, or wrapped lines form paragraphs."""

import re
from collections.abc import Sequence

from livebeam_server.text.formats.block import Blocks, Laid, Link, Span
from livebeam_server.text.formats.offsets import Extract
from livebeam_server.text.formats.scanning import find, lines, stripped
from livebeam_server.text.words import ends_sentence, is_unspaced

_LINE_END = re.compile(r"\r\n?|[\n\v\f\x85\u2028\u2029]")
_CELL_END = re.compile(r"[\t\n\r\v\f\x85\u2028\u2029]")
_starts_item = re.compile(r"(?:[-*+•–]|\(?(?:\d{1,2}|[a-z])\)|\d{1,2}\.)\s").match
_has_word = re.compile(r"[^\W_]").search
_LONGEST_WRAPPED_LINE = 4000
# A longer paragraph is read as several, each of which ends with a sentence if it can.
_MANY_LINES, _MOST_LINES = 500, 1000


class Cell:
    """A line, or a part of one between tabs."""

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


class Paragraph(Cell):
    """Wrapped lines, whose translation is one line."""

    def __init__(self, source: str, wrapped: list[Span]) -> None:
        super().__init__(source, wrapped[0])
        self._extract = Extract()
        end = wrapped[0][0]
        for line in wrapped:
            if end < line[0]:
                self._extract.add(joint(source, (end, line[0])), (end, line[0]))
            self._extract.add(source[line[0] : line[1]], line)
            end = line[1]
        self.text = "".join(self._extract.pieces)

    def locate(self, span: Span) -> Span:
        return self._extract.locate(span)

    def copy(self, gap: Span) -> str:
        inside = max(gap[0], self._start)
        *ended, last = _LINE_END.split(self._source[inside : gap[1]])
        if ended:
            last = " ".join([ended[0].rstrip(), *map(str.strip, ended[1:]), last.lstrip()])
        return self._source[gap[0] : inside] + last


def joint(source: str, line_break: Span) -> str:
    """What stands for a break between wrapped lines: nothing in "well-known", or in Chinese."""
    start, end = line_break
    before, after = source[max(start - 2, 0) : start], source[end : end + 1]
    hyphenated = before[:1].isalpha() and before[1:] in ("-", "\xad") and after.isalpha()
    return "" if hyphenated or (is_unspaced(before[-1:]) and is_unspaced(after)) else " "


def read_cells(source: str, span: Span | None = None) -> Blocks:
    start, stop = span or (0, len(source))
    while start < stop:
        end, following = yield from find(_CELL_END, source, start, stop)
        yield Cell(source, (start, end)) if end > start else None
        start = following


def read_paragraphs(source: str) -> Blocks:
    """A paragraph ends at a blank line, a list's item, a table's row or a line with no words."""
    wrapped: list[Span] = []
    for line in lines(source, _LINE_END):
        yield None
        if line is None:
            continue
        is_prose = line[1] - line[0] <= _LONGEST_WRAPPED_LINE
        if is_prose:
            line = stripped(source, line)
            text = source[line[0] : line[1]]
            is_prose = "\t" not in text and bool(_has_word(text))
        if wrapped and (not is_prose or _starts_item(text) or _is_full(source, wrapped)):
            yield Paragraph(source, wrapped)
            wrapped = []
        if is_prose:
            wrapped.append(line)
        else:
            yield from read_cells(source, line)
    if wrapped:
        yield Paragraph(source, wrapped)


def _is_full(source: str, wrapped: list[Span]) -> bool:
    if len(wrapped) < _MANY_LINES:
        return False
    return len(wrapped) >= _MOST_LINES or ends_sentence(source[slice(*wrapped[-1])])
