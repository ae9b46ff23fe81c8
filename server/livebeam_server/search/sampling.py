"""Sampling: each of a task's hypotheses draws its next token at random, and none is ever dropped.

A sample has random numbers of its own, made from the seed, the source and its place among the
task's samples. So it depends neither on the batch nor on how many others are drawn.
"""

import numpy as np

from livebeam_server.common.model import Doubles, Indices
from livebeam_server.search.constraint import NO_STATES, NextTokens, Row
from livebeam_server.search.options import SearchOptions
from livebeam_server.search.protocol import Expansion, Rows, Search, View
from livebeam_server.search.reports import Fate, Finished, Shown, StopReason, Traced
from livebeam_server.search.task import Task
from livebeam_server.search.tracing import trace_merged
from livebeam_server.search.vocabulary import Vocabulary

# Up to this top_k, the model's best tokens hold all that can be drawn. Past it, rows are whole.
_MOST_BEST_TOKENS = 128


class Sampling(Search):
    settles = True  # the answer is one of the samples, and all of those are on show

    def __init__(self, vocabulary: Vocabulary) -> None:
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
            places = trace_merged(task, drawn + passed_over)
            for (sample, _), place in zip(steps, places, strict=False):
                sample.trace_place = place
        self._live[task] = []
        for sample, (drawn_now, *_) in steps:
            if drawn_now.fate == Fate.KEPT:
                self._live[task].append(sample)
            elif task.finish(sample.finished()):
                self._finished[task].append(sample.shown()._replace(finished=True))


class _Sample:
    def __init__(self, task: Task, place: int) -> None:
        self._task, self._options, self._vocabulary = task, task.options, task.vocabulary
        self._states = NO_STATES
        self.is_whole = not 0 < task.options.top_k <= _MOST_BEST_TOKENS
        # NumPy promises that a bit generator's raw numbers stay the same in every release.
        self._random = np.random.PCG64([task.options.seed % 2**32, task.source_digest, place])
        self.state = task.state  # the cache's, before the last token
        self.tokens = [task.prompt[-1], *task.prefilled]
        self.trace_place = task.trace_places[0]
        self._token_log_probs = list(task.prefilled_log_probs)
        self._text = self._vocabulary.text(task.prefilled)
        self._length, self._sum, self._log_prob = (
            task.prefilled_length,
            0.0,
            task.prefilled_log_prob,
        )

    def ask(self) -> Row:
        count = 1 if self.is_whole else self._options.top_k + self._vocabulary.spare
        row = self._task.row(self.tokens, self._text, self._length, count, self._states)
        row.log_prob = self._log_prob
        self._states = row.constrain(self._task.constraints).states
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
        if self._task.traced:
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
        return self._task.score(total, self._length)


def draw(log_weights: Doubles, options: SearchOptions, uniform: float) -> int:
    """An index into log_weights [candidates], of which one must be finite. uniform: in [0, 1).

    As in transformers, the temperature applies first, then top-k, then top-p.
    """
    with np.errstate(over="ignore"):  # at a tiny temperature, all but the best become -inf
        weights = np.exp((log_weights - log_weights.max()) / options.temperature)
    if not options.top_k and options.top_p == 1:
        return _index_at(weights, uniform)
    kept = _likeliest(weights, options.top_k or len(weights), options.top_p)
    return int(kept[_index_at(weights[kept], uniform)])


def _likeliest(weights: Doubles, top_k: int, top_p: float) -> Indices:
    """Best first. Of equals, the earlier one stays."""
    if top_k < len(weights):
        best = _sorted_from(weights, np.partition(weights, -top_k)[-top_k])[:top_k]
        total = weights[best].sum()
    else:
        total = weights.sum()
        # Those below this hold less than 1 - top_p together, so they need no sorting.
        best = _sorted_from(weights, min((1 - top_p) * total / len(weights), 1))
    return best[: weights[best].cumsum().searchsorted(top_p * total) + 1]


def _sorted_from(weights: Doubles, floor: float) -> Indices:
    above = np.flatnonzero(weights >= floor)
    return above[np.argsort(-weights[above], kind="stable")]


def _index_at(weights: Doubles, share: float) -> int:
    totals = weights.cumsum()
    return int(totals.searchsorted(share * totals[-1], side="right"))
