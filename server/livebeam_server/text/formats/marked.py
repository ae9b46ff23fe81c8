"""A block of any markup: its plain text, and the marks that go back into the translation."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from livebeam_server.text.formats.block import Laid, Link, Reading, Span
from livebeam_server.text.formats.placing import (
    SPACES,
    LinkedWords,
    Mark,
    Placed,
    Placer,
    Role,
    nest,
)

FLAT = str.maketrans("\t\n\r\v\f\x85\u2028\u2029", " " * 8)
_ZERO_WIDTH_SPACE = "\u200b"
_ENTITY = re.compile(r"&#?\w{1,30};")  # which plain text leaves as it is
# Placing marks costs their number times the words'. Past these, they are placed in order.
_MOST_PLACING_COST = 20_000
_MOST_WEIGHED_MARKS = 256
_MOST_WEIGHED_DEPTH = 8


@dataclass(frozen=True, slots=True)
class Syntax:
    # Given a translation and the offsets where lines start in it: what to write for a character.
    escapes: Callable[[str, Sequence[int]], Iterator[tuple[int, str]]] | None = None
    # Whether a line with nothing in it would change the document's structure.
    needs_filler: bool = False
    joins_lines: bool = False  # between a block's sentences, as within them


class Piece(NamedTuple):
    """One as long as its source maps to it character by character, and any other as a whole."""

    at: int  # in the block's text
    text: str
    source: Span


class MarkedBlock:
    """A Builder fills it."""

    def __init__(self, reading: Reading, syntax: Syntax) -> None:
        self.text = ""
        self.pieces: list[Piece] = []
        self.marks: list[Mark] = []
        self.verbatim: list[Span] = []
        self.spellings: dict[str, str] = {}  # how the source wrote a character, such as &copy;
        self._reading, self._source = reading, reading.source
        self._syntax = syntax

    def locate(self, span: Span) -> Span:
        start = self._locate_character(span[0])[0]
        return start, (self._locate_character(span[1] - 1)[1] if span[1] > span[0] else start)

    def _locate_character(self, offset: int) -> Span:
        at, text, (start, end) = self.pieces[
            bisect_right(self.pieces, offset, key=attrgetter("at")) - 1
        ]
        if end - start != len(text):
            return start, end
        return start + offset - at, start + offset - at + 1

    def span_in_source(self, sentence: Span) -> Span:
        start, end = self.locate(sentence)
        if marks := self._marks_in(sentence):
            return min(start, marks[0].source[0]), max(end, marks[-1].source[1])
        return start, end

    def copy(self, gap: Span) -> str:
        if not self._syntax.joins_lines:
            return self._reading.copy(gap)
        inside = min(max(gap[0], self.locate((0, 0))[0]), gap[1])
        # The bar keeps an empty last line from being dropped.
        *ended, last = (self._source[inside : gap[1]] + "|").splitlines()
        if ended:
            last = " ".join([ended[0].rstrip(), *map(str.strip, ended[1:]), last.lstrip()])
        return self._source[gap[0] : inside] + last[:-1]

    def streams(self, sentence: Span) -> bool:
        return not self._marks_in(sentence) and not self._verbatim_in(sentence)

    def needs_links(self, sentence: Span) -> bool:
        return any(mark.role not in (Role.CUT, Role.WRAP) for mark in self._marks_in(sentence))

    def lay_back(self, sentence: Span, translation: str, links: Sequence[Link] = ()) -> Laid:
        text, atoms = self._with_verbatim(sentence, translation.translate(FLAT))
        source = self.text[sentence[0] : sentence[1]]
        # A name, say, comes out as it went in, so each mark has its old place.
        is_same = len(text) == len(source) and text.lower() == source.lower()
        placed = [(mark.at - sentence[0], mark) for mark in self._marks_in(sentence)]
        if not is_same:
            placed = self._place(sentence, text, links, list(atoms))
        line_starts = [at + (text[at : at + 1] == " ") for at, mark in placed if mark.breaks_line]
        if self._starts_line(sentence):
            line_starts.append(0)

        written = [self.spellings.get(character, character) for character in text]
        for at, escaped in self._syntax.escapes(text, line_starts) if self._syntax.escapes else ():
            written[at] = self.spellings.get(text[at], escaped)
        for (start, end), original in atoms.items():
            markup = self._reading.copy_inside(original)
            written[start:end] = [markup[at : at + 1] for at in range(end - start)]
            written[end - 1] += markup[end - start :]  # an edit may have made it longer
        before = self._write_marks(sentence, placed, written, has_moved=not is_same)
        parts = [part for pair in zip(before, [*written, ""], strict=True) for part in pair]
        ends = list(accumulate(map(len, parts)))
        return Laid("".join(parts), lambda span: (ends[2 * span[0]], ends[max(2 * span[1] - 1, 0)]))

    def _place(
        self, sentence: Span, text: str, links: Sequence[Link], atoms: list[Span]
    ) -> list[Placed]:
        marks = self._marks_in(sentence)
        if not marks:
            return []
        atoms += [entity.span() for entity in _ENTITY.finditer(text)]
        # Asking for alignments must not change a translation.
        words = LinkedWords(text, sentence, links if self.needs_links(sentence) else (), atoms)
        placer = Placer(self.text, words)
        fixed = [mark for mark in marks if mark.role is not Role.WRAP]
        if _is_too_intricate(fixed, len(words.starts)):
            placed = list(placer.place_in_order(fixed, sentence))
        else:
            placed = list(placer.place(nest(fixed), sentence, (0, len(text))))
        wraps = placer.wrap([mark for mark in marks if mark.role is Role.WRAP], sentence, placed)
        return sorted([*placed, *wraps], key=lambda one: one[0])

    def _write_marks(
        self,
        sentence: Span,
        placed: list[Placed],
        written: list[str],
        *,
        has_moved: bool,
    ) -> list[str]:
        """What goes before each character, and after the last. Spaces give way to their marks."""
        before = [""] * (len(written) + 1)
        filler = _ZERO_WIDTH_SPACE * (self._syntax.needs_filler and has_moved)
        previous, reached, line_is_empty = None, 0, True
        for at, mark in placed:
            if at > reached:
                line_is_empty = False
            elif previous and mark.is_emphasis and mark.partner is previous:
                before[at] += _ZERO_WIDTH_SPACE  # stars with nothing between them are only stars
            elif _would_fuse(previous, mark):
                before[at] += " "
            elif previous and previous.breaks_line and mark.text.startswith(("<!", "<?")):
                before[at] += filler  # in Markdown, a comment that starts a line ends a paragraph
            if mark.text == "[" and at and written[at - 1] == "!" and not before[at]:
                written[at - 1] = "\\!"  # or Markdown's link would be an image
            if mark.breaks_line:
                before[at] += filler * line_is_empty
                line_is_empty = True
            before[at] += self._reading.copy_inside(mark.source)
            stood_apart = mark.role is Role.POINT and self.text[mark.at - 1 : mark.at + 1] == "  "
            if stood_apart and "".join(written[at : at + 1]).strip():
                before[at] += " "  # as an icon among words does
            if mark.role in SPACES and written[at : at + 1] == [" "]:
                written[at] = ""
            previous, reached = mark, at + (written[at : at + 1] == [""])
        if has_moved:
            _secure_emphases(placed, before, written)
        # An empty line would end the block, and a next sentence that started it could open one.
        before[-1] += filler * (bool(placed) and line_is_empty and reached >= len(written))
        return before

    def _marks_in(self, sentence: Span) -> list[Mark]:
        """Those between its characters, and those at its edges whose partners are among them."""
        start, end = self.locate(sentence)
        first = bisect_left(self.marks, start, key=_start)
        last = bisect_left(self.marks, end, key=_start)
        inner = set(self.marks[first:last])
        for index in range(first - 1, -1, -1):
            if self.marks[index].at != sentence[0] or self.marks[index].role in SPACES:
                break
            if self.marks[index].partner in inner:
                first = index
        for index in range(last, len(self.marks)):
            mark = self.marks[index]
            if mark.at != sentence[1] or mark.role in (*SPACES, Role.OPEN):
                break
            if mark.partner in inner:
                last = index + 1
        return self.marks[first:last]

    def _verbatim_in(self, sentence: Span) -> list[Span]:
        first = bisect_right(self.verbatim, sentence[0], key=lambda span: span[1])
        last = bisect_left(self.verbatim, sentence[1], key=lambda span: span[0])
        return [(max(a, sentence[0]), min(b, sentence[1])) for a, b in self.verbatim[first:last]]

    def _with_verbatim(self, sentence: Span, text: str) -> tuple[str, dict[Span, Span]]:
        """Finds each verbatim piece, or adds it at the end. Returns each one's source."""
        atoms: dict[Span, Span] = {}
        unclaimed = text
        # The longest first, since one may hold another.
        for start, end in sorted(self._verbatim_in(sentence), key=lambda span: span[0] - span[1]):
            piece = self.text[start:end]
            at = unclaimed.find(piece)
            if at < 0:
                at = len(text) + bool(text)
                text, unclaimed = text.ljust(at) + piece, unclaimed.ljust(at) + piece
            unclaimed = unclaimed[:at] + "\n" * len(piece) + unclaimed[at + len(piece) :]
            atoms[at, at + len(piece)] = self.locate((start, end))
        return text, atoms

    def _starts_line(self, sentence: Span) -> bool:
        start = self.span_in_source(sentence)[0]
        index = bisect_left(self.marks, start, key=_start) - 1
        if index >= 0 and self.marks[index].source[1] == start:
            return self.marks[index].breaks_line
        return sentence[0] == 0


