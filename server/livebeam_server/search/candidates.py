"""Where a beam's candidates come from: the model's best tokens, or what its constraints allow."""

import numpy as np

from livebeam_server.common.model import Bools
from livebeam_server.search.constraint import Row
from livebeam_server.search.protocol import Expansion, Rows
from livebeam_server.search.state import Beams, Candidates, Hypotheses
from livebeam_server.search.task import Task
from livebeam_server.search.vocabulary import Vocabulary


class Proposal:
    """One step's rules for all rows. Only the rows that a constraint applies to cost any Python."""

    def __init__(
        self, tasks: list[Task], beams: Beams, live: Hypotheses, vocabulary: Vocabulary
    ) -> None:
        self._tasks, self._beams, self._live, self._vocabulary = tasks, beams, live, vocabulary
        self._may_end = live.has_text & (beams.length >= beams.min_tokens)[live.beam]
        self.counts = beams.offered.astype(np.int32)[live.beam]  # [rows]
        self._constrained_beams: list[int] = []
        self.constrained: dict[int, Row] = {}
        for beam in (beams.length >= beams.constrained_at).nonzero()[0].tolist():
            length = int(beams.length[beam])
            beams.constrained_at[beam] = tasks[beam].next_constrained(length)
            if beams.constrained_at[beam] == length:
                self._constrain(beam, length)

    def rows(self) -> Rows:
        live = self._live
        last_tokens = live.tokens[np.arange(len(live.beam)), self._beams.steps[live.beam]]
        return Rows(live.state, last_tokens, self.counts).constrain(self.constrained)

    def candidates(self, expansion: Expansion) -> Candidates:
        """Every allowed way of extending a row. A step within a prefix is taken off its length."""
        live, vocabulary = self._live, self._vocabulary
        tokens, log_probs = expansion.prediction.tokens, expansion.prediction.log_probs
        allowed = (log_probs > -np.inf) & vocabulary.is_allowed[tokens]  # [rows, count]
        if not self._may_end.all():
            allowed &= self._may_end[:, None] | ~vocabulary.is_end[tokens]
        if self.counts.min() < tokens.shape[1]:
            # A wider neighbour's count must not show, even among the dropped.
            allowed &= np.arange(tokens.shape[1]) < self.counts[:, None]
        if self.constrained:
            allowed[list(self.constrained)] = False
        rows = allowed.nonzero()[0]
        own = log_probs[allowed].astype(np.float64)
        free = Candidates(rows, tokens[allowed], own, live.sum[rows] + own, np.zeros_like(rows))
        return self._with_constrained(free, expansion) if self.constrained else free

    def rank(self, candidates: Candidates) -> tuple[Candidates, Bools]:
        """Sorts by beam, then best first. Also returns which beams are ranked by sum alone."""
        beam = self._live.beam[candidates.row]
        order = np.lexsort((-candidates.sum, beam))
        by_sum = np.ones(len(self._tasks), bool)
        for index in self._constrained_beams:
            own = order[slice(*beam.searchsorted([index, index + 1], sorter=order))]
            if not len(own):
                continue
            better = self._tasks[index].reorder(candidates.sum[own], candidates.progress[own])
            if better is not None:
                own[:] = own[better]
                by_sum[index] = False
        return candidates.take(order), by_sum

    def _constrain(self, beam: int, length: int) -> None:
        task, live, steps = self._tasks[beam], self._live, int(self._beams.steps[beam])
        count = int(self._beams.offered[beam])
        likeliest = max((one.log_prob for one in task.finished), default=-np.inf)
        for index in range(*live.beam.searchsorted([beam, beam + 1])):
            tokens = live.tokens[index, : steps + 1].tolist()
            text, states = live.text[index], live.constraint_states[index]
            row = Row(self._vocabulary, tokens, text, length, self._may_end[index], count, states)
            row.log_prob = float(live.log_prob[index])
            row.is_beaten = row.log_prob < likeliest
            self.constrained[index] = row.constrain(task.constraints)
            live.constraint_states[index] = row.states
        self._constrained_beams.append(beam)

    def _with_constrained(self, free: Candidates, expansion: Expansion) -> Candidates:
        parts = []
        for row, following in expansion.next_tokens(self.constrained).items():
            if not following.counted:  # its beam has this one row
                self._beams.length[self._live.beam[row]] -= 1
            at = np.flatnonzero(following.gains > -np.inf)
            own = Candidates(
                row=np.full(len(at), row),
                token=following.tokens[at],
                token_log_prob=following.log_probs[at],
                sum=self._live.sum[row] + following.gains[at],
                progress=following.progress[at],
            )
            parts.append(own)
        return free.joined(*parts)
