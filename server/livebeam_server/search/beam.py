"""Beam search for many tasks at once, each with its own options, joining and leaving at any step.

A step ranks each beam's candidates by their sums. An end token among the first `width` finishes its
hypothesis, and the best `width` others live on. All beams' candidates lie in one flat table, so a
step is a fixed number of array operations.
"""

import numpy as np

from livebeam_server.search.outcome import Fate, Finished, Shown, StopReason, Traced
from livebeam_server.search.pruning import prune
from livebeam_server.search.state import Beams, Bools, Candidates, Hypotheses
from livebeam_server.search.steering import Advice, Doubles, Indices, Row
from livebeam_server.search.task import Answer, Rows, Task
from livebeam_server.search.vocabulary import Vocabulary, is_visible

_SPARE_POSITIONS = 32


class BeamSearch:
    _beams: Beams
    _live: Hypotheses

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.tasks: list[Task] = []

    def join(self, tasks: list[Task]) -> None:
        """Each starts as one row: the start token."""
        beams = Beams.start([task.options for task in tasks])
        live = Hypotheses.start(
            len(self.tasks),
            [task.root for task in tasks],
            [task.options.allow_empty for task in tasks],
            self._vocabulary.start_token,
        )
        if self.tasks:
            positions = self._beams.steps.max() + _SPARE_POSITIONS
            self._live.resize(positions)
            live.resize(positions)
            beams, live = self._beams.joined(beams), self._live.joined(live)
        self._beams, self._live = beams, live
        self._set_tasks(self.tasks + tasks)

    def leave(self, task: Task) -> None:
        self._keep(np.array([other is not task for other in self.tasks]))

    def rows(self) -> Rows:
        beams, live = self._beams, self._live
        self._may_end = live.visible & (beams.length >= beams.min_tokens)[live.beam]
        tokens = live.tokens[np.arange(len(live.beam)), beams.steps[live.beam]]
        return Rows(live.state, tokens, self._widest + self._vocabulary.spare, self._advice())

    def advance(self, answer: Answer) -> list[Task]:
        beams = self._beams
        beams.steps += 1
        beams.length += 1
        beams.rows += np.bincount(self._live.beam)
        candidates, prunable = self._rank(self._gather(answer))

        beam = self._live.beam[candidates.row]
        width = beams.width[beam]
        first = beam.searchsorted(beam)  # of each candidate's beam
        ends = self._vocabulary.is_end[candidates.token] | (beams.length >= beams.max_tokens)[beam]
        others_before = np.concatenate(([0], (~ends).cumsum()))
        rank = np.arange(len(beam)) - first
        rank_among_others = others_before[:-1] - others_before[first]
        chosen = np.flatnonzero(np.where(ends, rank, rank_among_others) < width)

        grown = self._extend(candidates, chosen, answer)
        self._divisors = np.maximum(beams.length, 1) ** beams.length_penalty
        if self._prunes:
            survives = prune(self.tasks, beams, grown, self._divisors, prunable)
            grown, chosen = grown.take(survives), chosen[survives]
        finishing = ends[chosen]
        if self._traced:
            self._trace(candidates, chosen, ends, rank < 2 * width, grown)
        if finishing.any():
            self._set_aside(grown.take(finishing))
            grown = grown.take(~finishing)
        self._live = grown
        return self._stop()

    def show(self) -> list[tuple[Task, int, list[Shown]]]:
        """After a step: each task, its number of steps, and its beam."""
        live = self._live
        scores = live.sum / self._divisors[live.beam]
        beams: list[list[Shown]] = [[] for _ in self.tasks]
        columns = (live.beam, scores, live.log_prob, live.text)
        for beam, score, log_prob, text in zip(*[c.tolist() for c in columns], strict=True):
            beams[beam].append((score, log_prob, text, False))
        entries = zip(self.tasks, self._beams.steps.tolist(), beams, strict=True)
        return [(task, steps, task.show(beam)) for task, steps, beam in entries]

    def _advice(self) -> dict[int, Advice]:
        advice = {}
        for beam, steering in self._steered:
            steps, length = int(self._beams.steps[beam]), int(self._beams.length[beam])
            if not steering.applies(length):
                continue
            count = int(self._beams.width[beam]) + self._vocabulary.spare
            likeliest = max((one.log_prob for one in self.tasks[beam].finished), default=-np.inf)
            for index in range(*self._live.beam.searchsorted([beam, beam + 1])):
                tokens = self._live.tokens[index, : steps + 1].tolist()
                row = Row(tokens, self._live.text[index], length, self._may_end[index])
                row.log_prob = float(self._live.log_prob[index])
                row.outdone = row.log_prob < likeliest
                advice[index] = steering.advise(row, count)
        return advice

    def _gather(self, answer: Answer) -> Candidates:
        """Every allowed way of extending a row."""
        live, vocabulary = self._live, self._vocabulary
        tokens, log_probs = answer.prediction.tokens, answer.prediction.log_probs  # [rows, count]
        allowed = (log_probs > -np.inf) & vocabulary.is_allowed[tokens]
        allowed &= self._may_end[:, None] | ~vocabulary.is_end[tokens]
        if len(self.tasks) > 1 or tokens.shape[1] > self._widest + vocabulary.spare:
            # A wider neighbour's count must not show, even among the dropped.
            counts = self._beams.width[live.beam] + vocabulary.spare
            allowed &= np.arange(tokens.shape[1]) < counts[:, None]
        if answer.offers:
            allowed[list(answer.offers)] = False
        rows = allowed.nonzero()[0]
        own = log_probs[allowed].astype(np.float64)
        parts = [(rows, tokens[allowed], own, live.sum[rows] + own, np.zeros(len(rows), np.int64))]

        for row, offer in answer.offers.items():
            if not offer.counted:  # a prefix, whose beam has this one row
                self._beams.length[live.beam[row]] -= 1
            at = np.flatnonzero(offer.gains > -np.inf)
            sums = live.sum[row] + offer.gains[at]
            rows = np.full(len(at), row)
            parts.append((rows, offer.tokens[at], offer.log_probs[at], sums, offer.progress[at]))
        if len(parts) == 1:
            return Candidates(*parts[0])
        return Candidates(*map(np.concatenate, zip(*parts, strict=True)))

    def _rank(self, candidates: Candidates) -> tuple[Candidates, Bools]:
        """Sorts by beam, then best first. Also returns which beams are ranked by sum alone."""
        beam = self._live.beam[candidates.row]
        order = np.lexsort((-candidates.sum, beam))
        by_sum = np.ones(len(self.tasks), bool)
        for index, steering in self._steered:
            own = order[slice(*beam.searchsorted([index, index + 1], sorter=order))]
            if not len(own):
                continue
            better = steering.reorder(candidates.sum[own], candidates.progress[own])
            if better is not None:
                own[:] = own[better]
                by_sum[index] = False
        return candidates.take(order), by_sum

    def _extend(self, candidates: Candidates, chosen: Indices, answer: Answer) -> Hypotheses:
        parents, tokens = candidates.row[chosen], candidates.token[chosen]
        log_probs = candidates.token_log_prob[chosen]
        if (positions := self._beams.steps.max() + 1) > self._live.tokens.shape[1]:
            self._live.resize(positions + _SPARE_POSITIONS)
        grown = self._live.take(parents)
        grown.state = answer.states[parents]
        grown.sum = candidates.sum[chosen]
        grown.log_prob += log_probs
        grown.text += self._vocabulary.pieces[tokens]
        grown.visible |= self._vocabulary.is_visible[tokens]
        if not grown.visible.all():  # a character may span several tokens
            grown.visible[~grown.visible] = list(map(is_visible, grown.text[~grown.visible]))
        newest = np.arange(len(chosen)), self._beams.steps[grown.beam]
        grown.tokens[newest] = tokens
        grown.token_log_probs[newest] = log_probs
        return grown

    def _set_aside(self, ended: Hypotheses) -> None:
        beams = self._beams
        for row, beam in enumerate(ended.beam.tolist()):
            task, output = self.tasks[beam], slice(1, beams.steps[beam] + 1)
            hypothesis = Finished(
                score=float(ended.sum[row] / self._divisors[beam]),
                log_prob=float(ended.log_prob[row]),
                text=ended.text[row],
                tokens=ended.tokens[row, output].tolist(),
                token_log_probs=ended.token_log_probs[row, output].tolist(),
                length=int(beams.length[beam]),
            )
            beams.finished[beam] += task.finish(hypothesis)
            if len(task.finished) == task.options.beam_width:
                beams.score_to_beat[beam] = task.finished[-1].score

    def _stop(self) -> list[Task]:
        beams, live = self._beams, self._live
        best_sums: Doubles = np.full(len(self.tasks), -np.inf)
        np.maximum.at(best_sums, live.beam, live.sum)
        empty = best_sums == -np.inf
        by_rule = beams.finished >= beams.stop_count
        if self._compares:
            lengths = np.maximum(np.maximum(beams.length, 1), beams.horizon)
            hopeless = best_sums / lengths**beams.length_penalty <= beams.score_to_beat
            by_rule |= beams.compares & hopeless & ~empty
        stops = by_rule | empty
        if not stops.any():
            return []

        ended = []
        for beam in np.flatnonzero(stops):
            task = self.tasks[beam]
            task.steps, task.rows = int(beams.steps[beam]), int(beams.rows[beam])
            if beams.length[beam] >= beams.max_tokens[beam]:
                task.stop_reason = StopReason.MAX_TOKENS
            else:
                task.stop_reason = StopReason.STOP_RULE if by_rule[beam] else StopReason.BEAM_EMPTY
            ended.append(task)
        self._divisors = self._divisors[~stops]
        self._keep(~stops)
        return ended

    def _keep(self, stays: Bools) -> None:
        self._beams = self._beams.take(stays)
        self._live = self._live.take(stays[self._live.beam])
        self._live.beam = (stays.cumsum() - 1)[self._live.beam]
        self._set_tasks([task for task, kept in zip(self.tasks, stays, strict=True) if kept])

    def _set_tasks(self, tasks: list[Task]) -> None:
        """Notes which features are in use, so that the others cost a step nothing."""
        self.tasks = tasks
        beams = self._beams
        self._widest = int(beams.width.max(initial=0))
        self._compares = bool(beams.compares.any())
        self._prunes = bool(np.isfinite(np.minimum(beams.max_lag, beams.margin)).any())
        self._steered = [(beam, task.steering) for beam, task in enumerate(tasks) if task.steering]
        self._traced = [beam for beam, task in enumerate(tasks) if task.traced]

    def _trace(
        self, candidates: Candidates, chosen: Indices, ends: Bools, near: Bools, grown: Hypotheses
    ) -> None:
        live = self._live
        beam = live.beam[candidates.row]
        fates = np.full(len(beam), Fate.DROPPED)
        fates[chosen] = np.where(ends[chosen], Fate.FINISHED, Fate.KEPT)
        listed = np.flatnonzero(near | (fates != Fate.DROPPED))
        grown.origin = listed.searchsorted(chosen) - beam[listed].searchsorted(grown.beam)
        for index in self._traced:
            at = listed[beam[listed] == index]
            parents, tokens = candidates.row[at], candidates.token[at]
            columns = (
                live.origin[parents],
                tokens,
                candidates.token_log_prob[at],
                live.log_prob[parents] + candidates.token_log_prob[at],
                candidates.sum[at] / self._divisors[index],
                fates[at],
                np.array([text[-3:] for text in live.text[parents]], object),
                self._vocabulary.pieces[tokens],
            )
            self.tasks[index].trace = list(map(Traced, *[column.tolist() for column in columns]))
