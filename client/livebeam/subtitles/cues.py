"""Cuts timed words into cues that can be read in the time that they have."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from livebeam.subtitles.words import LINE_WIDTH, LONG_PAUSE, UNSPACED, Word, width_of

MIN_SECONDS = 1.0
MAX_SECONDS = 7.0
# A cue stays until it can have been read at the first speed, if the next one is not due. To allow
# the second speed it makes the next one wait, unless it is late itself. In characters a second.
_EASY_READING = 17.0
_FAST_READING = 30.0
_MAX_LATENESS = 1.0
_LINGER_SECONDS = 0.5
# Speech with no end of a sentence is cut when it has this many words.
_MAX_PENDING = 120

_SENTENCE_MARKS = tuple(".?!…。？！؟।۔።")
_CLAUSE_MARKS = tuple(",;:—–、，；：،")
_ENCLOSING = "\"'()[]«»„“”‘’「」『』（） "


class Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]


class CueCutter:
    """A cue comes out once the word after it is known, since that limits how long it may stay."""

    def __init__(self) -> None:
        self._pending: list[Word] = []
        self._sentence_ended = False
        self._free_from = 0.0  # the end of the last cue

    def add(self, word: Word) -> Iterator[Cue]:
        if pending := self._pending:
            had_time = word.start - pending[0].start >= MIN_SECONDS
            if (self._sentence_ended and had_time) or word.start - pending[-1].end >= LONG_PAUSE:
                yield from self._cut(word.start)
            elif len(pending) >= _MAX_PENDING:
                yield from self._cut(word.start, keep_last=True)
        self._pending.append(word)
        self._sentence_ended = False

    def end_sentence(self) -> None:
        self._sentence_ended = True

    def finish(self) -> Iterator[Cue]:
        return self._cut(math.inf)

    def _cut(self, next_start: float, *, keep_last: bool = False) -> Iterator[Cue]:
        groups = _best_groups(self._pending)
        starts = [group[0].start for group in groups[1:]] + [next_start]
        self._pending = groups.pop() if keep_last and len(groups) > 1 else []
        for words, following in zip(groups, starts, strict=False):
            width = sum(width_of(word.text) for word in words)
            start = max(words[0].start, self._free_from)
            wanted = max(words[-1].end + _LINGER_SECONDS, start + width / _EASY_READING)
            may_delay = start - words[0].start < _MAX_LATENESS
            least = max(MIN_SECONDS, may_delay * width / _FAST_READING)
            end = min(max(min(wanted, following), start + least), start + MAX_SECONDS)
            self._free_from = end
            split = _best_lines(words)[1]
            lines = ["".join(word.text for word in part) for part in (words[:split], words[split:])]
            yield Cue(start, end, [line.strip() for line in lines if line])


def _best_groups(words: list[Word]) -> list[list[Word]]:
    """The cheapest way to cut the words into cues, by dynamic programming."""
    best: list[tuple[float, int]] = [(0.0, 0)]  # for each count of words: cost, and the last cut
    for stop in range(1, len(words) + 1):
        choices = []
        for start in reversed(range(stop)):
            cost = _cue_cost(words[start:stop])
            if cost == math.inf:
                break
            choices.append((best[start][0] + cost, start))
        cost, start = min(choices)
        best.append((cost + (stop < len(words) and 2 * _break_cost(words, stop)), start))
    groups, stop = [], len(words)
    while stop:
        groups.append(words[best[stop][1] : stop])
        stop = best[stop][1]
    return groups[::-1]


def _cue_cost(words: Sequence[Word]) -> float:
    seconds = words[-1].end - words[0].start
    if seconds > MAX_SECONDS and len(words) > 1:
        return math.inf
    emptiness = 1 - sum(word.width for word in words) / (2 * LINE_WIDTH)
    return 0.5 + emptiness**2 + 4 * max(MIN_SECONDS - seconds, 0) + _best_lines(words)[0]


def _best_lines(words: Sequence[Word]) -> tuple[float, int]:
    """The cost of the best layout, and how many words its first line has."""
    ends = list(accumulate(word.width for word in words))
    total = ends[-1] - words[0].space
    if total <= LINE_WIDTH or len(words) == 1:
        return 0.0, len(words)
    choices = [(math.inf, 0)]
    for split in range(1, len(words)):
        upper, lower = ends[split - 1] - words[0].space, ends[-1] - ends[split - 1]
        if max(upper, lower - words[split].space) <= LINE_WIDTH:
            imbalance = (upper - lower) / LINE_WIDTH
            choices.append((0.5 * _break_cost(words, split) + imbalance**2, split))
    return min(choices)


def _break_cost(words: Sequence[Word], index: int) -> float:
    """From 0 to 1.3: how much a break before this word hinders reading."""
    before = words[index - 1].text.strip().strip(_ENCLOSING)
    is_title = before.endswith(".") and before.istitle() and len(before) <= 4  # as "Mr." is
    if before.endswith(_SENTENCE_MARKS) and not is_title:
        return 0.0
    # Thai has a space where others have a comma or a full stop, and so may Chinese and Japanese.
    around = before[-1:] + words[index].text[:2]
    if before.endswith(_CLAUSE_MARKS) or (words[index].space and len(UNSPACED.findall(around)) > 1):
        return 0.15
    # In most languages with spaces, short words are those that lean on the next: "of", "the".
    leans = words[index].space and (len(before) <= 3 or is_title)
    pause = words[index].start - words[index - 1].end
    return max(1.0 + 0.3 * leans - 2 * pause, 0.2) if pause > 0 else 1.0 + 0.3 * leans
