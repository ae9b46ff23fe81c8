"""The inside of a Markdown paragraph, heading or cell: emphasis, links, code and tags."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

from livebeam_server.text.formats import tags
from livebeam_server.text.formats.block import Span
from livebeam_server.text.formats.builder import Builder
from livebeam_server.text.formats.placing import Role

_TOKEN = re.compile(
    r"(?P<break>(?:\\| {2,99})(?:\r\n?|\n)[ \t]*)|(?P<wrap> ?(?:\r\n?|\n)[ \t]*)"
    r"|(?P<escaped>\\[!-/:-@\[-`{-~])"
    r"|(?P<ticks>`{1,200})|(?P<run>\*{1,200}|_{1,200}|~{1,200})"
    r"|(?P<point>\[\^[^][\s]{1,99}\]|<!--.{0,2000}?-->|\{#[\w-]{1,99}\})"
    r"|(?P<verbatim><[A-Za-z][\w+.-]{0,31}[:@][^<>\s]{0,2000}>|\[\[[^][\n]{1,200}\]\]"
    r"|\b(?:https?://|www\.)(?:[^\s<>()\[\]]|\([^\s()]{0,99}\)){1,2000}(?<![.,:;!?*_~'\"])"
    r"|\{\{[^{}]{0,500}\}\}|\{%[^{}]{0,500}%\}|\$\$[^$]{1,1000}\$\$"
    r"|(?<!\w)\$(?![\s\d])[^$\n]{1,200}(?<!\s)\$(?!\d))"
    rf"|(?P<opener>!?\[)|(?P<closer>\])|{tags.TAG}|{tags.ENTITY}"
    r"|.(?:(?! {2}| [\r\n]|\bhttps?://|\bwww\.)[^\\\r\n`*_~\[\]<&!{$])*+",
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


Step = Callable[[], object]  # adds one token to the builder


@dataclass(slots=True)
class _Delimiter:
    """A run of *, _ or ~. Its characters go to emphases from its ends."""

    character: str
    start: int
    end: int
    can_open: bool
    can_close: bool
    unused: int
    # Each emphasis has a name, which pairs its two marks, and a length.
    closes: list[tuple[object, int]] = field(default_factory=list)
    opens: list[tuple[object, int]] = field(default_factory=list)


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
        # What a bracket or a star means depends on what follows, so the builder is called last.
        self._steps: list[Step] = []
        self._delimiters: list[_Delimiter] = []
        # Each open bracket, with the numbers of steps and of delimiters before it.
        self._brackets: list[tuple[Span, int, int]] = []

    def read(self) -> None:
        position = 0
        while found := _TOKEN.match(self._content, position):
            position = self._tag(found) if found["name"] else self._token(found)
        _pair_emphases(self._delimiters)
        for step in self._steps:
            step()
            self._builder.finish_if_full()
        self._builder.finish()

    def _later(self, add: Callable[[Span], object], start: int, end: int) -> int:
        """Returns where to read on, as the methods below do."""
        self._steps.append(partial(add, (self._base + start, self._base + end)))
        return end

    def _token(self, found: re.Match[str]) -> int:
        builder, (start, end) = self._builder, found.span()
        add: Callable[[Span], object] = builder.text
        match found.lastgroup:
            case "ticks":
                if closing := _ticks(end - start).search(self._content, end, end + _LONGEST_CODE):
                    add, end = builder.verbatim, closing.end()
            case "run":
                add = partial(self._add_delimiter, self._delimiter(start, end))
            case "opener":
                self._brackets.append(((start, end), len(self._steps), len(self._delimiters)))
            case "closer" if self._brackets:
                return self._closer(start)
            case "wrap":
                add = partial(builder.mark, Role.WRAP)
            case "break":
                add = partial(tags.add_break, builder)
            case "point":
                add = builder.point
            case "verbatim":
                add = builder.verbatim
            case "escaped":
                add = partial(builder.character, found[0][1])
            case "entity":
                add = partial(tags.add_entity, builder)
        return self._later(add, start, end)

    def _tag(self, tag: re.Match[str]) -> int:
        builder, name = self._builder, tag["name"].lower()
        if name == "br":
            return self._later(partial(tags.add_break, builder), *tag.span())
        if name in tags.VOID or tag["attributes"].endswith("/"):
            return self._later(builder.point, *tag.span())
        if tag["end"]:
            return self._later(partial(builder.close, name), *tag.span())
        closed = tags.end_nearby(tag)
        if closed is None or tags.is_code(tag):  # the first may be such as <your name>
            return self._later(builder.verbatim, tag.start(), closed or tag.end())
        return self._later(partial(builder.open, name), *tag.span())

    def _delimiter(self, start: int, end: int) -> _Delimiter:
        """CommonMark's rules for which side of a word a run is on."""
        before = self._content[start - 1] if start else " "
        after, mark = self._content[end : end + 1] or " ", self._content[start]
        opens, closes = _flanks(before, after), _flanks(after, before)
        if mark == "_" and opens and closes:
            opens, closes = _is_punctuation(before), _is_punctuation(after)
        delimiter = _Delimiter(mark, start, end, opens, closes, unused=end - start)
        if mark != "~" or end - start == 2:
            self._delimiters.append(delimiter)
        return delimiter

    def _add_delimiter(self, delimiter: _Delimiter, span: Span) -> None:
        at = span[0]
        for name, length in delimiter.closes:
            self._builder.close(name, (at, at := at + length))
        self._builder.text((at, at := at + delimiter.unused))
        for name, length in reversed(delimiter.opens):
            self._builder.open(name, (at, at := at + length))

    def _closer(self, start: int) -> int:
        opener, step, outside = self._brackets.pop()
        end, label = start + 1, ""
        if target := _link_target(self._content, end):
            end = target.end()
        else:
            label = " ".join(self._content[max(opener[1], start - 1000) : start].split())
            if normal_label(label) not in self._labels:
                return self._later(self._builder.text, start, end)
            end += 2 * self._content.startswith("[]", end)
        _pair_emphases(self._delimiters[outside:])
        del self._delimiters[outside:]
        if self._content[opener[0]] == "!":  # an image's description is no part of the sentence
            del self._steps[step:]
            return self._later(self._builder.point, opener[0], end)
        self._later(partial(self._builder.open, opener), *opener)
        self._steps[step] = self._steps.pop()
        return self._later(partial(self._close_link, opener, label), start, end)

    def _close_link(self, opener: Span, label: str, span: Span) -> None:
        mark = self._builder.close(opener, span)
        if label:  # the link had only its text to name its target
            mark.text = f"][{label}]"


def _pair_emphases(delimiters: list[_Delimiter]) -> None:
    """CommonMark's procedure: each closer takes the nearest opener that suits it."""
    openers: list[_Delimiter] = []
    floors: dict[object, int] = {}  # for each kind of closer: no opener before this offset suits
    for closer in delimiters:
        kind = closer.character, closer.can_open, (closer.end - closer.start) % 3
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


def _suits(opener: _Delimiter, closer: _Delimiter) -> bool:
    first, second = opener.end - opener.start, closer.end - closer.start
    is_two_sided = opener.can_close or closer.can_open
    is_odd = is_two_sided and (first + second) % 3 == 0 and first % 3 != 0
    return opener.character == closer.character and not is_odd


def _flanks(outside: str, inside: str) -> bool:
    if inside.isspace():
        return False
    return not _is_punctuation(inside) or outside.isspace() or _is_punctuation(outside)


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] in "PS"


@lru_cache(maxsize=256)
def _ticks(count: int) -> re.Pattern[str]:
    return re.compile(f"(?<!`)`{{{count}}}(?!`)")
