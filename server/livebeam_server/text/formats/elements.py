"""Decides, by the elements that a token lies in, whether it is translated and in which sentence.

turbohtml builds the standard's tree, in which end tags may be implied. It gives no offsets for
text, so it is given an outline of the document, with each text's number in place of the text.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import turbohtml

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.text.formats import attributes, tags
from livebeam_server.text.formats.block import Reading
from livebeam_server.text.formats.builder import Builder
from livebeam_server.text.formats.placing import Role
from livebeam_server.text.formats.tokens import Token, add_break, add_token

MAX_NESTING = 500  # the parser flattens what lies a little deeper, as browsers do
_TAGS = ("start", "empty", "end")
_MARKS = ("open", "close", "point", "space", "wrap", "newline", "break", "boundary")
_SVG_TEXTS = tags.names("title desc text foreignobject")
_ALWAYS_INLINE = (tags.INLINE | tags.CODE | tags.HIDDEN) - tags.BLOCKS
_TEXT_NUMBER = re.compile(r"#(\d+);")
_is_doctype = re.compile("<!doctype html", re.IGNORECASE).match
_text_follows = re.compile(r"[ \t]{0,9}[^<\s]").match
_link_follows = re.compile(r"\s{0,200}<a\s", re.IGNORECASE).match


class _Scope(NamedTuple):
    """What an element says of its content, or takes from its parent."""

    is_wanted: bool = True
    is_code: bool = False
    excuse: str = ""  # why it is not translated, though it is wanted and is no code
    in_svg: bool = False
    depth: int = 0
    block: str = ""  # the name of the nearest element that is not inline

    @property
    def is_translated(self) -> bool:
        return self.is_wanted and not self.is_code and not self.excuse

    def within(self, name: str, asked: str, language: str) -> "_Scope":
        """asked: "yes", "no" or nothing. language: "own", "other" or nothing."""
        shows_text = asked == "yes" or name == "rt" or (self.in_svg and name in _SVG_TEXTS)
        excuse = {"own": "", "other": "it is marked as being in another language"}
        return _Scope(
            is_wanted=asked == "yes" if asked else self.is_wanted,
            is_code=not shows_text and (self.is_code or name in tags.CODE or name in tags.HIDDEN),
            excuse=tags.IS_RUBY if name == "rt" else excuse.get(language, self.excuse),
            in_svg=self.in_svg or name == "svg",
            depth=self.depth + 1,
            block=self.block if name in _ALWAYS_INLINE else name,
        )


class ElementReader:
    def __init__(
        self,
        reading: Reading,
        tokens: Sequence[Token],
        *,
        is_html: bool = True,
        is_xml: bool = False,
        paragraphs: bool = True,
    ) -> None:
        """is_html: whether names mean what they do in HTML. XHTML is both."""
        self._reading, self._tokens, self._paragraphs = reading, tokens, paragraphs
        self._is_html, self._is_xml = is_html, is_xml
        self._own_languages = {reading.languages[0].partition("-")[0]}
        # By the numbers of tokens: the scope that each lies in, and each start tag's end tag.
        self._scopes: dict[int, _Scope] = {}
        self._ends: dict[int, int] = {}
        self._find_scopes()
        self._scope = _Scope()
        self._inline_ends: set[int] = set()

    def read(self, builder: Builder, first: int = 0, last: int | None = None) -> None:
        index, last = first, len(self._tokens) if last is None else last
        while index < last:
            token = self._tokens[index]
            self._scope = self._scopes.get(index, self._scope)
            if token.kind == "end":
                self._end_tag(builder, token, index)
            elif token.kind in _TAGS:
                index = self._start_tag(builder, token, index, last)
            else:
                self._content(builder, token)
            builder.finish_if_full()
            index += 1
        builder.finish()

    def _find_scopes(self) -> None:
        pieces = list(self._outline())
        numbers = {at: index for index, at in enumerate(accumulate(map(len, pieces), initial=0))}
        root = turbohtml.parse(
            "".join(pieces), source_locations=True, allow_declarative_shadow_roots=False
        )
        pending: list[tuple[turbohtml.Node, _Scope]] = [(root, _Scope())]
        while pending:
            node, scope = pending.pop()
            if isinstance(node, turbohtml.Text):
                self._scopes |= {int(number): scope for number in _TEXT_NUMBER.findall(node.text)}
            elif isinstance(node, turbohtml.Element) and "lang" in node.attrs:  # or it is implied
                if place := node.source_location:
                    self._scopes[start := numbers.get(place.start_tag.start_offset, -1)] = scope
                    if place.end_tag and (end := numbers.get(place.end_tag.start_offset)):
                        self._ends[start], self._scopes[end] = end, scope
                asked, language = (str(node.attrs[name] or "") for name in ("translate", "lang"))
                scope = scope.within(node.tag.lower().removeprefix("x-"), asked, language)
            pending += ((child, scope) for child in node.children)

    def _outline(self) -> Iterator[str]:
        is_first = True
        for index, token in enumerate(self._tokens):
            if token.kind not in _TAGS:
                if _is_doctype(self._reading.source, *token.span):
                    yield "<!doctype html>"
                else:
                    yield f"#{index};" if self._is_text(token) else " "
                continue
            # HTML has no rules for such a name, so the element ends only where it says so.
            name = f"x-{token.name}" if self._is_xml or token.name[0].isdigit() else token.name
            if token.kind == "end":
                yield f"</{name}>"
                continue
            if token.name in ("html", "body") or (self._is_xml and is_first):
                self._own_languages.add(self._language(token))
            is_first = False
            start = '<{} translate="{}" lang="{}">'.format(name, *self._says(token))
            yield f"{start}</{name}>" if self._is_empty(token) else start

    def _is_text(self, token: Token) -> bool:
        start, end = token.span
        return token.kind not in _MARKS and not self._reading.source[start:end].isspace()

    def _is_empty(self, tag: Token) -> bool:
        return tag.kind == "empty" or (self._is_html and tag.name in tags.VOID)

    def _language(self, tag: Token) -> str:
        return attributes.language_of(tag, is_html=self._is_html)

    def _says(self, tag: Token) -> tuple[str, str]:
        """The arguments of `_Scope.within`."""
        asked, language = tags.asks_for_translation(tag.attributes or {}), self._language(tag)
        whose = "own" if language in self._own_languages else "other"
        return {True: "yes", False: "no", None: ""}[asked], whose if language else ""

    def _content(self, builder: Builder, token: Token) -> None:
        scope, text = self._scope, builder.source[token.span[0] : token.span[1]]
        if self._is_text(token) and not scope.is_translated:
            builder.finish()
            if scope.is_wanted and not scope.is_code:
                self._reading.omit(token.span, scope.excuse)
        elif token.kind == "embedded":
            builder.finish()
            reader = ElementReader(self._reading, token.inner)
            reader.read(builder.aside(token.syntax or builder.syntax))
        elif token.kind == "newline":
            # Outside all elements, each line is a string of its own.
            wraps = scope.block or (self._paragraphs and text.count("\n") < 2)
            kind = "wrap" if wraps and scope.block != "textarea" else "boundary"
            add_token(builder, Token(kind, token.span))
        else:
            add_token(builder, token)

    def _start_tag(self, builder: Builder, tag: Token, index: int, last: int) -> int:
        """Returns the number of the last token that it has read."""
        outer = self._scope
        own = outer.within(tag.name, *self._says(tag))
        self._read_attributes(builder, tag, own)
        if tag.excuse:
            self._reading.omit(tag.span, tag.excuse)
        if self._is_empty(tag):
            if tag.name == "br":
                add_break(builder, tag.span)
            else:
                add_token(
                    builder, Token("boundary" if tag.name in tags.BLOCKS else "point", tag.span)
                )
            return index

        if own.depth > MAX_NESTING:
            line = builder.source.count("\n", 0, tag.span[0]) + 1
            message = f"elements may nest {MAX_NESTING} deep, and on line {line} they nest deeper"
            raise RequestError(Reason.TOO_LARGE, message, "text")
        self._scope, end = own, self._end_of(index)
        is_inline = outer.is_translated and self._is_inline(builder, tag, end)
        if is_inline and own.is_translated:
            builder.open(tag.name, tag.span)
            self._inline_ends.add(end)
        elif is_inline and index < end < last and not self._has_leaf(index, end):
            whole = tag.span[0], self._tokens[end].span[1]
            if tag.name in ("rt", "rp"):
                builder.mark(Role.POINT, whole)
            else:
                (builder.point if tag.name in tags.HIDDEN else builder.verbatim)(whole)
            self.read(builder.aside(builder.syntax), index + 1, end + 1)
            self._scope = outer
            return end
        else:
            builder.finish()
            has_no_end = end == index and index in self._scopes and tag.name not in tags.RAW
            if outer.is_translated and own.is_code and has_no_end:
                self._reading.omit(tag.span, "it has no end tag, which makes what follows it code")
        return index

    def _end_of(self, start: int) -> int:
        """The number of the element's last token, or its first where that is not known."""
        end = self._ends.get(start, start)
        if end == start and self._tokens[start].name in ("rt", "rp"):
            while end + 1 < len(self._tokens) and self._tokens[end + 1].kind not in _TAGS:
                end += 1
        return end

    def _has_leaf(self, start: int, end: int) -> bool:
        return any(one.kind == "boundary" and one.syntax for one in self._tokens[start:end])

    def _is_inline(self, builder: Builder, tag: Token, end: int) -> bool:
        """An element that HTML does not name is inline if there is text beside it."""
        if tag.name in tags.BLOCKS or tag.name in _ALWAYS_INLINE:
            return tag.name in _ALWAYS_INLINE
        return builder.has_text or bool(_text_follows(builder.source, self._tokens[end].span[1]))

    def _end_tag(self, builder: Builder, tag: Token, index: int) -> None:
        is_stray = index not in self._scopes
        if index not in self._inline_ends and not (is_stray and tag.name in tags.INLINE):
            builder.finish()
            return
        between_links = tag.name == "a" and _link_follows(builder.source, tag.span[1])
        is_in_menu = between_links and not builder.has_text_outside()
        builder.close(tag.name, tag.span)
        if is_in_menu:
            builder.finish()  # the links of a menu are no sentence

    def _read_attributes(self, builder: Builder, tag: Token, own: _Scope) -> None:
        if tag.name == "meta":
            attributes.declare_charset(self._reading, tag)
        if own.is_wanted and self._is_html:
            attributes.read_texts(builder, tag, own.excuse)
        elif own.is_translated:
            attributes.omit_texts(self._reading, tag)
        if own.is_translated:
            attributes.declare_language(self._reading, tag, is_html=self._is_html)