def _is_too_intricate(marks: list[Mark], words: int) -> bool:
    depths = accumulate((m.role is Role.OPEN) - (m.role is Role.CLOSE) for m in marks if m.partner)
    return (
        len(marks) > _MOST_WEIGHED_MARKS
        or len(marks) * words > _MOST_PLACING_COST
        or max(depths, default=0) > _MOST_WEIGHED_DEPTH
    )


def _would_fuse(previous: Mark | None, mark: Mark) -> bool:
    """Whether two pairs that were apart now touch: Markdown would read their marks as one."""
    if previous is None or (previous.role, mark.role) != (Role.CLOSE, Role.OPEN):
        return False
    return previous.is_emphasis and mark.is_emphasis and previous.source[1] != mark.source[0]


def _secure_emphases(placed: list[Placed], before: list[str], written: list[str]) -> None:
    """Markdown ignores an emphasis's mark between punctuation and a letter, and most within a word.

    A translation may put one there, above all in a language without spaces.
    """
    for at in {at for at, mark in placed if mark.is_emphasis and 0 < at < len(written)}:
        left, marks, right = written[at - 1][-1:], before[at], written[at][:1]
        first, last = bisect_left(placed, at, key=_place), bisect_right(placed, at, key=_place)
        opening, closing = placed[first][1], placed[last - 1][1]
        if opening.is_emphasis and opening.role is Role.OPEN and _is_wordlike(left):
            rest = marks.lstrip(marks[0])
            if marks[0] != "*":
                before[at] = " " + marks
            elif is_punctuation((rest or right)[:1]):
                before[at] = marks.removesuffix(rest) + _ZERO_WIDTH_SPACE + rest
        elif closing.is_emphasis and closing.role is Role.CLOSE and _is_wordlike(right):
            rest = marks.rstrip(marks[-1])
            if marks[-1] != "*":
                before[at] = marks + " "
            elif is_punctuation((rest or left)[-1:]):
                before[at] = rest + _ZERO_WIDTH_SPACE + marks.removeprefix(rest)


def is_punctuation(character: str) -> bool:
    return bool(character) and unicodedata.category(character)[0] in "PS"


def _is_wordlike(character: str) -> bool:
    return bool(character.strip()) and not is_punctuation(character)


def _place(placed: Placed) -> int:
    return placed[0]


def _start(mark: Mark) -> int:
    return mark.source[0]
