"""Markdown's blocks: CommonMark's, with GitHub's tables, tasks and footnotes, and front matter.

markdown-it gives no offsets within a line, and some texts take it quadratic time. The tests compare
this reader with it.
"""

import re
from dataclasses import replace
from functools import partial

from livebeam_server.text.formats import html, tags
from livebeam_server.text.formats.block import Block, Span, split
from livebeam_server.text.formats.builder import MAX_NESTING, Builder, check_nesting
from livebeam_server.text.formats.markdown_inline import InlineReader, escapes, normal_label
from livebeam_server.text.formats.marked import Syntax

_HEAD = 2000  # this much of a line decides what kind it is
_QUOTE = 0  # among the containers. A list's item is there as the width of its marker.

_quote = re.compile(" {0,3}> ?").match
_item = re.compile(r" {0,3}(?:[-+*]|(?P<number>\d{1,9})[.)])(?: {1,4}(?=\S)| |$)").match
_footnote = re.compile(r" {0,3}\[\^[^][\s]+\]: *").match
_rule = re.compile(r" {0,3}([-*_])(?: *+\1){2,}+ *").fullmatch
_underline = re.compile(r" {0,3}(?:=+|-+) *").fullmatch
_fence = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,}|\$\$(?= *$))").match
_heading = re.compile(r" {0,3}#{1,6}(?: +|$)").match
_HEADING_END = re.compile(r"[ \t]#+[ \t]*$")
_table_rule = re.compile(r" {0,3}(?=.*\|)\|?(?: *:?-+:? *(?:\||$))+ *").fullmatch
_CELL_END = re.compile(r"(?<!\\)\|")
_TITLE = r"""(?:".*"|'.*'|\(.*\))"""
_definition = re.compile(
    rf" {{0,3}}\[([^][]+)\]: *+(?:(?:<[^<>]*>|\S++)(?: +{_TITLE})?)? *"
).fullmatch
_rest_of_definition = re.compile(rf" *+(?:{_TITLE}|\S*[/#]\S*(?: +{_TITLE})?) *").fullmatch
_LABEL = re.compile(r"\[([^[]{0,999}?)\]:")
# GitHub's alerts, and the directives of site generators.
_directive = re.compile(r" {0,3}(?:\[![A-Za-z]+\][ \\]*$|:::|!!! )").match
_task = re.compile(r" *(?:\[[ xX]\] +)?").match
_front_matter = re.compile(
    r"\ufeff?(?:(?:---|\+\+\+)[ \t]*\r?\n(?=[\w\"' .-]{1,99}(?::\s| ?=)|#|\[)"
    r".*?\n(?:---|\+\+\+|\.\.\.)(?=[\r\n]|\Z))?",
    re.DOTALL,
).match
# How each kind of HTML block starts, and what ends it: a blank line, where nothing is given.
_HTML_BLOCKS = [
    (re.compile(" {0,3}" + start, re.IGNORECASE).match, end and re.compile(end, re.IGNORECASE))
    for start, end in [
        (r"<(?:pre|script|style|textarea)(?:[ >]|$)", "</(?:pre|script|style|textarea)>"),
        ("<!--", "-->"),
        (r"<\?", r"\?>"),
        (r"<!\[CDATA\[", r"\]\]>"),
        ("<![a-z]", ">"),
        (rf"</?(?:{'|'.join(sorted(tags.BLOCKS))})(?:[ >]|/>|$)", ""),
    ]
]
_lone_tag = re.compile(rf" {{0,3}}(?!<[\w+.-]+[:@]){tags.TAG} *").fullmatch


