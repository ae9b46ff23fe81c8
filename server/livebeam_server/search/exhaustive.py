"""Exhaustive search: the true best hypothesis, by branch and bound.

No token raises a sum, so a hypothesis's sum bounds the score of everything that extends it. Beam
search runs first, for a score to beat. Then the most promising hypotheses are extended, a few each
step, until none is left that could beat it, or the budget is spent.
"""

import heapq
import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from livebeam_server.common.model import NO_TOKENS, Ints
from livebeam_server.search.constraint import NO_STATES, NextTokens, Row, States
from livebeam_server.search.options import EXHAUSTIVE_ROWS
from livebeam_server.search.protocol import Expansion, Rows, Search, View
from livebeam_server.search.reports import Finished, Shown, StopReason
from livebeam_server.search.task import Task
from livebeam_server.search.vocabulary import Vocabulary

_CHILDREN = 16  # asked for at once; a node is asked again if even its worst child was promising


@dataclass(slots=True)
class _Node:
    parent: "_Node | None"
    state: int  # the cache's, before `token`
    token: int
    token_log_prob: float = 0.0
    sum: float = 0.0
    log_prob: float = 0.0
    length: int = 0
    progress: int = 0  # with what is required
    constraint_states: States = NO_STATES
    seen: Ints = field(default_factory=lambda: NO_TOKENS)  # its children so far
    ceiling: float = 0.0  # on the gain of any other child

    def path(self) -> list["_Node"]:
        nodes = [self]
        while parent := nodes[-1].parent:
            nodes.append(parent)
        return nodes[::-1]


class ExhaustiveSearch(Search):
    settles = False  # any node may yet turn out to lead to the best
    share = 0.25  # since its tasks run long
    backtracks = True

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._trees: dict[Task, _Tree] = {}
        self._parts: list[Rows] = []

    def __len__(self) -> int:
        return len(self._trees)

    def join(self, tasks: list[Task]) -> None:
        self._trees |= {task: _Tree(task) for task in tasks}

    def leave(self, task: Task) -> None:
        del self._trees[task]

    def rows(self) -> Rows:
        self._parts = [tree.rows() for tree in self._trees.values()]
        return Rows.joined(self._parts)

    def advance(self, expansion: Expansion) -> list[Task]:
        parts = zip(self._trees.values(), expansion.split(self._parts), strict=True)
        ended = [tree.task for tree, own in parts if not tree.advance(own)]
        for task in ended:
            self.leave(task)
        return ended

    def show(self) -> list[View]:
        return [View(task, task.steps, tree.show()) for task, tree in self._trees.items()]


