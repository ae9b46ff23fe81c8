"""Beam search within a list of choices.

Each step scores exactly the tokens that the list allows. An end token finishes its choice, and the
best `width` others live on. Two things save work, and change no result:

- A hypothesis takes the tokens up to its next fork in one step, if it is sure to stay in the beam.
- No token raises a sum, so a hypothesis is dropped once it could not reach the n best.

When no more than `width` choices are left, none can fall out of the beam. The most promising then
go first, since their scores rule out the others. Exhaustive search takes up all that fell out of
the beam in the same way.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from livebeam_server.common.model import Bools, Doubles, Indices, Ints
from livebeam_server.search.options import SearchOptions
from livebeam_server.search.protocol import CHAINED, Expansion, Rows, Search, View
from livebeam_server.search.reports import Fate, Finished, Shown, StopReason, Traced, TraceStep
from livebeam_server.search.state import Columns
from livebeam_server.search.task import Task
from livebeam_server.search.vocabulary import Vocabulary

_LAST = 1e9  # taken off the promise of a hypothesis that could only be a runner-up


def most_rows(options: SearchOptions) -> int:
    """In one task's step. A narrow beam has more than its width, to take several tokens at once."""
    return max(options.beam_width, min(max(8 * options.beam_width, 16), 128))


class ChoiceSearch(Search):
    backtracks = True  # a hypothesis may wait for its turn

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._walks: dict[Task, _Walk] = {}
        self._parts: list[Rows] = []

    def __len__(self) -> int:
        return len(self._walks)

    def join(self, tasks: list[Task]) -> None:
        self._walks |= {task: _Walk(task) for task in tasks}

    def leave(self, task: Task) -> None:
        del self._walks[task]

    def rows(self) -> Rows:
        self._parts = [walk.rows() for walk in self._walks.values()]
        return Rows.joined(self._parts)

    def advance(self, expansion: Expansion) -> list[Task]:
        for walk, own in zip(self._walks.values(), expansion.split(self._parts), strict=True):
            walk.advance(own)
        ended = [task for task in self._walks if task.stop_reason]
        for task in ended:
            self.leave(task)
        return ended

    def show(self) -> list[View]:
        return [View(task, task.steps, walk.show()) for task, walk in self._walks.items()]


class ExhaustiveChoiceSearch(ChoiceSearch):
    share = 0.25  # since its tasks run long


@dataclass
class _Nodes(Columns):
    """One entry for each hypothesis."""

    start: Indices  # the first place of its choices in the tree
    stop: Indices
    length: Indices  # the tokens that it has of them
    longest: Indices  # the most that any of them has
    token: Ints  # its last
    state: Ints  # the cache's, before that token
    log_prob: Doubles
    token_log_prob: Doubles
    earlier_log_probs: NDArray[np.object_]  # a tuple, for the tokens before that one
    parent: Indices  # among the hypotheses of the step before

    def __len__(self) -> int:
        return len(self.start)


class _Run(NamedTuple):
    """A hypothesis's rows in one step."""

    node: int
    tokens: int  # that it takes. All but the last have no alternative.


