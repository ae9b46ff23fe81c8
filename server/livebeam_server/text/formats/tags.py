"""HTML's tags and entities, which Markdown, subtitles and plain text hold too."""

import re
from html import unescape

from livebeam_server.text.formats.block import Span
from livebeam_server.text.formats.builder import Builder
from livebeam_server.text.formats.placing import Role


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


BLOCKS = _names(
    """address article aside base basefont blockquote body caption center col colgroup dd details
    dialog dir div dl dt fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6
    head header hr html iframe legend li link main menu menuitem meta nav noframes noscript ol
    optgroup option p param pre script search section select source style summary table tbody td
    textarea tfoot th thead title tr track ul"""
)
# The last three are XLIFF's.
INLINE = _names(
    """a abbr b bdi bdo big cite code data del dfn em font i ins kbd mark q s samp small span strike
    strong sub sup time tt u var g mrk pc"""
)
VOID = _names("area base br col embed hr img input link meta param source track wbr")
END_IS_OPTIONAL = _names("p li dt dd tr td th thead tbody tfoot option optgroup")
# Never translated. These stand for a word...
_CODE = _names("code kbd samp tt var math ph xliff:g")
# ...and these do not. XLIFF keeps another format's tags in the last three.
OPAQUE = _names("script style pre textarea svg rt rp bpt ept it")

# No part matches "<" outside quotes, so unclosed tags are not scanned again and again.
TAG = (
    r"<(?P<end>/)?(?P<name>[^\W\d][\w:.-]{0,50}|\d{1,3})(?=[\s/>])"
    r"""(?P<attributes>(?>=\s{0,99}"[^"]*"|=\s{0,99}'[^']*'|[^<>=]+|=){0,500})>"""
)
ENTITY = r"(?P<entity>&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z][\w.-]{0,40});)"
_asks_to_be_kept = re.compile(r"""\btranslate=["']?no\b|\bnotranslate\b""", re.IGNORECASE).search
_sentence_goes_on = re.compile(r"\s{0,99}(\w)").match
_NEARBY = 2000


def is_code(tag: re.Match[str]) -> bool:
    """Or is marked as not to be translated."""
    return tag["name"].lower() in _CODE or bool(_asks_to_be_kept(tag["attributes"][:_NEARBY]))


def end_nearby(tag: re.Match[str]) -> int | None:
    """Where the element ends, if that is soon."""
    closing = f"</{tag['name']}>"
    at = tag.string.find(closing, tag.end(), min(tag.end() + _NEARBY, tag.endpos))
    return at + len(closing) if at >= 0 else None


def add_entity(builder: Builder, span: Span) -> None:
    character = unescape(builder.source[span[0] : span[1]])
    if len(character) == 1:
        builder.character(character, span)
    else:  # one that the document's own DTD defines
        builder.verbatim(span)


def add_break(builder: Builder, span: Span) -> None:
    """A forced line break ends a sentence, unless a small letter follows."""
    following = _sentence_goes_on(builder.source, span[1])
    if following and following[1].islower():
        builder.mark(Role.SPACE, span)
    else:
        builder.finish()
