"""The inside of a Markdown paragraph, heading or cell: emphasis, links, code and tags."""

import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache

from livebeam_server.text.formats import tags
from livebeam_server.text.formats.block import Blocks, Span
from livebeam_server.text.formats.builder import Builder
from livebeam_server.text.formats.marks import Role

_TOKEN = re.compile(
    r"(?P<hard>(?:\\| {2,99})(?:\r\n?|\n))|(?P<wrap> ?(?:\r\n?|\n))|(?P<escaped>\\[!-/:-@\[-`{-~])"
    r"|(?P<ticks>`{1,200})|(?P<run>\*{1,200}|_{1,200}|~{1,200})"
    r"|(?P<point>\[\^[^][\s]{1,99}\]|<!--.{0,2000}?-->|\{#[\w-]{1,99}\})"
    r"|(?P<verbatim><[A-Za-z][\w+.-]{0,31}[:@][^<>\s]{0,2000}>|\[\[[^][\n]{1,200}\]\]"
    r"|\b(?:https?://|www\.)(?:[^\s<>()\[\]]|\([^\s()]{0,99}\)){1,2000}(?<![.,:;!?*_~'\"])"
    r"|\{\{[^{}]{0,500}\}\}|\{%[^{}]{0,500}%\}|\$\$[^$]{1,1000}\$\$"
    r"|(?<!\w)\$(?![\s\d])[^$\n]{1,200}(?<!\s)\$(?!\d))"
    rf"|(?P<opener>!?\[)|(?P<closer>\])|{tags.TAG}|{tags.ENTITY}"
    r"|.(?:(?! {2}| [\r\n]|\bhttps?://|\bwww\.)[^\\\r\n`*_~\[\]<&!{$]){0,2000}",
    re.DOTALL,
)
_IN_PARENTHESES = r"\((?>[^\s()]+|\([^\s()]*\)){0,9}\)"
_link_target = re.compile(
    rf"\(\s{{0,99}}(?:<[^<>\n]*>|(?>[^\s()\\]+|\\.|{_IN_PARENTHESES}){{0,99}})"
    r"""(?:\s{1,99}(?:"(?:[^"\\]|\\.){0,999}"|'(?:[^'\\]|\\.){0,999}'|\([^()]{0,999}\)))?\s{0,99}\)"""
    r"|\[[^][]{1,999}\]"
).match
_SPECIAL = re.compile(
    r"[*`]|\\(?![^\W_])|(?<![^\W_])_|_(?![^\W_])|~(?=~)|(?<=~)~|<(?=[A-Za-z/!?])|&(?=#?\w+;)"
    r"|\](?=[(\[:])"
)
_starts_block = re.compile(r"(?:\d{1,9}(?=[.)](?:\s|$))|(?=>|(?:[-+]|#+|[-=]+)(?:\s|$)))").match
_LONGEST_CODE = 4000
# A longer paragraph is resolved in parts: where nothing is open, if that comes in time.
_MANY_TOKENS, _MOST_TOKENS = 300, 1000


class _Kind(Enum):
    TEXT = auto()
    DELIMITER = auto()  # a run of *, _ or ~
    OPEN = auto()
    CLOSE = auto()
    POINT = auto()
    VERBATIM = auto()
    ESCAPED = auto()
    ENTITY = auto()
    WRAP = auto()
    BREAK = auto()


@dataclass(slots=True, eq=False)
class _Token:
    kind: _Kind
    start: int
    end: int
    name: object = None  # what pairs an OPEN with its CLOSE
    label: str = ""  # of a link that had only its text to name its target
    # A delimiter's characters go to emphases from its ends: each with its name and its length.
    can_open: bool = False
    can_close: bool = False
    closes: list[tuple[object, int]] = field(default_factory=list)
    opens: list[tuple[object, int]] = field(default_factory=list)
    unused: int = 0


