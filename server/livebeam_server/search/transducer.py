"""Beam search for a transducer, which writes a token or a blank, and then moves on by some frames.

Many alignments write the same tokens. So a hypothesis is one sequence of tokens, with the
probability of having reached each frame, summed over its alignments. A step extends those that have
reached the earliest frame, and keeps the `width` most probable. Width 1 is greedy: it also takes
only the likeliest duration.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from livebeam_server.search.constraint import NO_STATES
from livebeam_server.search.protocol import Expansion, Rows, Search, View
from livebeam_server.search.reports import Finished, Shown, StopReason
from livebeam_server.search.task import Task
from livebeam_server.search.vocabulary import Vocabulary
from livebeam_server.text.words import fold

_DURATION_MARGIN = 4.0  # by which a duration's log-probability may trail the likeliest one's
# A likely word's letters each add this to a hypothesis's rank, for as long as it may be that word.
_LETTER_BONUS = 1.0
_LIKELY_TOKENS = 16  # that a row offers then


class _Emission(NamedTuple):
    log_prob: float
    frames: range


class _Arrival(NamedTuple):
    """All the alignments of some tokens that reach one frame."""

    log_prob: float
    best_log_prob: float
    best: tuple[_Emission, ...]  # for each token

    def after(self, log_prob: float, *emitted: _Emission) -> "_Arrival":
        return _Arrival(
            self.log_prob + log_prob, self.best_log_prob + log_prob, self.best + emitted
        )

    def merged(self, other: "_Arrival") -> "_Arrival":
        likelier = self if self.best_log_prob >= other.best_log_prob else other
        return likelier._replace(log_prob=_log_sum((self.log_prob, other.log_prob)))


@dataclass(slots=True)
class _Hypothesis:
    tokens: tuple[int, ...]
    text: bytes
    state: int  # the cache's
    unread: int | None  # its last token, until the model has read it
    bonus: float = 0.0
    arrivals: dict[int, _Arrival] = field(default_factory=dict)  # by frame

    @property
    def log_prob(self) -> float:
        return _log_sum([arrival.log_prob for arrival in self.arrivals.values()])

    def arrive(self, frame: int, arrival: _Arrival) -> None:
        earlier = self.arrivals.get(frame)
        self.arrivals[frame] = earlier.merged(arrival) if earlier else arrival


class _Beam:
    def __init__(self, task: Task) -> None:
        assert task.transduction
        self.task, (frames, _, self._durations, likely) = task, task.transduction
        self.frame, self._end = 0, frames
        self._blank, self._likely = task.vocabulary.ends[0], likely and _LikelyWords.of(likely)
        self.count = max(task.options.beam_width, _LIKELY_TOKENS * bool(likely))  # of each row's
        start = _Hypothesis((), b"", task.state, task.prompt[-1])
        start.arrive(0, _Arrival(0.0, 0.0, ()))
        self.hypotheses = [start]  # best first
        self.extended = [start]  # in the coming step
        # The steps that may stay on their frame. It bounds the cache that the search takes.
        self._stays = most_steps(frames, task.options.max_tokens) - frames

    def advance(self, rows: Sequence[tuple[int, list[int], list[float], list[float]]]) -> None:
        """For each extended hypothesis: its new state, its best tokens, and the log-probabilities
        of those and of the durations."""
        task, frame = self.task, self.frame
        table = {one.tokens: one for one in self.hypotheses}
        leaving = [one.arrivals.pop(frame) for one in self.extended]
        for parent, arrival, row in zip(self.extended, leaving, rows, strict=True):
            state, tokens, log_probs, durations = row
            if parent.unread is not None:
                parent.state, parent.unread = state, None
            moves = self._moves(durations)
            for token, log_prob in zip(tokens[: self.count], log_probs, strict=False):
                if log_prob == -math.inf:
                    break
                is_blank = token == self._blank
                child = parent if is_blank else self._child(parent, token, table)
                for duration, odds in moves:
                    to = frame + max(duration, is_blank or not self._stays)
                    emitted = _Emission(log_prob, range(frame, max(to, frame + 1)))
                    moved = arrival.after(log_prob + odds, *[emitted][is_blank:])
                    child.arrive(min(to, self._end), moved)

        reached = (one for one in table.values() if one.arrivals)
        ranked = sorted(reached, key=lambda one: -one.log_prob - one.bonus)
        # Only the best one ends the search by growing too long.
        most = task.options.max_tokens
        is_cut = bool(ranked) and len(ranked[0].tokens) == most
        fitting = [one for one in ranked if is_cut or len(one.tokens) < most]
        self.hypotheses = fitting[: task.options.beam_width]
        task.steps, task.rows = task.steps + 1, task.rows + len(rows)
        self.frame = min((min(one.arrivals) for one in self.hypotheses), default=self._end)
        self._stays -= self.frame == frame
        self.extended = [one for one in self.hypotheses if self.frame in one.arrivals]
        if is_cut:
            self._finish(StopReason.MAX_TOKENS)
        elif self.frame == self._end:
            self._finish(StopReason.STOP_RULE)

    def _moves(self, log_probs: list[float]) -> list[tuple[int, float]]:
        """The durations that are worth following."""
        moves = sorted(zip(self._durations, log_probs, strict=True), key=lambda move: -move[1])
        if self.task.options.beam_width == 1:
            return moves[:1]
        return [move for move in moves if move[1] >= moves[0][1] - _DURATION_MARGIN]

    def _child(
        self, parent: _Hypothesis, token: int, table: dict[tuple[int, ...], _Hypothesis]
    ) -> _Hypothesis:
        tokens = (*parent.tokens, token)
        if tokens not in table:
            text = parent.text + self.task.vocabulary.pieces[token]
            bonus = self._likely.bonus(text, is_whole=False) if self._likely else 0.0
            table[tokens] = _Hypothesis(tokens, text, parent.state, token, bonus)
        return table[tokens]

    def _finish(self, reason: StopReason) -> None:
        """Tokens that spell the same text count as one hypothesis."""
        by_text: dict[bytes, list[_Hypothesis]] = {}
        for one in sorted(self.hypotheses, key=lambda one: -one.log_prob):
            by_text.setdefault(one.text, []).append(one)
        for text, alike in by_text.items():
            log_prob = _log_sum([one.log_prob for one in alike])
            bonus = self._likely.bonus(text, is_whole=True) if self._likely else 0.0
            tokens, emissions = (
                alike[0].tokens,
                reduce(_Arrival.merged, alike[0].arrivals.values()).best,
            )
            if reason != StopReason.MAX_TOKENS:
                tokens += (self._blank,)
                emissions += (_Emission(0.0, range(self._end, self._end)),)
            log_probs, frames = zip(*emissions, strict=True) if emissions else ((), ())
            found = Finished(log_prob + bonus, log_prob, [*tokens], [*log_probs], len(tokens))
            self.task.finish(found._replace(frames=frames))
        self.task.stop_reason = reason


class TransducerSearch(Search):
    settles = True
    backtracks = True  # a hypothesis waits while others catch up with its frame

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._blank = vocabulary.ends[0]
        self._beams: dict[Task, _Beam] = {}

    def __len__(self) -> int:
        return len(self._beams)

    def join(self, tasks: list[Task]) -> None:
        self._beams |= {task: _Beam(task) for task in tasks}

    def leave(self, task: Task) -> None:
        del self._beams[task]

    def rows(self) -> Rows:
        extended = list(self._extended())
        columns = (
            [one.state for _, one in extended],
            [self._blank if one.unread is None else one.unread for _, one in extended],
            [beam.count for beam, _ in extended],
        )
        rows = Rows(*np.array(columns, np.int32))
        rows.frames = np.array([beam.frame for beam, _ in extended], np.int32)
        for index, (beam, one) in enumerate(extended):
            if (task := beam.task).next_constrained(0) == 0:  # they can only ban tokens
                tokens = [task.prompt[-1], *one.tokens]
                row = task.row(tokens, one.text, len(one.tokens), beam.count, NO_STATES)
                rows.excluded[index] = row.constrain(task.constraints).excluded
        return rows

    def advance(self, expansion: Expansion) -> list[Task]:
        prediction = expansion.prediction
        assert prediction.durations is not None
        columns = expansion.states, prediction.tokens, prediction.log_probs, prediction.durations
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for beam in self._beams.values():
            beam.advance([next(rows) for _ in beam.extended])
        ended = [task for task in self._beams if task.stop_reason]
        for task in ended:
            self.leave(task)
        return ended

    def show(self) -> list[View]:
        def shown(one: _Hypothesis) -> Shown:
            return Shown(one.log_prob + one.bonus, one.log_prob, one.text, False)

        beams = self._beams.items()
        return [View(task, task.steps, [*map(shown, beam.hypotheses)]) for task, beam in beams]

    def _extended(self) -> Iterator[tuple[_Beam, _Hypothesis]]:
        return ((beam, one) for beam in self._beams.values() for one in beam.extended)


def most_steps(frames: int, max_tokens: int) -> int:
    return 2 * frames + max_tokens


class _LikelyWords:
    """Matches them at the starts of words, whatever the letter case and the punctuation."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._whole = set(map(_plain, phrases))
        self._starts = {start for phrase in self._whole for start in accumulate(phrase)}
        self._most_words = max(phrase.count(" ") + 1 for phrase in self._whole)
        self._in_words = lru_cache(maxsize=256)(self._count_whole)

    @classmethod
    @lru_cache(maxsize=8)
    def of(cls, phrases: tuple[str, ...]) -> "_LikelyWords":
        return cls(phrases)

    def bonus(self, text: bytes, *, is_whole: bool) -> float:
        words = _plain(text.decode(errors="ignore")).split()
        if is_whole:
            return _LETTER_BONUS * self._in_words(tuple(words))
        begun = max((len(end) for end in self._ends(words) if end in self._starts), default=0)
        return _LETTER_BONUS * (self._in_words(tuple(words[:-1])) + begun)

    def _count_whole(self, words: tuple[str, ...]) -> int:
        ends = (self._ends(words[:count]) for count in range(1, len(words) + 1))
        return sum(len(end) for own in ends for end in own if end in self._whole)

    def _ends(self, words: Sequence[str]) -> Iterator[str]:
        counts = range(1, min(self._most_words, len(words)) + 1)
        return (" ".join(words[-count:]) for count in counts)


def _plain(text: str) -> str:
    return " ".join(filter(None, ("".join(filter(str.isalnum, one)) for one in fold(text).split())))


def _log_sum(log_probs: Sequence[float]) -> float:
    peak = max(log_probs)
    return peak + math.log(sum(math.exp(one - peak) for one in log_probs))
