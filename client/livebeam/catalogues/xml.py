"""XML as elements that know their place in the file, so that all else is kept byte for byte.

Expat expands no entity in text while it has a default handler, and reads no other file.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from html import escape
from itertools import groupby
from xml.parsers import expat

from livebeam.catalogues.units import Code, Role, Source, Text, plain
from livebeam.files import FileError

_MAX_DEPTH = 100
_TAG = re.compile(rb"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_ATTRIBUTE = re.compile(r"""\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
_ENCODING = re.compile(r"""\A(<\?xml[^>]*encoding\s*=\s*["'])(?!(?i:utf-8))[^"']*""")
_FORBIDDEN = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(eq=False)
class Element:
    data: bytes  # the whole file's
    tag: str
    attributes: dict[str, str]
    line: int
    parent: "Element | None"
    # The start and end of the start tag, and then those of the end tag.
    start: int
    inner_start: int
    inner_end: int = 0
    end: int = 0
    content: "list[str | Code | Element]" = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.tag.rpartition(":")[2]

    @property
    def raw(self) -> str:
        return self.data[self.start : self.end].decode()

    @property
    def opening(self) -> str:
        return self.data[self.start : self.inner_start].decode()

    @property
    def inner(self) -> str:
        return self.data[self.inner_start : self.inner_end].decode()

    @property
    def indent(self) -> str:
        """The line break and spaces before it, if it starts a line."""
        before = self.data[max(self.start - 200, 0) : self.start]
        return found[0].decode() if (found := re.search(rb"(?:\r\n?|\n)[ \t]*\Z", before)) else ""

    def children(self, *names: str) -> list["Element"]:
        elements = (one for one in self.content if isinstance(one, Element))
        return [one for one in elements if one.name in names or not names]

    def inherited(self, attribute: str) -> str:
        parents = self.parent.inherited(attribute) if self.parent else ""
        return self.attributes.get(attribute, parents)

    def around(self, inner: str, attributes: Mapping[str, str] | None = None) -> str:
        """The element with other content."""
        opening = with_attributes(self.opening, attributes or {})
        return f"{opening[:-1].removesuffix('/')}>{inner}</{self.tag}>"

    def pair(self, content: Iterator[str | Code]) -> Iterator[str | Code]:
        if self.inner:
            yield Code(self.opening, Role.OPEN)
            yield from content
            yield Code(f"</{self.tag}>", Role.CLOSE)
        else:
            yield Code(self.raw, Role.POINT)


class Document:
    """Edits are gathered, and `text` makes them."""

    def __init__(self, source: Source, root: str) -> None:
        self._data = _ENCODING.sub(r"\1UTF-8", source.text).encode()
        self._name = source.name
        self._edits: list[tuple[int, int, str]] = []
        self._open = [Element(self._data, "", {}, 0, None, 0, 0)]
        parser = self._parser = expat.ParserCreate("UTF-8")
        parser.specified_attributes = True
        parser.StartElementHandler, parser.EndElementHandler = self._enter, self._leave
        parser.CharacterDataHandler, parser.DefaultHandler = self._add_text, self._add_other
        parser.CommentHandler = lambda _: None
        try:
            parser.Parse(self._data, True)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            raise FileError(f"{source.name}, line {error.lineno}: not XML: {cause}") from None
        self.root = self._open[0].children()[0]
        if self.root.name != root:
            raise FileError(f"{source.name} has the root <{self.root.tag}>, and not <{root}>")

    def replace(self, element: Element, text: str) -> None:
        start = element.start - len(element.indent) * (not text)
        self._edits.append((start, element.end, text))

    def insert_after(self, element: Element, text: str) -> None:
        self._edits.append((element.end, element.end, element.indent + text))

    def append(self, parent: Element, texts: list[str]) -> None:
        """Only once for each parent."""
        children = parent.children()
        inner = "".join((children[-1].indent if children else "\n    ") + one for one in texts)
        if inner and parent.end == parent.inner_start:
            self._edits.append((parent.end - 2, parent.end, f">{inner}\n</{parent.tag}>"))
        elif inner:
            at = len(self._data[: parent.inner_end].rstrip())
            self._edits.append((at, at, inner))

    def set(self, element: Element, attributes: Mapping[str, str]) -> None:
        """Only once for each element."""
        end = element.inner_start - 1 - element.opening.endswith("/>")
        opening = with_attributes(self._data[element.start : end].decode() + ">", attributes)
        self._edits.append((element.start, end, opening[:-1]))

    def namespaces_lacking(self, other: "Document") -> dict[str, str]:
        """Those that the other's elements may need here."""
        names = other.root.attributes.keys() - self.root.attributes.keys()
        return {one: other.root.attributes[one] for one in sorted(names) if "xmlns:" in one}

    def text(self) -> str:
        pieces, position = [], 0
        for start, end, text in sorted(self._edits, key=lambda edit: edit[:2]):
            pieces += [self._data[position:start].decode(), text]
            position = end
        return "".join(pieces) + self._data[position:].decode()

    def _enter(self, tag: str, attributes: dict[str, str]) -> None:
        start, line = self._parser.CurrentByteIndex, self._parser.CurrentLineNumber
        if len(self._open) > _MAX_DEPTH:
            raise FileError(f"{self._name}, line {line}: elements may nest {_MAX_DEPTH} deep")
        element = Element(
            self._data, tag, attributes, line, self._open[-1], start, self._tag_end(start)
        )
        self._open[-1].content.append(element)
        self._open.append(element)

    def _leave(self, tag: str) -> None:
        element = self._open.pop()
        element.inner_end = element.end = element.inner_start
        if not element.opening.endswith("/>"):
            element.inner_end = self._parser.CurrentByteIndex
            element.end = self._tag_end(element.inner_end)

    def _tag_end(self, start: int) -> int:
        found = _TAG.match(self._data, start)
        assert found
        return found.end()

    def _add_text(self, text: str) -> None:
        self._open[-1].content.append(text)

    def _add_other(self, raw: str) -> None:
        if raw.startswith("&"):  # an entity of the file's own
            self._open[-1].content.append(Code(raw))


def with_attributes(opening: str, attributes: Mapping[str, str]) -> str:
    new = {name: f' {name}="{escape(value)}"' for name, value in attributes.items()}
    opening = _ATTRIBUTE.sub(lambda found: new.pop(found[1], found[0]), opening)
    end = len(opening) - 1 - opening.endswith("/>")
    return opening[:end] + "".join(new.values()) + opening[end:]


def joined(pieces: Iterator[str | Code]) -> Text:
    """With each run of text as one piece."""
    text: list[str | Code] = []
    for is_text, run in groupby(pieces, lambda one: isinstance(one, str)):
        same = list(run)
        text += ["".join(map(str, same))] if is_text else same
    return tuple(text)


def written(text: Text, like: Element) -> str:
    """As an element's content. It is a CDATA section if the source is."""
    if like.inner.strip().startswith("<![CDATA[") and all(isinstance(one, str) for one in text):
        inner = _FORBIDDEN.sub("", plain(text)).replace("]]>", "]]]]><![CDATA[>")
        return f"<![CDATA[{inner}]]>"
    return "".join(
        escape(_FORBIDDEN.sub("", one), quote=False).replace("\r", "&#13;")
        if isinstance(one, str)
        else one.raw
        for one in text
    )
