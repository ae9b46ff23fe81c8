"""Beam search for many tasks at once, each with its own options, joining and leaving at any step.

A step ranks each beam's candidates by their sums. An end token among the first `width` finishes its
hypothesis, and the best `width` others live on. All beams' candidates lie in one flat table, so a
step is a fixed number of array operations.
"""

from collections.abc import Callable

import numpy as np

from livebeam_server.common.model import Bools, Ints
from livebeam_server.search.candidates import Proposal
from livebeam_server.search.protocol import Expansion, Rows, Search, View
from livebeam_server.search.pruning import prune
from livebeam_server.search.reports import Finished, Shown, StopReason
from livebeam_server.search.state import Beams, Candidates, Decision, Hypotheses
from livebeam_server.search.task import Task
from livebeam_server.search.tracing import trace_step
from livebeam_server.search.vocabulary import Vocabulary


class BeamSearch(Search):
    settles = True

    _beams: Beams
    _live: Hypotheses
    _proposal: Proposal

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._tasks: list[Task] = []
        self.observers: list[Callable[[list[Task], Decision], None]] = []

    def __len__(self) -> int:
        return len(self._tasks)

    def join(self, tasks: list[Task]) -> None:
        """Each starts as one row."""
        beams = self._beams.joined(Beams.start(tasks)) if self._tasks else Beams.start(tasks)
        live = Hypotheses.start(tasks, len(self._tasks), int(beams.steps.max()))
        if self._tasks:
            self._live.resize(live.tokens.shape[1])
            live = self._live.joined(live)
        self._set(self._tasks + tasks, beams, live)

    def leave(self, task: Task) -> None:
        index = self._tasks.index(task)
        self._note_work(index)
        self._keep(np.arange(len(self._tasks)) != index)

    def rows(self) -> Rows:
        self._proposal = Proposal(self._tasks, self._beams, self._live, self._vocabulary)
        return self._proposal.rows()

    def advance(self, expansion: Expansion) -> list[Task]:
        return self._choose(self._proposal.candidates(expansion), expansion.states)

    def _choose(self, candidates: Candidates, states: Ints) -> list[Task]:
        """states: [rows], after their last tokens."""
        beams, live, vocabulary = self._beams, self._live, self._vocabulary
        beams.steps += 1
        beams.length += 1
        beams.rows += np.bincount(live.beam)
        candidates, prunable = self._proposal.rank(candidates)

        beam = live.beam[candidates.row]
        first = beam.searchsorted(beam)  # of each candidate's beam
        ends = vocabulary.is_end[candidates.token] | (beams.length >= beams.max_tokens)[beam]
        rank = np.arange(len(beam)) - first
        ends_before = ends.cumsum() - ends
        rank_among_others = rank - (ends_before - ends_before[first])
        chosen = (np.where(ends, rank, rank_among_others) < beams.width[beam]).nonzero()[0]

        grown = live.extended(candidates.take(chosen), states, beams.steps, vocabulary)
        if self._prunes:
            survives = prune(self._tasks, beams, grown, prunable)
            grown, chosen = grown.take(survives), chosen[survives]
        finishing = ends[chosen]
        if finishing.any():
            self._set_aside(grown.take(finishing))
            grown = grown.take(~finishing)
        self._live = grown

        self._observe(
            Decision(beams, live, candidates, rank, chosen[finishing], chosen[~finishing])
        )
        return self._stop()

    def show(self) -> list[View]:
        beams, live = self._beams, self._live
        shown: list[list[Shown]] = [[] for _ in self._tasks]
        columns = (live.beam, live.sum / beams.divisors()[live.beam], live.log_prob, live.text)
        for beam, score, log_prob, text in zip(*[c.tolist() for c in columns], strict=True):
            shown[beam].append(Shown(score, log_prob, text, False))
        entries = zip(self._tasks, beams.steps.tolist(), shown, strict=True)
        return [View(task, step, task.show(beam)) for task, step, beam in entries]

    def _set_aside(self, ended: Hypotheses) -> None:
        beams = self._beams
        scores = ended.sum / beams.divisors()[ended.beam]
        for row, beam in enumerate(ended.beam.tolist()):
            task, output = self._tasks[beam], slice(1, beams.steps[beam] + 1)
            hypothesis = Finished(
                score=float(scores[row]),
                log_prob=float(ended.log_prob[row]),
                tokens=ended.tokens[row, output].tolist(),
                token_log_probs=ended.token_log_probs[row, output].tolist(),
                length=int(beams.length[beam]),
            )
            beams.finished[beam] += task.finish(hypothesis)
            if len(task.finished) == task.options.beam_width:
                beams.score_to_beat[beam] = task.finished[-1].score

    def _stop(self) -> list[Task]:
        beams, live = self._beams, self._live
        empty = np.bincount(live.beam, minlength=len(self._tasks)) == 0
        by_rule = beams.finished >= beams.stop_count
        if self._compares:
            best_sums = np.full(len(self._tasks), -np.inf)
            np.maximum.at(best_sums, live.beam, live.sum)
            lengths = np.maximum(np.maximum(beams.length, 1), beams.horizon)
            hopeless = best_sums / lengths**beams.length_penalty <= beams.score_to_beat
            by_rule |= np.isinf(beams.stop_count) & hopeless & ~empty
        stops = by_rule | empty
        if not stops.any():
            return []

        ended = []
        for beam in stops.nonzero()[0].tolist():
            self._note_work(beam)
            task = self._tasks[beam]
            if beams.length[beam] >= beams.max_tokens[beam]:
                task.stop_reason = StopReason.MAX_TOKENS
            else:
                task.stop_reason = StopReason.STOP_RULE if by_rule[beam] else StopReason.BEAM_EMPTY
            ended.append(task)
        self._keep(~stops)
        return ended

    def _observe(self, decision: Decision) -> None:
        for beam in self._traced:
            trace_step(self._tasks[beam], beam, decision)
        for observe in self.observers:
            observe(self._tasks, decision)

    def _note_work(self, beam: int) -> None:
        task = self._tasks[beam]
        task.steps, task.rows = int(self._beams.steps[beam]), int(self._beams.rows[beam])

    def _keep(self, stays: Bools) -> None:
        live = self._live.take(stays[self._live.beam])
        live.beam = (stays.cumsum() - 1)[live.beam]
        tasks = [task for task, kept in zip(self._tasks, stays, strict=True) if kept]
        self._set(tasks, self._beams.take(stays), live)

    def _set(self, tasks: list[Task], beams: Beams, live: Hypotheses) -> None:
        """Notes which features are in use, so that the others cost a step nothing."""
        self._tasks, self._beams, self._live = tasks, beams, live
        self._compares = bool(np.isinf(beams.stop_count).any())
        self._prunes = bool(np.isfinite(np.minimum(beams.max_lag, beams.margin)).any())
        self._traced = [beam for beam, task in enumerate(tasks) if task.traced]