def escapes(text: str, line_starts: Sequence[int], also: str) -> Iterator[tuple[int, str]]:
    """also: characters that are special only in this paragraph or cell."""
    offsets = [found.start() for found in _SPECIAL.finditer(text)]
    offsets += [found.end() for start in line_starts if (found := _starts_block(text, start))]
    if also:
        offsets += [found.start() for found in re.finditer(also, text)]
    return ((at, "\\" + text[at]) for at in offsets)


def normal_label(label: str) -> str:
    return " ".join(label.split()).casefold()


class InlineReader:
    """`content` is the source from `base` on, with spaces for the quote marks that start lines."""

    def __init__(self, builder: Builder, content: str, base: int, labels: Container[str]) -> None:
        self._builder, self._content, self._base, self._labels = builder, content, base, labels
        self._tokens: list[_Token] = []
        self._delimiters: list[_Token] = []
        self._brackets: list[tuple[_Token, int]] = []  # with the number of delimiters before each

    def read(self) -> Blocks:
        position = 0
        while found := _TOKEN.match(self._content, position):
            token = self._token(found)
            self._tokens.append(token)
            position = token.end
            yield None
            count = len(self._tokens)
            if count >= _MANY_TOKENS and (count >= _MOST_TOKENS or self._is_all_closed(token)):
                yield from self._flush()
        yield from self._flush()
        yield self._builder.finish()

    def _is_all_closed(self, token: _Token) -> bool:
        if self._brackets or token.kind is not _Kind.DELIMITER or not token.can_close:
            return not self._brackets and not self._delimiters
        return not token.can_open and len(self._delimiters) % 2 == 0

    def _token(self, found: re.Match[str]) -> _Token:
        start, end = found.span()
        if found["name"]:
            return self._tag(found)
        match found.lastgroup:
            case "ticks":
                closing = _ticks(end - start).search(self._content, end, end + _LONGEST_CODE)
                if closing:
                    return _Token(_Kind.VERBATIM, start, closing.end())
            case "run":
                return self._delimiter(start, end)
            case "opener":
                self._brackets.append(
                    (token := _Token(_Kind.TEXT, start, end), len(self._delimiters))
                )
                return token
            case "closer" if self._brackets:
                return self._closer(start)
            case "wrap" | "hard":
                while self._content[end : end + 1] in (" ", "\t") and end - start < _LONGEST_CODE:
                    end += 1
                return _Token(_Kind.WRAP if found["wrap"] else _Kind.BREAK, start, end)
            case "point" | "verbatim" | "escaped" | "entity":
                return _Token(_Kind[found.lastgroup.upper()], start, end)
        return _Token(_Kind.TEXT, start, end)

    def _tag(self, tag: re.Match[str]) -> _Token:
        start, end = tag.span()
        name = tag["name"].lower()
        if name == "br":
            return _Token(_Kind.BREAK, start, end)
        if name in tags.VOID or tag["attributes"].endswith("/"):
            return _Token(_Kind.POINT, start, end)
        if not tag["end"]:
            closed = tags.end_nearby(tag)
            if closed is None or tags.is_code(tag):  # the first may be such as <your name>
                return _Token(_Kind.VERBATIM, start, closed or end)
        return _Token(_Kind.CLOSE if tag["end"] else _Kind.OPEN, start, end, name)

    def _delimiter(self, start: int, end: int) -> _Token:
        """CommonMark's rules for which side of a word a run is on."""
        before = self._content[start - 1] if start else " "
        after, mark = self._content[end : end + 1] or " ", self._content[start]
        opens, closes = _flanks(before, after), _flanks(after, before)
        if mark == "_" and opens and closes:
            opens, closes = _is_punctuation(before), _is_punctuation(after)
        if (mark == "~" and end - start != 2) or not (opens or closes):
            return _Token(_Kind.TEXT, start, end)
        token = _Token(_Kind.DELIMITER, start, end, mark, "", opens, closes, unused=end - start)
        self._delimiters.append(token)
        return token

    def _closer(self, start: int) -> _Token:
        opener, outside = self._brackets.pop()
        token = _Token(_Kind.CLOSE, start, start + 1, opener)
        if target := _link_target(self._content, token.end):
            token.end = target.end()
        else:
            label = self._content[max(opener.end, start - 1000) : start]
            if normal_label(label) not in self._labels:
                return _Token(_Kind.TEXT, start, start + 1)
            token.label = " ".join(label.split())
            token.end += 2 * self._content.startswith("[]", token.end)
        _pair_emphases(self._delimiters[outside:])
        del self._delimiters[outside:]
        if self._content[opener.start] == "!":  # an image's description is no part of the sentence
            while self._tokens.pop() is not opener:
                pass
            return _Token(_Kind.POINT, opener.start, token.end)
        opener.kind, opener.name = _Kind.OPEN, opener
        return token

    def _flush(self) -> Blocks:
        _pair_emphases(self._delimiters)
        tokens = self._tokens
        self._tokens, self._delimiters, self._brackets = [], [], []
        for token in tokens:
            yield from self._add(token, (self._base + token.start, self._base + token.end))
            yield self._builder.finish_if_full()

    def _add(self, token: _Token, span: Span) -> Blocks:
        builder = self._builder
        match token.kind:
            case _Kind.TEXT:
                builder.text(span)
            case _Kind.DELIMITER:
                at = span[0]
                for name, length in token.closes:
                    builder.close(name, (at, at := at + length))
                builder.text((at, at := at + token.unused))
                for name, length in reversed(token.opens):
                    builder.open(name, (at, at := at + length))
            case _Kind.OPEN:
                builder.open(token.name, span)
            case _Kind.CLOSE:
                mark = builder.close(token.name, span)
                if token.label:
                    mark.text = f"][{token.label}]"
            case _Kind.POINT:
                builder.point(span)
            case _Kind.VERBATIM:
                builder.verbatim(span)
            case _Kind.ESCAPED:
                builder.character(self._content[token.end - 1], span)
            case _Kind.ENTITY:
                tags.add_entity(builder, span)
            case _Kind.WRAP:
                builder.mark(Role.WRAP, span)
            case _Kind.BREAK:
                yield from tags.add_break(builder, span)


