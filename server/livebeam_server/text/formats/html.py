"""HTML, and the XML whose text lies between tags, such as XLIFF's segments.

The standard library's parser gives no offsets.
"""

import re
from collections.abc import Iterator, Sequence
from html import escape

from livebeam_server.text.formats import tags
from livebeam_server.text.formats.block import Block, Span
from livebeam_server.text.formats.builder import Builder, check_nesting
from livebeam_server.text.formats.marked import Syntax
from livebeam_server.text.formats.placing import Role

_TOKEN = re.compile(
    rf"{tags.TAG}|{tags.ENTITY}|(?P<newline>[\r\n][ \t\r\n]*)"
    r"|(?P<template><\?.*?(?:\?>|\Z)|<%.*?(?:%>|\Z))"
    r"|(?P<aside><!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<![^>]*>?)|.[^<&\r\n]*",
    re.DOTALL,
)
_TAG_START = re.compile(r"</?[^\W\d][\w:.-]{0,50}")
_text_follows = re.compile(r"[ \t]{0,9}[^<\s]").match


def _escapes(text: str, line_starts: Sequence[int]) -> Iterator[tuple[int, str]]:
    return ((found.start(), escape(found[0])) for found in re.finditer("[&<>]", text))


SYNTAX = Syntax(_escapes)


def read_html(source: str, *, paragraphs: bool) -> list[Block]:
    builder = Builder(source, SYNTAX)
    HtmlReader(builder, paragraphs=paragraphs).read((0, len(source)))
    return builder.blocks


class HtmlReader:
    def __init__(self, builder: Builder, *, paragraphs: bool) -> None:
        self._builder, self._source = builder, builder.source
        self._paragraphs = paragraphs
        self._containers: list[str] = []  # the open elements that no sentence crosses
        self._end = 0
        self._has_unclosed = False

    def read(self, span: Span) -> None:
        position, self._end = span
        builder = self._builder
        while token := _TOKEN.match(self._source, position, self._end):
            position = token.end()
            if token["name"]:
                position = self._tag(token)
            elif token["entity"]:
                tags.add_entity(builder, token.span())
            elif token["template"]:
                builder.verbatim(token.span())
            elif token["aside"]:
                builder.point(token.span())
            elif not token["newline"]:
                builder.text(token.span())
            elif self._containers or (self._paragraphs and token[0].count("\n") < 2):
                builder.mark(Role.WRAP, token.span())
            else:  # outside all elements, each line is a string of its own
                builder.finish()
            builder.finish_if_full()
        builder.finish()

    def _tag(self, tag: re.Match[str]) -> int:
        """Returns where to read on."""
        builder, name = self._builder, tag["name"].lower()
        if name == "br":
            tags.add_break(builder, tag.span())
        elif tag["end"]:
            if builder.is_open(name) or (name in tags.INLINE and name not in self._containers):
                builder.close(name, tag.span())
            else:
                builder.finish()
                self._leave(name)
        elif name in tags.VOID or tag["attributes"].endswith("/"):
            if name in tags.BLOCKS:
                builder.finish()
            builder.point(tag.span())
        elif end := self._end_if_untranslated(tag, name):
            if name in tags.BLOCKS:
                builder.finish()
            (builder.point if name in tags.OPAQUE else builder.verbatim)((tag.start(), end))
            if name in tags.BLOCKS:
                builder.finish()
            return end
        elif self._is_inline(tag, name):
            builder.open(name, tag.span())
        else:
            builder.finish()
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

    def _end_if_untranslated(self, tag: re.Match[str], name: str) -> int | None:
        if not (name in tags.OPAQUE or tags.is_code(tag)):
            return None
        is_raw = name in ("script", "style", "textarea")
        # To search the whole rest for each of many unclosed elements would take quadratic time.
        if self._has_unclosed and not is_raw:
            return tags.end_nearby(tag)
        depth = 1
        for other in _TAG_START.finditer(self._source, tag.end(), self._end):
            found = other[0].lower()
            depth += (found == f"<{name}" and not is_raw) - (found == f"</{name}")
            if not depth:
                return self._source.find(">", other.end(), self._end) + 1 or self._end
        self._has_unclosed = True
        return self._end if is_raw else None
