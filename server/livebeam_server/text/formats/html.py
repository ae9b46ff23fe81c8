"""HTML, and the XML whose text lies between tags, such as XLIFF's segments.

The standard library's parser gives no offsets, and cannot pause within a run of text.
"""

import re
from collections.abc import Generator, Iterator, Sequence
from html import escape

from livebeam_server.text.formats import tags
from livebeam_server.text.formats.block import Block, Blocks, Span
from livebeam_server.text.formats.builder import Builder
from livebeam_server.text.formats.marked import Syntax
from livebeam_server.text.formats.marks import Role, check_nesting
from livebeam_server.text.formats.scanning import find

_TOKEN = re.compile(
    rf"{tags.TAG}|{tags.ENTITY}|(?P<newline>[\r\n][ \t\r\n]{{0,4000}})"
    r"|(?P<aside><!--|<!\[CDATA\[|<[!?%])|.[^<&\r\n]{0,4000}"
)
_ASIDE_ENDS = {
    start: re.compile(re.escape(end))
    for start, end in {"<!--": "-->", "<![CDATA[": "]]>", "<!": ">", "<?": "?>", "<%": "%>"}.items()
}
_TAG_START = re.compile(r"</?[^\W\d][\w:.-]{0,50}")
_TAG_END = re.compile(">")
_text_follows = re.compile(r"[ \t]{0,9}[^<\s]").match


def _escapes(text: str, line_starts: Sequence[int]) -> Iterator[tuple[int, str]]:
    return ((found.start(), escape(found[0])) for found in re.finditer("[&<>]", text))


SYNTAX = Syntax(_escapes)


class HtmlReader:
    def __init__(self, source: str, *, paragraphs: bool, syntax: Syntax = SYNTAX) -> None:
        self._source = source
        self._paragraphs = paragraphs
        self._builder = Builder(source, syntax)
        self._containers: list[str] = []  # the open elements that no sentence crosses
        self._end = 0
        self._has_unclosed = False

    def read(self, span: Span) -> Blocks:
        position, self._end = span
        builder = self._builder
        while token := _TOKEN.match(self._source, position, self._end):
            position = token.end()
            if token["name"]:
                position = yield from self._tag(token)
            elif token["entity"]:
                tags.add_entity(builder, token.span())
            elif token["aside"]:
                ending = _ASIDE_ENDS[token["aside"]]
                _, position = yield from find(ending, self._source, position, self._end)
                add = builder.verbatim if token["aside"] in ("<?", "<%") else builder.point
                add((token.start(), position))
            elif not token["newline"]:
                builder.text(token.span())
            elif self._containers or (self._paragraphs and token[0].count("\n") < 2):
                builder.mark(Role.WRAP, token.span())
            else:  # outside all elements, each line is a string of its own
                yield builder.finish()
            yield builder.finish_if_full()
        yield builder.finish()

    def _tag(self, tag: re.Match[str]) -> Generator[Block | None, None, int]:
        """Returns where to read on."""
        builder, name = self._builder, tag["name"].lower()
        if name == "br":
            yield from tags.add_break(builder, tag.span())
        elif tag["end"]:
            if builder.is_open(name) or (name in tags.INLINE and name not in self._containers):
                builder.close(name, tag.span())
            else:
                yield builder.finish()
                self._leave(name)
        elif name in tags.VOID or tag["attributes"].endswith("/"):
            if name in tags.BLOCKS:
                yield builder.finish()
            builder.point(tag.span())
        elif end := (yield from self._end_if_untranslated(tag, name)):
            if name in tags.BLOCKS:
                yield builder.finish()
            (builder.point if name in tags.OPAQUE else builder.verbatim)((tag.start(), end))
            if name in tags.BLOCKS:
                yield builder.finish()
            return end
        elif self._is_inline(tag, name):
            builder.open(name, tag.span())
        else:
            yield builder.finish()
            self._enter(name, tag.start())
        return tag.end()

    def _is_inline(self, tag: re.Match[str], name: str) -> bool:
        """An element that HTML does not name is inline if there is text beside it."""
        if name in tags.BLOCKS or name in tags.INLINE:
            return name in tags.INLINE
        after = tags.end_nearby(tag) or tag.end()
        return self._builder.has_text or bool(_text_follows(self._source, after))

    def _enter(self, name: str, offset: int) -> None:
        for other in reversed(self._containers):
            if other not in tags.END_IS_OPTIONAL:
                break
            if other == name:
                self._leave(name)
                break
        self._containers.append(name)
        check_nesting(len(self._containers), self._source, offset)

    def _leave(self, name: str) -> None:
        if name in self._containers:
            while self._containers.pop() != name:
                pass

    def _end_if_untranslated(
        self, tag: re.Match[str], name: str
    ) -> Generator[None, None, int | None]:
        if not (name in tags.OPAQUE or tags.is_code(tag)):
            return None
        is_raw = name in ("script", "style", "textarea")
        position, depth = tag.end(), 1
        # To search the whole rest for each of many unclosed elements would take quadratic time.
        if self._has_unclosed and not is_raw:
            return tags.end_nearby(tag)
        while position < self._end:
            start, position = yield from find(_TAG_START, self._source, position, self._end)
            found = self._source[start:position].lower()
            depth += (found == f"<{name}" and not is_raw) - (found == f"</{name}")
            if not depth:
                return (yield from find(_TAG_END, self._source, position, self._end))[1]
            yield None
        self._has_unclosed = True
        return self._end if is_raw else None
