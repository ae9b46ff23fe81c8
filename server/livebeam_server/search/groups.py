"""Diverse beam search (Vijayakumar et al., 2018), with the Hamming penalty.

A task's beam is divided into groups, and each group is a beam search of its own. At each step they
choose in turn, and a token costs a group the penalty for each time that earlier groups have just
taken it. As in transformers, the penalties stay in a hypothesis's sum, and ending costs nothing.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from livebeam_server.search.beam import BeamSearch
from livebeam_server.search.constraint import Constraint, NextTokens, Row
from livebeam_server.search.options import group_width
from livebeam_server.search.protocol import Expansion, Rows, Search, View
from livebeam_server.search.reports import Shown, Traced
from livebeam_server.search.state import Decision
from livebeam_server.search.task import Task
from livebeam_server.search.tracing import trace_merged
from livebeam_server.search.vocabulary import Vocabulary


class _Diversity(Constraint):
    def __init__(self, taken: Counter[int], penalty: float, earlier_rows: int) -> None:
        self._taken, self._penalty, self._earlier_rows = taken, penalty, earlier_rows

    def constrain(self, row: Row) -> None:
        row.count += self._earlier_rows  # to replace the tokens that those may take

    def rescore(self, row: Row, following: NextTokens) -> None:
        times = np.array([self._taken[token] for token in following.tokens.tolist()])
        # Every group needs the required words, such as a number, and would only misplace them.
        times[following.progress > following.progress.min()] = 0
        following.gains -= self._penalty * times


@dataclass(slots=True)
class _Groups:
    """The groups of one task."""

    live: dict[Task, int] = field(default_factory=dict)  # each group's task, and its turn
    taken: Counter[int] = field(default_factory=Counter)  # the tokens chosen so far in this step


class GroupSearch(Search):
    settles = True

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._turns: list[BeamSearch] = []  # the first runs every task's first group, and so on
        self._groups: dict[Task, _Groups] = {}
        self._owners: dict[Task, Task] = {}  # by a group's task
        self._parts: list[Rows] = []

    def __len__(self) -> int:
        return len(self._groups)

    def join(self, tasks: list[Task]) -> None:
        for task in tasks:
            groups = self._groups[task] = _Groups()
            for turn in range(task.options.beam_groups):
                if turn == len(self._turns):
                    self._turns.append(BeamSearch(self._vocabulary))
                    self._turns[turn].observers.append(self._note_taken)
                group = _group_of(task, turn, groups.taken)
                groups.live[group], self._owners[group] = turn, task
                self._turns[turn].join([group])

    def leave(self, task: Task) -> None:
        for group, turn in self._groups.pop(task).live.items():
            self._turns[turn].leave(group)
            del self._owners[group]

    def rows(self) -> Rows:
        self._parts = [search.rows() for search in self._turns if len(search)]
        return Rows.joined(self._parts)

    def advance(self, expansion: Expansion) -> list[Task]:
        turns = zip([*filter(len, self._turns)], expansion.split(self._parts), strict=True)
        stopped = [group for search, own in turns for group in search.advance(own)]
        for task, groups in self._groups.items():
            task.steps += 1
            groups.taken.clear()
            if task.traced:
                _collect_trace(task, list(groups.live))

        ended = []
        for group in stopped:
            task = self._owners.pop(group)
            task.rows += group.rows
            _collect_finished(task, group)
            del self._groups[task].live[group]
            if not self._groups[task].live:
                task.stop_reason = group.stop_reason
                self.leave(task)
                ended.append(task)
        return ended

    def show(self) -> list[View]:
        shown = {task: task.show([]) for task in self._groups}
        for search in filter(len, self._turns):
            for group, _, beam in search.show():
                shown[self._owners[group]] += beam
        return [View(task, task.steps, _with_one_finished(beam)) for task, beam in shown.items()]

    def _note_taken(self, groups: list[Task], decision: Decision) -> None:
        chosen = decision.candidates.take(np.concatenate((decision.kept, decision.finished)))
        beams = decision.parents.beam[chosen.row]
        for beam, token in zip(beams.tolist(), chosen.token.tolist(), strict=True):
            if not self._vocabulary.is_end[token]:
                self._groups[self._owners[groups[beam]]].taken[token] += 1


def _group_of(task: Task, turn: int, taken: Counter[int]) -> Task:
    width = group_width(task.options)
    diversity = [_Diversity(taken, task.options.diversity_penalty, turn * width)] if turn else []
    return replace(
        task,
        options=replace(task.options, beam_width=width, beam_groups=1),
        constraints=[*task.constraints, *diversity],
        finished=[],
        trace=[],
        rows=0,
    )


def _collect_finished(task: Task, group: Task) -> None:
    """An output that several groups find counts once, at its best."""
    for hypothesis in group.finished:
        twins = [one for one in task.finished if one.tokens == hypothesis.tokens]
        if all(hypothesis.score > twin.score for twin in twins):
            task.finished[:] = [one for one in task.finished if one not in twins]
            task.finish(hypothesis)


def _with_one_finished(beam: list[Shown]) -> list[Shown]:
    finished = sorted((one for one in beam if one.finished), reverse=True)
    return sorted([*finished[:1], *(one for one in beam if not one.finished)], reverse=True)


def _collect_trace(task: Task, groups: list[Task]) -> None:
    """Merges the groups' steps, and has each go on from its places in the merged one."""
    candidates: list[Traced] = []
    starts = []
    for group in groups:
        starts.append(len(candidates))
        candidates += group.trace.pop().candidates
    places = trace_merged(task, candidates)
    for group, start in zip(groups, starts, strict=True):
        group.trace_places = [places[start + own] for own in group.trace_places]
