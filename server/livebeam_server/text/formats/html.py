"""Cuts HTML into tokens as the WHATWG standard does, and XML as its own standard does.

No library's tokenizer gives offsets for both, or keeps a template's code in one piece.
"""

import re
from collections.abc import Iterator, Sequence

from livebeam_server.text.formats import tags
from livebeam_server.text.formats.attributes import declare_utf8
from livebeam_server.text.formats.block import Reading, Span
from livebeam_server.text.formats.builder import Builder
from livebeam_server.text.formats.elements import ElementReader
from livebeam_server.text.formats.marked import Syntax
from livebeam_server.text.formats.tokens import Token, syntax_with_entities, tag_token, tokens_of

_UNNAMED_ATTRIBUTE = re.sub(r"\((?!\?)", "(?:", tags.ATTRIBUTE)
_TEXT = rf"{tags.ENTITY}|(?P<newline>[\r\n][ \t\r\n]*)|.[^<&{{\r\n]*"


def _token_pattern(name: str, declarations: str) -> re.Pattern[str]:
    """A tag that the text ends in has no `shut`. Programs' strings have tags such as <0>."""
    return re.compile(
        rf"<(?P<end>/)?(?P<name>{name}[^ \t\n\r\f/>]*|\d{{1,3}}(?=/?>))"
        rf"(?P<attributes>(?:[ \t\n\r\f]+|/(?!>)|{_UNNAMED_ATTRIBUTE})*+)(?P<shut>/?>)?"
        rf"|(?P<template>{tags.TEMPLATE})"
        rf"|(?P<point><!--(?:-?>|.*?(?:--!?>|\Z))|{declarations}|<[!?/][^>]*>?)|{_TEXT}",
        re.DOTALL,
    )


_HTML_TOKEN = _token_pattern("[A-Za-z]", "</>")
_XML_TOKEN = _token_pattern(
    r"[^\W\d]", r"<!\[CDATA\[.*?(?:\]\]>|\Z)|<\?.*?(?:\?>|\Z)|<!DOCTYPE[^>[]*\[.*?(?:\]\s*>|\Z)"
)
_RAW_TOKEN = re.compile(rf"(?P<template>{tags.TEMPLATE})|{_TEXT}", re.DOTALL)
_SCRIPT_TOKEN = re.compile(r"<!(?=--)|-->|</?script(?=[ \t\n\r\f/>])", re.IGNORECASE)
_is_whole_comment = re.compile(r"<!--.*?(?:(?<=-)|--!)>|(?!<!--).*>", re.DOTALL).fullmatch
_is_shown_by_browsers = re.compile(r"<%|<\?[^>]*>.").match
_has_html = re.compile(r"</\w|/>|<br>|&\w+;").search
_xml_declaration = re.compile(
    r"""\ufeff?\s*<\?xml\s(?:[^>]*?encoding\s*=\s*["'](?P<encoding>[^"'>]*))?"""
).match
_root = re.compile(
    r"\ufeff?(?>\s+|<!--.*?-->|<\?.*?\?>|<!(?i:doctype)[^>]*>)*+<([\w:.]+)[\s>]", re.DOTALL
).match
_OF_HTML = tags.BLOCKS | tags.INLINE | tags.names("button label template video audio svg")
_SYNTAX = syntax_with_entities("&<>", needs_filler=False)


def read_html(reading: Reading, *, paragraphs: bool) -> None:
    source = reading.source
    declaration = _xml_declaration(source)
    if declaration and declaration["encoding"]:
        declare_utf8(reading, declaration.span("encoding"))
    root = found[1] if (found := _root(source)) else ""
    has_other_root = root.lower() not in _OF_HTML and source.rstrip().endswith(f"</{root}>")
    is_xml = bool(declaration) or has_other_root
    tokens = list(html_tokens(source, (0, len(source)), is_xml=is_xml))
    is_html = root in ("html", "svg") or not is_xml
    reader = ElementReader(reading, tokens, is_html=is_html, is_xml=is_xml, paragraphs=paragraphs)
    reader.read(Builder(reading, _SYNTAX))


def html_tokens(source: str, span: Span, *, is_xml: bool = False) -> Iterator[Token]:
    (position, end), svg_depth = span, 0
    is_xhtml = "http://www.w3.org/1999/xhtml" in source[:2000]
    while position < end:
        in_xml = is_xml or svg_depth > 0
        found = (_XML_TOKEN if in_xml else _HTML_TOKEN).match(source, position, end)
        assert found
        position = found.end()
        if in_xml and found[0].startswith("<![CDATA[") and found[0].endswith("]]>"):
            yield _cdata(source, (found.start() + len("<![CDATA["), position - len("]]>")))
        elif not found["shut"]:
            kind = "boundary" if found["name"] else found.lastgroup or "text"
            yield Token(kind, found.span(), excuse=_excuse(found))
        else:
            tag = tag_token(found)
            is_raw = tag.name in tags.RAW and (not in_xml or tag.name in ("script", "style"))
            if is_raw and tag.kind == "empty" and not (in_xml or is_xhtml):
                tag = tag._replace(kind="start")
            if tag.name == "svg":
                svg_depth = max(svg_depth + (tag.kind == "start") - (tag.kind == "end"), 0)
            yield tag
            if is_raw and tag.kind == "start":
                start, position = position, _raw_end(source, tag.name, position, end)
                yield from _raw_tokens(source, tag.name, (start, position), has_end=position < end)


def _excuse(token: re.Match[str]) -> str:
    if token["name"]:
        return "it lies in a tag that never ends"
    if token["point"] and not _is_whole_comment(token[0]):
        return "it lies in a comment that never ends"
    if token["template"] and _is_shown_by_browsers(token[0]):
        return "it looks like a template's code"
    return ""


def _raw_tokens(source: str, name: str, span: Span, *, has_end: bool) -> list[Token]:
    if not has_end:
        return [Token("boundary", span, excuse=f"it lies in a <{name}> that never ends")]
    return tokens_of(_RAW_TOKEN, source, span) if name in ("title", "textarea") else []


def _raw_end(source: str, name: str, start: int, end: int) -> int:
    if name != "script":
        closing = re.compile(rf"</{name}[ \t\n\r\f/>]", re.IGNORECASE).search(source, start, end)
        return closing.start() if closing and name != "plaintext" else end
    in_comment = in_other = False  # within a comment, a script may hold another's two tags
    for found in _SCRIPT_TOKEN.finditer(source, start, end):
        match found[0].lower():
            case "<!":
                in_comment = True
            case "-->":
                in_comment = in_other = False
            case "<script":
                in_other = in_comment
            case _ if in_other:
                in_other = False
            case _:
                return found.start()
    return end


def _cdata(source: str, content: Span) -> Token:
    """It holds either HTML, or text in which nothing is escaped."""
    if _has_html(source, *content):
        return Token("embedded", content, syntax=_SYNTAX, inner=[*html_tokens(source, content)])
    tokens = tokens_of(_RAW_TOKEN, source, content)
    return Token("embedded", content, syntax=Syntax(_escapes_in_cdata), inner=tokens)


def _escapes_in_cdata(text: str, line_starts: Sequence[int]) -> Iterator[tuple[int, str]]:
    return ((found.start(), "]]><![CDATA[>") for found in re.finditer(r"(?<=\]\])>", text))
