"""HTML's tags and entities, which Markdown, subtitles and plain text hold too."""

import re
from html.entities import html5
from typing import NamedTuple

from livebeam_server.text.formats.block import Span


def names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


BLOCKS = names(
    """address article aside base basefont blockquote body caption center col colgroup dd details
    dialog dir div dl dt fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6
    head header hr html iframe legend li link main menu menuitem meta nav noframes noscript ol
    optgroup option p param pre script search section select source style summary table tbody td
    textarea tfoot th thead title tr track ul"""
)
# The last three are XLIFF's.
INLINE = names(
    """a abbr b bdi bdo big cite code data del dfn em font i ins kbd mark q s samp small span strike
    nobr rb ruby strong sub sup time tt u var g mrk pc"""
)
VOID = names("area base br col embed hr img input link meta param source track wbr")
# These hold no tags, and end only at their own end tags.
RAW = names("script style xmp plaintext iframe noembed noframes title textarea")
# Never translated. The name of an MDX component starts with "mdx:". These stand for a word...
CODE = names("code kbd samp tt var math ph xliff:g mdx:code mdx:codeblock")
# ...and these do not. XLIFF keeps another format's tags in the last two.
HIDDEN = names("script style pre xmp iframe noembed noframes svg rt rp bpt ept")
IS_RUBY = "it is a ruby annotation, which belongs to the source's spelling"

# HTML knows its oldest names without their semicolons too.
_OLD_NAMES = "|".join(sorted((name for name in html5 if name[-1] != ";"), reverse=True))
ENTITY = (
    r"(?P<entity>&(?:#\d{1,7}(?!\d);?|#[xX][\da-fA-F]{1,6};?|[A-Za-z][\w.-]{0,40};"
    rf"|(?:{_OLD_NAMES})))"
)
# Of PHP, ERB, Jinja and their like.
TEMPLATE = (
    r"(?s:<\?(?:php|=)(?:(?!<\?).)*?\?>|<%(?:(?!<[%/]).)*?%>"
    r"|\{\{[^{}]{0,500}\}\}|\{%[^{}]{0,500}%\})"
)
# One that steers the template, as a condition does, and so stands for no word.
is_statement = re.compile(
    r"\{%|<%(?!=)|<\?php(?!\s+(?:echo|print))|\{\{-?\s*(?:[#/^]|[<%]\s*/|(?:if|else|end|range)\b)"
).match
# As the HTML standard reads one. A template may hold any character, and a quote may never close.
_IN_DOUBLE, _IN_SINGLE = (rf"(?:[^{quote}<{{]+|{TEMPLATE}|[<{{])*+" for quote in "\"'")
_SPACE = r" \t\n\r\f"
ATTRIBUTE = (
    rf"{TEMPLATE}|([^{_SPACE}/>][^{_SPACE}/>=]*)(?:[{_SPACE}]*+=[{_SPACE}]*+"
    rf"""(?:"({_IN_DOUBLE})"?|'({_IN_SINGLE})'?|((?:{TEMPLATE}|[^{_SPACE}>])*+)))?"""
)
_ATTRIBUTE = re.compile(ATTRIBUTE)


class Attribute(NamedTuple):
    value: str  # as it is written
    span: Span  # of the value
    quote: str


Attributes = dict[str, Attribute]


def attributes_of(tag: re.Match[str]) -> Attributes:
    found: Attributes = {}
    for one in _ATTRIBUTE.finditer(tag.string, *tag.span("attributes")):
        if group := one.lastindex:  # the name's, if it has no value
            span = one.span(group) if group > 1 else (one.end(), one.end())
            value = Attribute(tag.string[span[0] : span[1]], span, {2: '"', 3: "'"}.get(group, ""))
            found.setdefault(one[1].lower(), value)
    return found


def asks_for_translation(attributes: Attributes) -> bool | None:
    """None if the element leaves it to its parent."""
    if "class" in attributes and "notranslate" in attributes["class"].value.split():
        return False
    asked = attributes.get("translate") or attributes.get("its:translate")
    return {"": True, "yes": True, "no": False}.get(asked.value.lower()) if asked else None