def _pair_emphases(delimiters: list[_Token]) -> None:
    """CommonMark's procedure: each closer takes the nearest opener that suits it."""
    openers: list[_Token] = []
    floors: dict[object, int] = {}  # for each kind of closer: no opener before this offset suits
    for closer in delimiters:
        kind = closer.name, closer.can_open, (closer.end - closer.start) % 3
        index = len(openers) - 1
        while closer.can_close and closer.unused:
            if index < 0 or openers[index].start < floors.get(kind, 0):
                floors[kind] = closer.start
                break
            opener = openers[index]
            if _suits(opener, closer):
                emphasis = object(), min(opener.unused, closer.unused, 2)
                opener.opens.append(emphasis)
                closer.closes.append(emphasis)
                opener.unused -= emphasis[1]
                closer.unused -= emphasis[1]
                del openers[index + bool(opener.unused) :]
                index = len(openers)
            index -= 1
        if closer.can_open and closer.unused:
            openers.append(closer)


def _suits(opener: _Token, closer: _Token) -> bool:
    first, second = opener.end - opener.start, closer.end - closer.start
    is_two_sided = opener.can_close or closer.can_open
    is_odd = is_two_sided and (first + second) % 3 == 0 and first % 3 != 0
    return opener.name == closer.name and not is_odd


def _flanks(outside: str, inside: str) -> bool:
    if inside.isspace():
        return False
    return not _is_punctuation(inside) or outside.isspace() or _is_punctuation(outside)


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] in "PS"


@lru_cache(maxsize=256)
def _ticks(count: int) -> re.Pattern[str]:
    return re.compile(f"(?<!`)`{{{count}}}(?!`)")
