"""Gathers a reader's text and marks, from left to right, into blocks."""

from collections import Counter
from collections.abc import Hashable

from livebeam_server.text.formats.block import Span
from livebeam_server.text.formats.marked import FLAT, MarkedBlock, Syntax
from livebeam_server.text.formats.marks import SPACES, Mark, Role, check_nesting
from livebeam_server.text.words import ends_sentence, is_unspaced

# Work on a block must be brief, so a long one ends early: after a sentence, if one ends in time.
_MANY_PIECES, _MOST_PIECES = 400, 800
_LONGEST_VERBATIM = 1000


class Builder:
    def __init__(self, source: str, syntax: Syntax) -> None:
        self.source = source
        self._syntax = syntax
        self._begin()

    def _begin(self) -> None:
        self._block = MarkedBlock(self.source, self._syntax)
        self._open: list[tuple[Hashable, Mark]] = []
        self._escaped: Counter[str] = Counter()
        self.has_text = False

    def finish(self) -> MarkedBlock | None:
        """The block so far, if it has anything to translate. What is added next starts another."""
        block = self._block if self.has_text else None
        if block:
            block.text = "".join(block.extract.pieces)
            for character, count in self._escaped.items():
                if block.text.count(character) > count:  # it also stands bare, so it may again
                    del block.spellings[character]
        self._begin()
        return block

    def finish_if_full(self) -> MarkedBlock | None:
        size = len(self._block.marks) + len(self._block.extract.pieces)
        is_full = size >= _MOST_PIECES or (size >= _MANY_PIECES and ends_sentence(self._last()))
        return self.finish() if is_full else None

    def text(self, span: Span) -> None:
        piece = self.source[span[0] : span[1]].translate(FLAT)
        self._block.extract.add(piece, span)
        self.has_text = self.has_text or bool(piece.strip())

    def character(self, character: str, span: Span) -> None:
        """One that the source spells as an entity, or with a backslash."""
        if character.isspace():
            self.mark(Role.SPACE, span)
        else:
            self._block.extract.add(character, span)
            self._block.spellings[character] = self.source[span[0] : span[1]]
            self._escaped.update(character * (self.source[span[0]] == "\\"))
            self.has_text = True

    def verbatim(self, span: Span) -> None:
        """Something that has a word's place in the sentence, but is not translated."""
        if span[1] - span[0] > _LONGEST_VERBATIM:
            self.mark(Role.POINT, span)
            return
        extract = self._block.extract
        self._block.verbatim.append((extract.length, extract.length + span[1] - span[0]))
        extract.add(self.source[span[0] : span[1]].translate(FLAT), span)

    def mark(self, role: Role, span: Span) -> Mark:
        mark = Mark(role, span, self._block.extract.length, self.source[span[0] : span[1]])
        self._block.marks.append(mark)
        if role in SPACES:
            is_nothing = role is not Role.SPACE and self._parts_no_words(span)
            self._block.extract.add("" if is_nothing else " ", span)
        return mark

    def join_lines(self, line_break: Span) -> None:
        """The break is left out of the translation. In "well-known", it is not even a space."""
        start, end = line_break
        before, after = self.source[max(start - 2, 0) : start], self.source[end : end + 1]
        is_hyphenated = before[:1].isalpha() and before[1:] in ("-", "\xad") and after.isalpha()
        if not is_hyphenated and not self._parts_no_words(line_break):
            self._block.extract.add(" ", line_break)

    def point(self, span: Span) -> None:
        """An empty tag. It may be all that parts two words, as in "(1)<x/>The"."""
        before, after = self._last()[-1:], self.source[span[1] : span[1] + 1]
        in_word = before.isalpha() and after.islower()
        parts = (before.isalnum() or before in tuple(").,:;!?")) and after.isalnum() and not in_word
        self.mark(Role.SPACE if parts else Role.POINT, span)

    def open(self, name: Hashable, span: Span) -> None:
        self._open.append((name, self.mark(Role.OPEN, span)))
        check_nesting(len(self._open), self.source, span[0])

    def is_open(self, name: Hashable) -> bool:
        return any(name == other for other, _ in reversed(self._open))

    def close(self, name: Hashable, span: Span) -> Mark:
        """Any that were opened later are left without partners, so that pairs never cross."""
        mark = self.mark(Role.CLOSE, span)
        for depth in reversed(range(len(self._open))):
            if self._open[depth][0] == name:
                mark.partner = self._open[depth][1]
                mark.partner.partner = mark
                del self._open[depth:]
                break
        return mark

    def _parts_no_words(self, line_break: Span) -> bool:
        """As in Chinese, which has no spaces."""
        after = self.source[line_break[1] : line_break[1] + 1]
        return bool(is_unspaced(self._last()[-1:]) and is_unspaced(after))

    def _last(self) -> str:
        pieces = self._block.extract.pieces
        return pieces[-1] if pieces else ""