class _Tree:
    """The hypotheses of one task that are still worth extending."""

    def __init__(self, task: Task) -> None:
        self.task, self._vocabulary, self._options = task, task.vocabulary, task.options
        self._count = max(_CHILDREN, task.options.beam_width + task.vocabulary.spare)
        node = _Node(None, task.state, task.prompt[-1])
        for token, log_prob in zip(task.prefilled, task.prefilled_log_probs, strict=True):
            node = _Node(node, task.state, token, log_prob)
        node.log_prob, node.length = task.prefilled_log_prob, task.prefilled_length
        self._batch = [node]
        self._constrained: dict[int, Row] = {}
        self._frontier: list[tuple[bool, float, int, _Node]] = []
        self._arrivals = itertools.count()
        self._beam_must_finish = task.options.beam_width
        self._budget = task.options.exhaustive_budget

    def rows(self) -> Rows:
        self._constrained = {}
        for index, node in enumerate(self._batch):
            tokens = [ancestor.token for ancestor in node.path()]
            text = self._vocabulary.text(tokens[1:])
            row = self.task.row(tokens, text, node.length, self._count, node.constraint_states)
            row.banned.append(node.seen)
            self._constrained[index] = row.constrain(self.task.constraints)
            node.constraint_states = row.states
        states = np.array([node.state for node in self._batch], np.int32)
        last_tokens = np.array([node.token for node in self._batch], np.int32)
        rows = Rows(states, last_tokens, np.full_like(states, self._count))
        return rows.constrain(self._constrained)

    def advance(self, expansion: Expansion) -> bool:
        """Returns whether it goes on."""
        task, width = self.task, self._options.beam_width
        task.steps += 1
        task.rows += len(self._batch)
        children = []
        for index, following in expansion.next_tokens(self._constrained).items():
            children += self._children(self._batch[index], int(expansion.states[index]), following)
        children.sort(key=lambda child: -child.sum)
        if children and self._beam_must_finish > 0:
            sums, progress = zip(*((child.sum, child.progress) for child in children), strict=True)
            if (order := task.reorder(np.array(sums), np.array(progress))) is not None:
                children = [children[index] for index in order]

        live = []
        for rank, child in enumerate(children):
            if self._vocabulary.is_end[child.token] or child.length >= self._options.max_tokens:
                self._finish(child)
                self._beam_must_finish -= rank < width
            else:
                live.append(child)
        self._batch = live[:width] if self._beam_must_finish > 0 else []
        for node in live[len(self._batch) :]:
            self._push(node)
        if not self._batch:
            self._beam_must_finish = 0
            self._refill()
        return bool(self._batch)

    def show(self) -> list[Shown]:
        shown: list[Shown] = []
        for node in self._batch[: self._options.beam_width - bool(self.task.finished)]:
            text = self._vocabulary.text([ancestor.token for ancestor in node.path()[1:]])
            shown.append(Shown(self.task.score(node.sum, node.length), node.log_prob, text, False))
        return self.task.show(shown)

    def _children(self, node: _Node, state: int, following: NextTokens) -> list[_Node]:
        if following.counted and following.log_probs[self._count - 1] > -np.inf:
            gains = following.gains[: self._count]
            ceiling = gains[gains > -np.inf].min(initial=node.ceiling)
            seen = np.concatenate((node.seen, following.tokens))
            self._push(replace(node, seen=seen, ceiling=float(ceiling)))
        length = node.length + following.counted
        total, log_prob, states = node.sum, node.log_prob, node.constraint_states
        columns = (following.tokens, following.log_probs, following.gains, following.progress)
        return [
            _Node(node, state, token, own, total + gain, log_prob + own, length, progress, states)
            for token, own, gain, progress in zip(*[c.tolist() for c in columns], strict=True)
            if gain > -np.inf
        ]

    def _finish(self, node: _Node) -> None:
        score = self.task.score(node.sum, node.length)
        if score > self.task.score_to_beat(self._options.n_best):
            path = node.path()[1:]
            tokens = [ancestor.token for ancestor in path]
            log_probs = [ancestor.token_log_prob for ancestor in path]
            self.task.finish(Finished(score, node.log_prob, tokens, log_probs, node.length))

    def _push(self, node: _Node, *, for_runners_up: bool = False) -> None:
        if self._bound(node) > self.task.score_to_beat(self._options.n_best):
            promise = self.task.score(node.sum + node.ceiling, node.length + bool(len(node.seen)))
            heapq.heappush(self._frontier, (for_runners_up, -promise, next(self._arrivals), node))

    def _refill(self) -> None:
        """Takes the most promising nodes. Those that could only be runners-up come last."""
        while self._frontier and len(self._batch) < EXHAUSTIVE_ROWS:
            for_runners_up, _, _, node = heapq.heappop(self._frontier)
            bound = self._bound(node)
            if bound <= self.task.score_to_beat(self._options.n_best):
                continue
            if bound <= self.task.score_to_beat(1) and not for_runners_up:
                self._push(node, for_runners_up=True)
            elif self._budget == 0:
                self.task.stop_reason = StopReason.BUDGET_SPENT
                self._push(node, for_runners_up=for_runners_up)
                return
            else:
                self._budget -= 1
                self._batch.append(node)
        self.task.stop_reason = StopReason.PROVEN_BEST

    def _bound(self, node: _Node) -> float:
        """The best score that any extension could have."""
        grows = self._options.length_penalty > 0
        length = self._options.max_tokens if grows else node.length + 1
        return self.task.score(node.sum + node.ceiling, length)
