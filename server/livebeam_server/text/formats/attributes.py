"""A start tag's attributes: those that people read, and those that say how the text is written."""

import re
from collections.abc import Iterator

from livebeam_server.text.formats import tags
from livebeam_server.text.formats.block import Reading, Span
from livebeam_server.text.formats.builder import Builder
from livebeam_server.text.formats.tags import Attribute, names
from livebeam_server.text.formats.tokens import Token, add_aside, syntax_with_entities, tokens_of
from livebeam_server.text.languages.tags import script_of

_ON_ANY_ELEMENT = names(
    "title aria-label aria-description aria-placeholder aria-roledescription aria-valuetext"
)
_ON_COMPONENTS = names("alt caption description label text")
_BY_ELEMENT = {
    "a": names("download"),
    "area": names("alt download"),
    "img": names("alt"),
    "input": names("alt placeholder"),
    "optgroup": names("label"),
    "option": names("label"),
    "textarea": names("placeholder"),
    "th": names("abbr"),
    "track": names("label"),
}
_METADATA = names(
    """application-name description keywords og:title og:description og:image:alt twitter:title
    twitter:description twitter:image:alt"""
)
_RIGHT_TO_LEFT = names("Adlm Arab Hebr Mand Nkoo Rohg Samr Syrc Thaa")
# In a value, a name with no semicolon is no entity before a letter, a digit or "=".
_VALUE_TOKEN = re.compile(
    rf"(?P<template>{tags.TEMPLATE})|(?:{tags.ENTITY}(?:(?<=[;\d])|(?![A-Za-z\d=])))"
    r"|(?P<wrap>[\r\n]\s*)|.[^&<{\r\n]*",
    re.DOTALL,
)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([^\s"';]+)""", re.IGNORECASE)
_plain_content = re.compile("[^<{]*+(?=<|$)").match


def read_texts(builder: Builder, tag: Token, excuse: str) -> None:
    """excuse: why the element's texts are not translated, if they are not."""
    reading = builder.reading
    for (value, span, quote), own_excuse in _texts_among(tag):
        if excuse or own_excuse:
            reading.omit(span, excuse or own_excuse)
            continue
        if not quote:  # its translation may have spaces
            reading.quote(span, {'"': "&quot;"})
        # In Markdown, a bar may end a table's cell, and a ">" a tag.
        special = "&<" + (quote or '"') + "".join(one for one in "|>" if one not in value)
        tokens = tokens_of(_VALUE_TOKEN, builder.source, span)
        add_aside(builder, tokens, syntax_with_entities(special))
    if tag.name == "option" and not excuse and "value" not in (tag.attributes or {}):
        # With no value, a form would send the option's text, which is about to change.
        content = _plain_content(builder.source, tag.span[1])
        if content and (sent := " ".join(content[0].replace('"', "&quot;").split())):
            _add_attribute(reading, tag, f'value="{sent}"')


def omit_texts(reading: Reading, tag: Token) -> None:
    """In other XML, only its own program knows whether such a value is a text or a key."""
    for name, one in (tag.attributes or {}).items():
        if name.rpartition(":")[2] in _ON_COMPONENTS | {"title"}:
            reading.omit(one.span, "it is an attribute, and the file is not HTML")


def _texts_among(tag: Token) -> Iterator[tuple[Attribute, str]]:
    """Those that people read, each with the reason why it is not translated, if there is one."""
    listed = _ON_COMPONENTS if tag.name.startswith("mdx:") else _BY_ELEMENT.get(tag.name, ())
    excuses = dict.fromkeys(_ON_ANY_ELEMENT.union(listed), "")
    own, kind = tag.attributes or {}, _lower(tag, "type")
    if tag.name == "meta" and _METADATA & {_lower(tag, "name"), _lower(tag, "property")}:
        excuses["content"] = ""
    elif tag.name == "input" and kind in ("button", "reset", "submit", "search", "text", ""):
        is_label = kind in ("button", "reset") or (kind == "submit" and "name" not in own)
        excuses["value"] = "" if is_label else "the form sends it to its server"
    elif tag.name == "iframe":
        excuses["srcdoc"] = "it is a page within an attribute"
    for name, one in own.items():
        is_jsx = not one.quote and one.value.startswith("{")
        if name in excuses and one.value and not is_jsx:
            yield one, excuses[name]


def language_of(tag: Token, *, is_html: bool) -> str:
    """Without its script or region. In other XML, `lang` may name anything."""
    language = re.split("[-_]", _lower(tag, "xml:lang", "lang" * is_html))[0]
    return language if language.isalpha() and len(language) <= 3 else ""


def declare_language(reading: Reading, tag: Token, *, is_html: bool) -> None:
    """For an element whose text is translated."""
    (source, target), own = reading.languages, tag.attributes or {}
    if not target or tag.name == "link":
        return
    is_header = _lower(tag, "http-equiv") == "content-language"
    declaring = ("xml:lang", "lang" * is_html, "content" * is_header)
    declared = [own[name] for name in declaring if re.fullmatch(r"[\w, -]+", _lower(tag, name))]
    for one in declared:
        reading.replace(one.span, target)

    if not is_html or tag.name in ("bdo", "meta"):
        return
    if given := _lower(tag, "dir"):
        # Below the root, a direction against the source's own is there for a reason.
        is_root = tag.name in ("html", "body") and given in ("ltr", "rtl")
        if given != _direction(target) and (is_root or given == _direction(source)):
            reading.replace(own["dir"].span, _direction(target))
    elif (declared or tag.name == "html") and _direction(target) == "rtl":
        _add_attribute(reading, tag, 'dir="rtl"')


def declare_charset(reading: Reading, meta: Token) -> None:
    own = meta.attributes or {}
    if "charset" in own:
        declare_utf8(reading, own["charset"].span)
    is_content_type = _lower(meta, "http-equiv") == "content-type" and "content" in own
    if is_content_type and (found := _CHARSET.search(reading.source, *own["content"].span)):
        declare_utf8(reading, found.span(1))


def declare_utf8(reading: Reading, name: Span) -> None:
    """Which the output always is."""
    if reading.source[name[0] : name[1]].lower() not in ("utf-8", ""):
        reading.replace(name, "utf-8")


def _add_attribute(reading: Reading, tag: Token, attribute: str) -> None:
    reading.insert(tag.span[0] + len(f"<{tag.name}"), f" {attribute}")


def _lower(tag: Token, *either: str) -> str:
    """The value of the first of these that is there."""
    own = tag.attributes or {}
    return next((own[name].value for name in either if name in own), "").strip().lower()


def _direction(language: str) -> str:
    return "rtl" if script_of(language) in _RIGHT_TO_LEFT else "ltr"
