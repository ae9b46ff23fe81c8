"""What the readers cut a document into, and what a builder takes each piece for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from html import escape, unescape
from typing import NamedTuple

from livebeam_server.text.formats import tags
from livebeam_server.text.formats.block import Span
from livebeam_server.text.formats.builder import Builder
from livebeam_server.text.formats.marked import Syntax
from livebeam_server.text.formats.placing import Role

_sentence_goes_on = re.compile(r"\s{0,99}(\w)").match


class Token(NamedTuple):
    kind: str  # a case of `add_token`, or of the reader of elements
    span: Span
    name: str = ""  # a tag's, or what pairs two marks
    attributes: tags.Attributes | None = None  # of a start tag
    excuse: str = ""  # why a reader will see it untranslated
    syntax: Syntax | None = None  # of the text that it starts, or holds
    inner: Sequence["Token"] = ()  # of an aside


def tokens_of(pattern: re.Pattern[str], source: str, span: Span) -> list[Token]:
    """The name of the pattern's group gives each one's kind."""
    return [Token(one.lastgroup or "text", one.span()) for one in pattern.finditer(source, *span)]


def tag_token(tag: re.Match[str]) -> Token:
    name = tag["name"].lower()
    if tag["end"] and name != "br":
        return Token("end", tag.span(), name)
    kind = "empty" if tag["shut"] == "/>" else "start"
    return Token(kind, tag.span(), name, tags.attributes_of(tag))


def as_entity(character: str) -> str:
    return escape(character) if character in '&<>"' else f"&#{ord(character)};"


def _escapes(
    spellings: dict[str, str], text: str, line_starts: Sequence[int]
) -> Iterator[tuple[int, str]]:
    return ((at, spellings[one]) for at, one in enumerate(text) if one in spellings)


def syntax_with(spellings: dict[str, str], *, needs_filler: bool = True) -> Syntax:
    return Syntax(partial(_escapes, spellings), needs_filler)


def syntax_with_entities(special: Iterable[str], *, needs_filler: bool = True) -> Syntax:
    return syntax_with({one: as_entity(one) for one in special}, needs_filler=needs_filler)


def add_token(builder: Builder, token: Token) -> None:
    span, text = token.span, builder.source[token.span[0] : token.span[1]]
    match token.kind:
        case "text":
            builder.text(span)
        case "keyword":
            builder.text(span, text.capitalize())
        case "entity" if len(character := unescape(text)) == 1:
            builder.character(character, span)
        case "escaped":
            builder.character(text[-1], span)
        case "coded":  # as \u00e9 is
            builder.character(chr(int(text[2:], 16)), span)
        case "open":
            builder.open(token.name, span)
        case "close":
            builder.close(token.name, span)
        case "point":
            builder.point(span)
        case "space":
            builder.mark(Role.SPACE, span)
        case "wrap":
            builder.mark(Role.WRAP, span)
        case "break":
            add_break(builder, span)
        case "boundary":
            builder.finish(token.syntax)
        case "template" if tags.is_statement(text):
            builder.finish()
        case "aside":
            add_aside(builder, token.inner, token.syntax or builder.syntax)
        case _:  # such as code, or an entity that a document's own DTD defines
            builder.verbatim(span)
    if token.excuse:
        builder.reading.omit(span, token.excuse)
    builder.finish_if_full()


def add_aside(builder: Builder, tokens: Iterable[Token], syntax: Syntax) -> None:
    aside = builder.aside(syntax)
    for token in tokens:
        add_token(aside, token)
    aside.finish()


def add_break(builder: Builder, span: Span) -> None:
    """A forced line break ends a sentence, unless a small letter follows."""
    following = _sentence_goes_on(builder.source, span[1])
    if following and following[1].islower():
        builder.mark(Role.SPACE, span)
    else:
        builder.finish()
