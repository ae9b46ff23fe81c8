"""The text that a session's tracks work from: the user's own, or the transcript of their speech.

Positions are code points from the start of the session. Only the recent text is held.
"""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice
from operator import itemgetter

from livebeam_server.pipelines.live.endings import (
    LONGEST,
    LOOKAHEAD,
    LOOKBACK,
    probed,
    sentence_end,
)
from livebeam_server.pipelines.transcribe.updates import TranscriptUpdate
from livebeam_server.speech.spoken_words import SpokenWord
from livebeam_server.text.splitting import BREAK
from livebeam_server.text.words import STOPS, WORD

HISTORY = 1000  # what is held before the slowest track, to compare a revision with
_VISIBLE = re.compile(r"\S")
_COMPARED_WORDS = 80  # comparing them takes time with the cube of their number, at worst
_MARKS = ".,;:!?…\"'“”‘’«»()"


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """Of their common start."""
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])


class Revision:
    """What a revision really changes, and where the text's old positions are after it."""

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


class GrowingSource(ABC):
    def __init__(self, offset: int) -> None:
        self.language = ""
        self.version = 0  # rises with each change
        self.finished = False
        self.tail = ""  # provisional words after the text
        self.offset, self._text = offset, ""
        self.ends: list[int] = []  # where a sentence is known to end, in order

    @property
    def length(self) -> int:
        return self.offset + len(self._text)

    @property
    @abstractmethod
    def covered(self) -> float:
        """How much input has come, in its own unit."""

    @abstractmethod
    def in_input(self, start: int, end: int) -> tuple[float, float]:
        """The same span, in the input's unit."""

    @abstractmethod
    def sentence_end(self, start: int, least: int) -> int | None:
        """None while it may go on. It does not end before `least` unless a pause ends it."""

    def language_at(self, position: int) -> str:
        return self.language

    def between(self, start: int, end: int) -> str:
        return self._text[start - self.offset : end - self.offset]

    def skip_spaces(self, position: int) -> int:
        found = _VISIBLE.search(self._text, position - self.offset)
        return self.offset + found.start() if found else max(self.length, position)

    def flush(self) -> None:
        if self.ends[-1:] != [self.length]:
            self.ends.append(self.length)
        self.version += 1

    def finish(self) -> None:
        self.flush()
        self.finished = True

    def forget_before(self, position: int) -> None:
        position = min(max(position, self.offset), self.length)
        self._text, self.offset = self._text[position - self.offset :], position
        del self.ends[: bisect_left(self.ends, position)]

    def _known_end(self, start: int) -> int | None:
        index = bisect_right(self.ends, start)
        return self.ends[index] if index < len(self.ends) else None


class WrittenSource(GrowingSource):
    def __init__(self, offset: int, *, realtime: bool) -> None:
        super().__init__(offset)
        # A recording's sentences must not depend on how much of it has come.
        self._lookahead = 0 if realtime else LOOKAHEAD

    @property
    def covered(self) -> float:
        return self.length

    def in_input(self, start: int, end: int) -> tuple[float, float]:
        return start, end

    def append(self, text: str) -> None:
        self._text += text
        self.version += 1

    def revise(self, replace: int, text: str) -> Revision:
        cut = self.length - replace
        forgotten = min(max(self.offset - cut, 0), len(text))
        cut, text = cut + forgotten, text[forgotten:]
        reaches_further = replace > len(self._text)
        self.offset = min(self.offset, cut)
        kept, old = self._text[: cut - self.offset], self._text[cut - self.offset :]
        self._text = kept + text
        revision = Revision(cut, old, text, reaches_further=reaches_further)
        first = bisect_right(self.ends, revision.start)
        self.ends[first:] = sorted(
            {min(revision.moved(at), self.length) for at in self.ends[first:]}
        )
        self.version += 1
        return revision

    def sentence_end(self, start: int, least: int) -> int | None:
        reach = start + LONGEST + LOOKAHEAD
        end = self._known_end(start)
        line_end = BREAK.search(self._text, start - self.offset, reach - self.offset)
        if line_end and (end is None or self.offset + line_end.start() < end):
            end = self.offset + line_end.start()
        if end is not None and end >= reach:
            end = None
        first = max(start - LOOKBACK, self.offset)
        found = sentence_end(
            self.between(first, reach if end is None else end),
            start - first,
            self.language,
            least=least - first,
            lookahead=self._lookahead * (end is None),
        )
        end = end if found is None else first + found
        return None if end is None else start + len(self.between(start, end).rstrip())


