"""Gathers a reader's text and marks, from left to right, into blocks."""

from collections.abc import Hashable

from livebeam_server.text.formats.block import Reading, Span
from livebeam_server.text.formats.marked import FLAT, MarkedBlock, Piece, Syntax
from livebeam_server.text.formats.placing import SPACES, Mark, Role
from livebeam_server.text.words import ends_sentence, is_unspaced

# Laying a sentence back must be brief, so a long block ends early: after a sentence, if it can.
_MANY_PIECES, _MOST_PIECES = 400, 800
_LONGEST_VERBATIM = 1000


class Builder:
    def __init__(self, reading: Reading, syntax: Syntax) -> None:
        self.reading = reading
        self.source = reading.source  # a reader may blank parts of it, which are still written
        self._blocks = reading.blocks
        self._begin(syntax)

    def aside(self, syntax: Syntax) -> "Builder":
        """For a text within this one's marks."""
        other = Builder(self.reading, syntax)
        other.source, other._blocks = self.source, self.reading.asides
        return other

    def _begin(self, syntax: Syntax) -> None:
        self.syntax = syntax
        self._block = MarkedBlock(self.reading, syntax)
        self._length = 0
        self._open: list[tuple[Hashable, Mark]] = []
        self._escaped: list[str] = []
        self.has_text = False

    def finish(self, syntax: Syntax | None = None) -> None:
        """Keeps the block so far if it has anything to translate, and begins another."""
        block = self._block
        if self.has_text:
            block.text = "".join(piece.text for piece in block.pieces)
            for character in set(self._escaped):
                if block.text.count(character) > self._escaped.count(character):
                    del block.spellings[character]  # it also stands bare, so it may again
            self._blocks.append(block)
        self._begin(syntax or self.syntax)

    def finish_if_full(self) -> None:
        size = len(self._block.marks) + len(self._block.pieces)
        if size >= _MOST_PIECES or (size >= _MANY_PIECES and ends_sentence(self._last())):
            self.finish()

    def text(self, span: Span, shown_as: str = "") -> None:
        piece = shown_as or self.source[span[0] : span[1]].translate(FLAT)
        self._add(piece, span)
        self.has_text = self.has_text or bool(piece.strip())

    def character(self, character: str, span: Span) -> None:
        """One that the source spells as an entity, or with a backslash."""
        if character.isspace():
            self.mark(Role.SPACE, span)
        else:
            self._add(character, span)
            spelling = self.source[span[0] : span[1]]
            # Before other words, an entity with no semicolon might be read otherwise.
            is_open = spelling[0] == "&" and spelling[-1] != ";"
            self._block.spellings[character] = spelling + ";" * is_open
            self._escaped.extend(character * (spelling[0] == "\\"))
            self.has_text = True

    def verbatim(self, span: Span) -> None:
        """Something that has a word's place in the sentence, but is not translated."""
        if span[1] - span[0] > _LONGEST_VERBATIM:
            self.mark(Role.POINT, span)
            return
        self._block.verbatim.append((self._length, self._length + span[1] - span[0]))
        self._add(self.source[span[0] : span[1]].translate(FLAT), span)

    def mark(self, role: Role, span: Span) -> Mark:
        mark = Mark(role, span, self._length, self.source[span[0] : span[1]])
        self._block.marks.append(mark)
        if role in SPACES:
            is_nothing = role is not Role.SPACE and self._parts_no_words(span)
            self._add("" if is_nothing else " ", span)
        return mark

    def join_lines(self, line_break: Span) -> None:
        """The break is left out of the translation. In "well-known", it is not even a space."""
        start, end = line_break
        before, after = self.source[max(start - 2, 0) : start], self.source[end : end + 1]
        is_hyphenated = before[:1].isalpha() and before[1:] in ("-", "\xad") and after.isalpha()
        if not is_hyphenated and not self._parts_no_words(line_break):
            self._add(" ", line_break)

    def point(self, span: Span) -> None:
        """An empty tag. It may be all that parts two words, as in "(1)<x/>The"."""
        before, after = self._last()[-1:], self.source[span[1] : span[1] + 1]
        in_word = before.isalpha() and after.islower()
        parts = (before.isalnum() or before in tuple(").,:;!?")) and after.isalnum() and not in_word
        self.mark(Role.SPACE if parts else Role.POINT, span)

    def open(self, name: Hashable, span: Span) -> None:
        mark = self.mark(Role.OPEN, span)
        self._open.append((name, mark))

    def is_open(self, name: Hashable) -> bool:
        return any(name == other for other, _ in reversed(self._open))

    def has_text_outside(self) -> bool:
        """Whether any comes before the innermost open mark."""
        if not self._open:
            return self.has_text
        start = self._open[-1][1].at
        return any(piece.at < start and piece.text.strip() for piece in self._block.pieces)

    def close(self, name: Hashable, span: Span) -> None:
        """Any that were opened later are left without partners, so that pairs never cross."""
        mark = self.mark(Role.CLOSE, span)
        for depth in reversed(range(len(self._open))):
            if self._open[depth][0] == name:
                mark.partner = self._open[depth][1]
                mark.partner.partner = mark
                del self._open[depth:]
                break

    def _parts_no_words(self, line_break: Span) -> bool:
        """As in Chinese, which has no spaces."""
        after = self.source[line_break[1] : line_break[1] + 1]
        return bool(is_unspaced(self._last()[-1:]) and is_unspaced(after))

    def _last(self) -> str:
        return self._block.pieces[-1].text if self._block.pieces else ""

    def _add(self, text: str, source: Span) -> None:
        if text:
            self._block.pieces.append(Piece(self._length, text, source))
            self._length += len(text)
