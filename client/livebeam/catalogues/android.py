"""Android's string resources."""

import re
from collections.abc import Iterator

from livebeam.catalogues.units import Code, Languages, Source, Text, Translate, plural, single
from livebeam.catalogues.xml import Document, Element, joined, written

_TOKEN = re.compile(r'\\u[\da-fA-F]{4}|\\.|"|[ \t\r\n]+|[^\\" \t\r\n]+', re.DOTALL)
_ESCAPES = {"\n": r"\n", "\t": r"\t", "\\": "\\\\", "'": r"\'", '"': r"\""}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
_NEEDS_ESCAPE = re.compile(r"""[\0-\x1f\\'"]|(?<= ) """)
# A reference to another resource, a colour or a size.
_is_value = re.compile(r"\s*(?:[@?]\S+|#[\da-fA-F]+|[\d.]+(?:di?p|sp|px|pt)?)\s*").fullmatch


def languages(source: Source) -> Languages:
    return Languages(*[Document(source, "resources").root.attributes.get("tools:locale", "")] * 2)


def fill(source: Source, earlier: Source | None, tag: str, translate: Translate) -> str:
    given = Document(source, "resources")
    output = Document(earlier, "resources") if earlier else given
    done = {_key(one): one for one in output.root.children()} if earlier else {}
    added = []
    for entry in given.root.children():
        old = done.get(_key(entry))
        if old and old.attributes.get("translatable") == "false":
            output.replace(old, _translated(entry, translate))  # it is a copy, and may be stale
        elif old and (old.inner.strip() or not entry.inner.strip()):
            if entry.name == "string-array" and len(old.children()) != len(entry.children()):
                source.warnings[entry.line] = "the output has this array with another length"
        elif old or not earlier:
            output.replace(old or entry, _translated(entry, translate) or (old.raw if old else ""))
        elif "name" in entry.attributes:
            added.append(_translated(entry, translate))
    locale = {"tools:locale": tag} if "tools:locale" in output.root.attributes else {}
    output.set(output.root, locale | output.namespaces_lacking(given))
    output.append(output.root, list(filter(None, added)))
    return output.text()


def _key(entry: Element) -> tuple[str, ...]:
    kind = entry.attributes.get("type", entry.name).removeprefix("string-")
    return kind, entry.attributes.get("name", ""), entry.attributes.get("product", "")


def _translated(entry: Element, translate: Translate) -> str:
    """Nothing if it cannot be translated, so that the app shows its default."""
    kind, items, place = _key(entry)[0], entry.children("item"), f"line {entry.line}"
    if "false" in (entry.inherited("translatable"), entry.attributes.get("translate")):
        return entry.raw
    if kind == "string":
        return _string(entry, translate)
    if kind == "array" and items:
        texts = [_string(item, translate) for item in items]
    elif kind == "plurals" and items and not all(_is_value(item.inner) for item in items):
        forms = {item.attributes.get("quantity", "other"): _text(item) for item in items}
        texts = [
            items[-1].around(_written(text, items[-1]), {"quantity": quantity})
            for quantity, text in (translate(plural(forms), place) or {}).items()
        ]
    else:
        return entry.raw
    inner = "".join(items[0].indent + text for text in texts)
    end = entry.inner[len(entry.inner.rstrip()) :]
    return entry.around(inner + end) if texts and all(texts) else ""


def _string(element: Element, translate: Translate) -> str:
    if _is_value(element.inner) or not element.inner.strip():
        return element.raw
    forms = translate(single(*_text(element)), f"line {element.line}")
    return element.around(_written(forms[""], element)) if forms else ""


def _pieces(element: Element) -> Iterator[str | Code]:
    for one in element.content:
        if not isinstance(one, Element):
            yield one
        elif one.name == "g":  # xliff:g, which marks what is not translated
            yield Code(one.raw)
        else:
            yield from one.pair(_pieces(one))


def _text(element: Element) -> Text:
    """As the app gets it: outside double quotes, a run of white space is one space."""
    pieces, is_quoted = list(joined(_pieces(element))), False
    for at, piece in enumerate(pieces):
        if isinstance(piece, str):
            piece = piece.lstrip(" \t\r\n") if not at else piece
            piece = piece.rstrip(" \t\r\n") if at == len(pieces) - 1 else piece
            characters = []
            for token in _TOKEN.findall(piece):
                if token == '"':
                    is_quoted = not is_quoted
                elif token[0] == "\\":
                    is_number = len(token) > 2
                    plain = chr(int(token[2:], 16)) if is_number else token[1]
                    characters.append(_UNESCAPES.get(token, plain))
                else:
                    characters.append(" " if token[0] in "\t\r\n " and not is_quoted else token)
            # An emoji may be written as two escapes.
            halves = "".join(characters).encode("utf-16", "surrogatepass")
            pieces[at] = halves.decode("utf-16", "replace")
    return tuple(pieces)


def _written(text: Text, like: Element) -> str:
    def escape(found: re.Match[str]) -> str:
        return _ESCAPES.get(found[0], f"\\u{ord(found[0]):04x}")

    pieces = [
        _NEEDS_ESCAPE.sub(escape, one) if isinstance(one, str) else one
        for one in joined(iter(text))
    ]
    for at, edge in ((0, r"\A[ @?]"), (-1, r" \Z")):
        if pieces and isinstance(piece := pieces[at], str):
            pieces[at] = re.sub(edge, escape, piece)
    return written(tuple(pieces), like)
