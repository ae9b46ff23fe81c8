"""Sampling: each of a task's hypotheses draws its next token at random, and none is ever dropped.

A sample has random numbers of its own, made from the seed, the source and its place among the
task's samples. So it depends neither on the batch nor on how many others are drawn.
"""

import numpy as np

from livebeam_server.search.constraint import NO_STATES, NextTokens, Row
from livebeam_server.search.drawing import draw
from livebeam_server.search.protocol import Expansion, Rows, View
from livebeam_server.search.reports import Fate, Finished, Shown, StopReason, Traced
from livebeam_server.search.task import Task
from livebeam_server.search.tracing import trace_merged
from livebeam_server.search.vocabulary import Vocabulary, is_visible

# Up to this top_k, the model's best tokens hold all that can be drawn. Past it, rows are whole.
_MOST_BEST_TOKENS = 128


class Sampling:
    settles = True  # the answer is one of the samples, and all of those are on show
    share = 1.0
    backtracks = False

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._live: dict[Task, list[_Sample]] = {}
        self._finished: dict[Task, list[Shown]] = {}
        self._asked: list[Row] = []
        self._partial: dict[int, Row] = {}  # those that are not whole

    def __len__(self) -> int:
        return len(self._live)

    def join(self, tasks: list[Task]) -> None:
        for task in tasks:
            self._live[task] = [_Sample(task, place) for place in range(task.options.beam_width)]
            self._finished[task] = []

    def leave(self, task: Task) -> None:
        del self._live[task], self._finished[task]

    def rows(self) -> Rows:
        samples = [sample for live in self._live.values() for sample in live]
        self._asked = [sample.ask() for sample in samples]
        self._partial = {at: self._asked[at] for at, one in enumerate(samples) if not one.is_whole}
        return Rows(
            states=np.array([sample.state for sample in samples], np.int32),
            tokens=np.array([sample.tokens[-1] for sample in samples], np.int32),
            counts=np.ones(len(samples), np.int32),
            whole=[at for at, sample in enumerate(samples) if sample.is_whole],
        ).constrain(self._partial)

    def advance(self, expansion: Expansion) -> list[Task]:
        prediction, partial = expansion.prediction, expansion.next_tokens(self._partial)
        wholes = iter(() if prediction.whole_log_probs is None else prediction.whole_log_probs)
        choices = (
            partial.get(at) or row.all_tokens(next(wholes), prediction.normalizers[at])
            for at, row in enumerate(self._asked)
        )
        states = iter(expansion.states.tolist())
        for task, live in self._live.items():
            task.steps += 1
            task.rows += len(live)
            steps = [(sample, sample.extend(next(choices), next(states))) for sample in live]
            self._sort_out(task, [(sample, weighed) for sample, weighed in steps if weighed])

        ended = [task for task, live in self._live.items() if not live]
        for task in ended:
            is_cut = any(one.length >= task.options.max_tokens for one in task.finished)
            task.stop_reason = StopReason.MAX_TOKENS if is_cut else StopReason.BEAM_EMPTY
            self.leave(task)
        return ended

    def show(self) -> list[View]:
        views = []
        for task, live in self._live.items():
            shown = [*(sample.shown() for sample in live), *self._finished[task]]
            views.append(View(task, task.steps, sorted(shown, reverse=True)))
        return views

    def _sort_out(self, task: Task, steps: list[tuple["_Sample", list[Traced]]]) -> None:
        """steps: the samples that have drawn a token, each with what its `extend` returned."""
        if task.traced:
            drawn = [weighed[0] for _, weighed in steps]
            passed_over = [one for _, weighed in steps for one in weighed[1:]]
            for (sample, _), place in zip(
                steps, trace_merged(task, drawn + passed_over), strict=False
            ):
                sample.trace_place = place
        self._live[task] = []
        for sample, (drawn_now, *_) in steps:
            if drawn_now.fate == Fate.KEPT:
                self._live[task].append(sample)
            elif task.finish(sample.finished()):
                self._finished[task].append(sample.shown()._replace(finished=True))


class _Sample:
    def __init__(self, task: Task, place: int) -> None:
        self._options, self._traced = task.options, task.traced
        self._constraints, self._states = task.constraints.members, NO_STATES
        self._vocabulary = task.constraints.vocabulary
        self.is_whole = not 0 < task.options.top_k <= _MOST_BEST_TOKENS
        # NumPy promises that a bit generator's raw numbers stay the same in every release.
        self._random = np.random.PCG64([task.options.seed % 2**32, task.source_digest, place])
        self.state = task.state  # the cache's, before the last token
        self.tokens = [task.prompt[-1], *task.opening]
        self.trace_place = task.trace_places[0]
        self._token_log_probs = list(task.opening_log_probs)
        self._text = self._vocabulary.text(task.opening)
        self._length, self._sum, self._log_prob = task.opening_length, 0.0, task.opening_log_prob

    def ask(self) -> Row:
        options, text = self._options, self._text
        may_end = (options.allow_empty or is_visible(text)) and self._length >= options.min_tokens
        count = 1 if self.is_whole else options.top_k + self._vocabulary.spare
        row = Row(self._vocabulary, self.tokens, text, self._length, may_end, count, self._states)
        row.log_prob = self._log_prob
        self._states = row.constrain(self._constraints).states
        return row

    def extend(self, following: NextTokens, state: int) -> list[Traced]:
        """Returns the token that it drew, and for a trace the best that it passed over.

        Nothing is returned if the constraints leave it no token.
        """
        weights = following.gains
        if following.reward:
            weights = weights + following.reward * following.progress
        if weights.max() == -np.inf:
            return []
        at = draw(weights, self._options, (self._random.random_raw() >> 11) / 2**53)
        self._length += following.counted
        ends = self._vocabulary.is_end[following.tokens[at]]
        is_over = ends or self._length >= self._options.max_tokens
        weighed = [self._candidate(following, at, Fate.FINISHED if is_over else Fate.KEPT)]
        if self._traced:
            others = np.where(np.arange(len(weights)) == at, -np.inf, weights)
            if others.max() > -np.inf:
                weighed.append(self._candidate(following, int(others.argmax()), Fate.DROPPED))

        drawn = weighed[0]
        self.state, self._log_prob = state, drawn.log_prob
        self.tokens.append(drawn.token)
        self._token_log_probs.append(drawn.token_log_prob)
        self._text += drawn.piece
        self._sum += float(following.gains[at])
        return weighed

    def shown(self) -> Shown:
        return Shown(self._score(self._sum), self._log_prob, self._text, False)

    def finished(self) -> Finished:
        score = self._score(self._sum)
        return Finished(score, self._log_prob, self.tokens[1:], self._token_log_probs, self._length)

    def _candidate(self, following: NextTokens, at: int, fate: Fate) -> Traced:
        token, token_log_prob = int(following.tokens[at]), float(following.log_probs[at])
        return Traced(
            parent=self.trace_place,
            token=token,
            token_log_prob=token_log_prob,
            log_prob=self._log_prob + token_log_prob,
            score=self._score(self._sum + following.gains[at]),
            fate=fate,
            piece=self._vocabulary.pieces[token],
            is_end=bool(self._vocabulary.is_end[token]),
        )

    def _score(self, total: float) -> float:
        return float(total / max(self._length, 1) ** self._options.length_penalty)