class MarkdownReader:
    def __init__(self, source: str) -> None:
        self._source = source
        self._builder = Builder(source, html.SYNTAX)
        self._labels = set(map(normal_label, _LABEL.findall(source)))  # of the defined links
        self._containers: list[int] = []
        # The open leaf is one of these.
        self._paragraph: list[Span] = []
        self._fence = ""
        self._html: Span | None = None
        self._html_end: re.Pattern[str] | None = None
        self._in_table = self._in_definition = False

    def read(self) -> list[Block]:
        front_matter = _front_matter(self._source)
        start = front_matter.end() if front_matter else 0
        for line in split(self._source, (start, len(self._source))):
            self._line(line)
        self._close_leaf()
        return self._builder.blocks

    def _line(self, line: Span) -> None:
        head = self._source[line[0] : min(line[1], line[0] + _HEAD)].expandtabs(4)
        column, depth = self._continued(head)
        is_continued = depth == len(self._containers)
        rest = head[column:]
        if is_continued and self._fence:
            if (fence := _fence(rest)) and fence[1].startswith(self._fence):
                self._fence = "" if fence.end() == len(rest.rstrip()) else self._fence
            return
        if is_continued and self._html and (self._html_end or rest.strip()):
            self._extend_html(line)
            return

        opened = self._opened(head, column, interrupts=is_continued and bool(self._paragraph))
        column = opened[-1][1] if opened else column
        rest = head[column:]
        if self._paragraph and not opened:
            if is_continued and (_underline(rest) or self._is_table_rule(rest)):
                header = None if _underline(rest) else self._paragraph.pop()
                self._close_leaf()
                if header:
                    self._in_table = True
                    self._row(header)
                return
            if rest.strip() and not _interrupts(rest):
                self._paragraph.append(self._from_column(line, head, column))
                return
        goes_on = is_continued and not opened and rest.strip() and not _interrupts(rest)
        if goes_on and self._in_table:
            self._row(self._from_column(line, head, column))
        elif not (goes_on and self._in_definition and _rest_of_definition(rest)):
            self._close_leaf()
            self._containers[depth:] = [container for container, _ in opened]
            check_nesting(len(self._containers), self._source, line[0])
            self._open_leaf(line, head, column)

    def _continued(self, head: str) -> tuple[int, int]:
        """The column after the markers of the containers that go on, and how many those are."""
        column, length = 0, len(head.rstrip())
        for depth, width in enumerate(self._containers):
            if width == _QUOTE:
                if not (quote := _quote(head, column)):
                    return column, depth
                column = quote.end()
            elif column >= length:  # a blank line goes on with every item up to the next quote
                rest = self._containers[depth:]
                return column, depth + (rest.index(_QUOTE) if _QUOTE in rest else len(rest))
            elif head[column : column + width].isspace():
                column += width
            else:
                return column, depth
        return column, len(self._containers)

    def _opened(self, head: str, column: int, *, interrupts: bool) -> list[tuple[int, int]]:
        """The containers that start on this line, each with the column after its marker."""
        opened = []
        while not _rule(head, column):
            if found := _quote(head, column):
                width = _QUOTE
            elif found := _item(head, column):
                is_empty = not head[found.end() :].strip()
                if interrupts and (is_empty or int(found["number"] or 1) != 1):
                    break
                width = len(found[0].rstrip()) + 1 if is_empty else len(found[0])
            elif found := _footnote(head, column):
                width = 4
            else:
                break
            column, interrupts = found.end(), False
            opened.append((width, column))
            if len(opened) > MAX_NESTING:
                break
        return opened

    def _open_leaf(self, line: Span, head: str, column: int) -> None:
        rest = head[column:]
        if not rest.strip() or rest.startswith("    ") or _rule(rest) or _directive(rest):
            return
        if fence := _fence(rest):
            self._fence = fence[1]
        elif heading := _heading(rest):
            start, end = self._from_column(line, head, column + heading.end())
            closing = _HEADING_END.search(self._source, max(start - 1, end - 99), end)
            self._inline([(start, max(closing.start(), start) if closing else end)])
        elif (ends := [end for starts, end in _HTML_BLOCKS if starts(rest)]) or _lone_tag(rest):
            self._html, self._html_end = (
                self._from_column(line, head, column),
                (ends[0] or None) if ends else None,
            )
            self._extend_html(line)
        elif _definition(rest):
            self._in_definition = True
        else:
            task = _task(head, column) if self._containers else None
            self._paragraph = [self._from_column(line, head, task.end() if task else column)]

    def _close_leaf(self) -> None:
        paragraph, block = self._paragraph, self._html
        self._paragraph, self._html, self._fence = [], None, ""
        self._in_table = self._in_definition = False
        if paragraph:
            self._inline(paragraph)
        elif block and _QUOTE not in self._containers:  # whose marks would be read as text
            self._builder.begin(replace(html.SYNTAX, needs_filler=True))
            html.HtmlReader(self._builder, paragraphs=True).read(block)

    def _extend_html(self, line: Span) -> None:
        assert self._html
        start = self._html[0]
        self._html = start, line[1]
        if self._html_end and self._html_end.search(self._source, max(start, line[0]), line[1]):
            self._close_leaf()

    def _is_table_rule(self, rest: str) -> bool:
        start, end = self._paragraph[-1]
        if not _table_rule(rest):
            return False
        header = self._source[start : min(end, start + 20 * _HEAD)].strip()
        columns = len(_CELL_END.split(header.removeprefix("|").removesuffix("|")))
        return columns == len(rest.strip().strip("|").split("|"))

    def _row(self, line: Span) -> None:
        for cell in split(self._source, line, _CELL_END):
            self._inline([cell], in_cell=True)

    def _inline(self, spans: list[Span], *, in_cell: bool = False) -> None:
        """Reads lines as one run, with spaces for whatever starts each line after the first."""
        pieces: list[str] = []
        position = spans[0][0]
        for start, end in spans:
            pieces += self._source[position:start].replace(">", " "), self._source[start:end]
            position = end
        content = "".join(pieces)
        has_links = "](" in content or "][" in content or (self._labels and "]" in content)
        also = "|".join([r"\|"] * in_cell + [r"[][]"] * bool(has_links))
        self._builder.begin(Syntax(partial(escapes, also=also), needs_filler=True))
        InlineReader(self._builder, content, spans[0][0], self._labels).read()

    def _from_column(self, line: Span, head: str, column: int) -> Span:
        """The line from its first visible character at or after a column."""
        column = len(head) - len(head[column:].lstrip(" "))
        if self._source.startswith(head[:column], line[0]):
            return line[0] + column, line[1]
        offset = reached = 0
        while reached < column:
            reached += 4 - reached % 4 if self._source[line[0] + offset] == "\t" else 1
            offset += 1
        return line[0] + offset, line[1]


def _interrupts(rest: str) -> bool:
    """Whether a line that starts so ends a paragraph."""
    if _rule(rest) or _fence(rest) or _heading(rest) or _directive(rest):
        return True
    return "<" in rest[:4] and any(starts(rest) for starts, _ in _HTML_BLOCKS)