class _Walk:
    """One task's way through its tree."""

    def __init__(self, task: Task) -> None:
        assert task.choices
        self._task, self._tree, self._options = task, task.choices, task.options
        self._live = _Nodes(
            start=np.array([0]),
            stop=np.array([len(self._tree)]),
            length=np.array([0]),
            longest=np.array([self._tree.longest]),
            token=np.array([*task.prompt[-1:], *task.prefilled][-1:], np.int32),
            state=np.array([task.state], np.int32),
            log_prob=np.array([task.prefilled_log_prob]),
            token_log_prob=np.zeros(1),
            earlier_log_probs=np.empty(1, object),
            parent=np.array([0]),
        )
        self._fallen: list[_Nodes] = []  # out of the beam, for exhaustive search
        self._budget: int | None = None  # the rows that are left for those, once it is their turn
        self._runs: list[_Run] = []

    def rows(self) -> Rows:
        live, tree = self._live, self._tree
        self._runs = self._beam_runs() if self._is_ranking() else self._promising_runs()
        states, tokens = [], []
        extra: list[Ints] = []
        for node, size in self._runs:
            start, length = live.start[node], live.length[node]
            known = tree.tokens(start)[length : length + size - 1]
            states += [live.state[node], *[CHAINED] * len(known)]
            tokens += [live.token[node], *known]
            extra += list(known[:, None])
            extra.append(tree.branches(start, live.stop[node], length + len(known)).tokens)
        counts = np.ones(len(states), np.int32)
        return Rows(
            np.array(states, np.int32),
            np.array(tokens, np.int32),
            counts,
            {},
            dict(enumerate(extra)),
        )

    def advance(self, expansion: Expansion) -> None:
        task, was_ranking = self._task, self._is_ranking()
        task.steps += 1
        task.rows += len(expansion.states)
        grown = self._children(expansion)
        ends = task.vocabulary.is_end[grown.token]
        self._finish(grown.take(ends))
        if was_ranking:
            self._live = grown.take(self._beam_of(grown, ends))
        else:
            waits = np.ones(len(self._live), bool)
            waits[[run.node for run in self._runs]] = False
            self._live = self._hopeful(self._live.take(waits).joined(grown.take(~ends)))
        if self._budget is not None:
            self._budget -= len(expansion.states)
        elif self._fallen and not self._live:
            self._live = self._hopeful(self._live.joined(*self._fallen))
            self._fallen, self._budget = [], self._options.exhaustive_budget
        if not self._live or self._budget == 0:
            task.stop_reason = self._stop_reason()

    def show(self) -> list[Shown]:
        live, scores = self._live, self._scores(self._live, self._live.length)
        shown = []
        for node in _best(scores, self._options.beam_width).tolist():
            tokens = self._tree.tokens(live.start[node])[: live.length[node]]
            text = self._task.vocabulary.text(tokens.tolist())
            shown.append(Shown(float(scores[node]), float(live.log_prob[node]), text, False))
        return self._task.show(shown)

    def _is_ranking(self) -> bool:
        """Whether the hypotheses keep in step, to compete for the beam, or for a trace."""
        choices = (self._live.stop - self._live.start).sum()
        return self._budget is None and (choices > self._options.beam_width or self._task.traced)

    def _beam_runs(self) -> list[_Run]:
        """None can be dropped before the first of them comes to a fork."""
        nodes = range(len(self._live))
        size = 1 if self._task.traced else most_rows(self._options) // len(nodes)
        for node in nodes:
            size = self._run_length(node, size)
        return [_Run(node, size) for node in nodes]

    def _promising_runs(self) -> list[_Run]:
        live, options = self._live, self._options
        room = min(most_rows(options), self._budget or most_rows(options))
        promise = self._scores(live, live.length)
        promise -= _LAST * (self._bounds(live, live.longest) <= self._task.score_to_beat(1))
        missing = options.n_best - len(self._task.finished)
        nodes = _best(promise, min(missing, room) if missing > 0 else room).tolist()
        return [_Run(node, self._run_length(node, room // len(nodes))) for node in nodes]

    def _run_length(self, node: int, most: int) -> int:
        if most == 1:
            return 1
        live = self._live
        fork = self._tree.next_fork(live.start[node], live.stop[node])
        return min(fork - int(live.length[node]) + 1, most)

    def _children(self, expansion: Expansion) -> _Nodes:
        """Of the hypotheses that ran, but for those that the model rules out."""
        live, parts, row = self._live, [], 0
        unread = expansion.prediction.extra_log_probs.astype(np.float64)
        for node, size in self._runs:
            length, row = live.length[node] + size, row + size
            tokens, edges, longest = self._tree.branches(
                live.start[node], live.stop[node], length - 1
            )
            known, unread = unread[: size - 1].tolist(), unread[size - 1 :]
            own, unread = unread[: len(tokens)], unread[len(tokens) :]
            total = live.log_prob[node]
            for log_prob in known:  # one by one, as a likelihood is summed
                total += log_prob
            earlier = np.empty(len(tokens), object)
            earlier.fill((*self._log_probs_of(live, node), *known))
            part = _Nodes(
                start=edges[:-1],
                stop=edges[1:],
                length=np.full(len(tokens), length),
                longest=longest,
                token=tokens,
                state=np.full(len(tokens), expansion.states[row - 1]),
                log_prob=total + own,
                token_log_prob=own,
                earlier_log_probs=earlier,
                parent=np.full(len(tokens), node),
            )
            parts.append(part)
        grown = parts[0].joined(*parts[1:])
        return grown.take(grown.log_prob > -np.inf)

    def _finish(self, ended: _Nodes) -> None:
        task = self._task
        for node, score in enumerate(self._scores(ended, ended.length).tolist()):
            if score > self._task.score_to_beat(self._options.n_best):
                hypothesis = Finished(
                    score=score,
                    log_prob=float(ended.log_prob[node]),
                    tokens=[*task.prefilled, *self._tree.tokens(ended.start[node]).tolist()],
                    token_log_probs=[*task.prefilled_log_probs, *self._log_probs_of(ended, node)],
                    length=task.prefilled_length + int(ended.length[node]),
                )
                task.finish(hypothesis)

    def _beam_of(self, grown: _Nodes, ends: Bools) -> Indices:
        """The candidates that live on, best first."""
        # All are judged by one length, so that those which go here could displace no others.
        bounds = self._bounds(grown, grown.longest.max(initial=0))
        hopeful = np.flatnonzero(~ends & (bounds > self._task.score_to_beat(self._options.n_best)))
        kept = hopeful[_best(grown.log_prob[hopeful], self._options.beam_width)]
        if self._options.exhaustive:
            self._fallen.append(grown.take(np.setdiff1d(hopeful, kept, assume_unique=True)))
        if self._task.traced:
            self._trace(grown, ends, kept)
        return kept

    def _hopeful(self, nodes: _Nodes) -> _Nodes:
        bounds = self._bounds(nodes, nodes.longest)
        return nodes.take(bounds > self._task.score_to_beat(self._options.n_best))

    def _stop_reason(self) -> StopReason:
        if not self._options.exhaustive:
            return StopReason.BEAM_EMPTY
        is_open = self._bounds(self._live, self._live.longest) > self._task.score_to_beat(1)
        return StopReason.BUDGET_SPENT if is_open.any() else StopReason.PROVEN_BEST

    def _scores(self, nodes: _Nodes, lengths: Indices) -> Doubles:
        """As in any beam, the model's forced start counts in the length, and not in the sum."""
        task = self._task
        counted = np.maximum(task.prefilled_length + lengths, 1)
        scores: Doubles = nodes.log_prob - task.prefilled_log_prob
        return scores / counted ** float(self._options.length_penalty)

    def _bounds(self, nodes: _Nodes, longest: Indices) -> Doubles:
        """The best score that any of their choices could have."""
        return self._scores(
            nodes, longest if self._options.length_penalty > 0 else nodes.length + 1
        )

    @staticmethod
    def _log_probs_of(nodes: _Nodes, node: int) -> tuple[float, ...]:
        if not nodes.length[node]:
            return ()
        return (*nodes.earlier_log_probs[node], float(nodes.token_log_prob[node]))

    def _trace(self, grown: _Nodes, ends: Bools, kept: Indices) -> None:
        task = self._task
        fates = np.where(ends, Fate.FINISHED, Fate.DROPPED)
        fates[kept] = Fate.KEPT
        order = np.argsort(-grown.log_prob, kind="stable")
        is_dropped = fates[order] == Fate.DROPPED
        listed = order[~is_dropped | (is_dropped.cumsum() <= self._options.beam_width)]
        own = grown.take(listed)
        columns = {
            "parent": np.array(task.trace_places)[own.parent],
            "token": own.token,
            "token_log_prob": own.token_log_prob,
            "log_prob": own.log_prob,
            "score": self._scores(own, own.length),
            "fate": fates[listed],
            "piece": task.vocabulary.pieces[own.token],
            "is_end": ends[listed],
        }
        traced = list(map(Traced, *[columns[name].tolist() for name in Traced._fields]))
        task.trace.append(TraceStep(task.steps, traced))
        task.trace_places = np.flatnonzero(fates[listed] == Fate.KEPT).tolist()


def _best(values: Doubles, count: int) -> Indices:
    """Where the largest are, best first. Of equals, the earlier one comes first."""
    least = np.partition(values, -count)[-count] if len(values) > count else -np.inf
    near = np.flatnonzero(values >= least)
    return near[np.argsort(-values[near], kind="stable")[:count]]