class SpokenSource(GrowingSource):
    """Its text is the transcript's settled words, which are never revised. Its `language` is the
    latest, and a sentence ends where that changes."""

    def __init__(self, offset: int) -> None:
        super().__init__(offset)
        self.other_tails: list[str] = []
        self.open_from = offset  # where the last sentence ended
        self._covered = 0.0
        self._words: list[tuple[int, SpokenWord]] = []  # each with its position

    @property
    def covered(self) -> float:
        return self._covered

    def in_input(self, start: int, end: int) -> tuple[float, float]:
        first = max(bisect_right(self._words, start, key=itemgetter(0)) - 1, 0)
        last = bisect_left(self._words, end, key=itemgetter(0))
        words = [word for _, word in self._words[first : max(last, first + 1)]]
        if not words:
            return self._covered, self._covered
        stop = max(word.end for word in words)
        return min(words[0].start, stop) if start < end else stop, stop

    def language_at(self, position: int) -> str:
        words = self.words_between(position, position + 1)
        return words[0].language if words else self.language

    def words_between(self, start: int, end: int) -> list[SpokenWord]:
        """A start may lie after its word's space."""
        first = max(bisect_right(self._words, start, key=itemgetter(0)) - 1, 0)
        last = bisect_left(self._words, end, key=itemgetter(0))
        return (
            [word for _, word in self._words[first:last]] if start < min(end, self.length) else []
        )

    def restore(self, words: list[SpokenWord], ends: list[int]) -> None:
        for word in words:
            self._append(word)
        self.ends, self.open_from = ends, max([self.offset, *ends])

    def hear(self, update: TranscriptUpdate) -> None:
        if update.language != self.language:
            self.flush()
        self.language, given_out = update.language, self.length
        for word in update.settled:
            self._append(word._replace(text=self._spaced(word.text), language=self.language))
            self._find_end(given_out)
        self.tail = self._spaced("".join(word.text for word in update.tail))
        self.other_tails = list(map(self._spaced, update.other_tails))
        self._covered = update.covered
        self.version += 1
        if update.paused:
            self.flush()

    def flush(self) -> None:
        self.tail, self.other_tails = "", []
        self.version += 1
        if self.open_from < self.length:
            self._end_at(self.length)

    def sentence_end(self, start: int, least: int) -> int | None:
        return self._known_end(start)

    def forget_before(self, position: int) -> None:
        position = min(position, self.open_from)
        if kept := bisect_right(self._words, position, key=itemgetter(0)):
            start, word = self._words[kept - 1]
            is_passed = position >= start + len(word.text)
            del self._words[: kept - (not is_passed)]
            super().forget_before(position if is_passed else start)

    def _spaced(self, text: str) -> str:
        return text if self.length else text.lstrip()

    def _append(self, word: SpokenWord) -> None:
        if word.text:
            self._words.append((self.length, word))
            self._text += word.text

    def _find_end(self, least: int) -> None:
        """A sentence ends with a word, and as a rule before the next has come."""
        sentence = self.between(self.open_from, self.length)
        spaces = len(sentence) - len(sentence.lstrip())
        if sentence.endswith(tuple(STOPS)):  # after a quotation, "he said" may follow
            sentence = probed(sentence)
        if end := sentence_end(sentence, spaces, self.language, least=least - self.open_from):
            index = bisect_left(self._words, self.open_from + end, key=itemgetter(0))
            self._end_at(self._words[index][0] if index < len(self._words) else self.length)

    def _end_at(self, position: int) -> None:
        self.ends.append(position)
        self.open_from = position
