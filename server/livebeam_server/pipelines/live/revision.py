"""What a revision really changes, and where the text's old positions are after it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice

from livebeam_server.text.words import WORD

_COMPARED_WORDS = 80  # comparing them takes time with the cube of their number, at worst
_MARKS = ".,;:!?…\"'“”‘’«»()"


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """Of their common start."""
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])


class Revision:
    def __init__(self, offset: int, old: str, new: str, *, reaches_further: bool) -> None:
        """The text from `offset` was `old`, and is `new`.

        reaches_further: it also wrote over text that is no longer held, and may have changed that.
        """
        same = shared_length(old, new)
        self.start = offset + same  # of the change
        self._old, self._new = old[same:], new[same:]
        self._same_end = shared_length(self._old[::-1], self._new[::-1])
        removed = self._old[: len(self._old) - self._same_end]
        self._first_changed = self.start + len(removed) - len(removed.lstrip())
        self._reaches_further = reaches_further

    def changes_text_before(self, position: int) -> bool:
        return self._reaches_further or self._first_changed < position

    def moved(self, position: int) -> int:
        """For a position at the edge of a word."""
        within = position - self.start
        if within <= 0:
            return position
        if within > len(self._old) - self._same_end:
            return position + len(self._new) - len(self._old)
        old_ends, new_ends = self._word_ends
        index = bisect_right(old_ends, within) - 1
        return self.start + min(new_ends[index] + within - old_ends[index], len(self._new))

    @cached_property
    def _word_ends(self) -> tuple[list[int], list[int]]:
        """Each old word's end, and that of the new word that took its place."""
        old, new = (
            list(islice(WORD.finditer(text), _COMPARED_WORDS)) for text in (self._old, self._new)
        )
        before, after = ([word[0].strip(_MARKS).lower() for word in each] for each in (old, new))
        ends, moved = [0, *(word.end() for word in new)], [0]
        matcher = SequenceMatcher(None, before, after, autojunk=False)
        blocks = matcher.get_opcodes()
        if len(old) == _COMPARED_WORDS and blocks[-1][0] != "equal":
            blocks.pop()  # the two were cut off at different words
        for _, first, last, new_first, new_last in blocks:
            for count in range(1, last - first + 1):
                # At the very end, more new words than old ones are the talk going on.
                takes_all = count == last - first and last < len(old)
                moved.append(ends[new_last if takes_all else min(new_first + count, new_last)])
        return [0, *(word.end() for word in old)][: len(moved)], moved
