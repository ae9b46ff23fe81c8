"""Beam search whose ranking grows with the width, and not with its square.

Any row might supply the whole next beam, so plain beam search asks each for `width` tokens. Here
each is asked for a few. A row whose last one would still get into the beam may have more to offer,
and is asked again for all. The beam has places for only a few such rows, and comes out the same.
"""

import numpy as np

from livebeam_server.common.model import Indices
from livebeam_server.search.beam import BeamSearch
from livebeam_server.search.candidates import Proposal
from livebeam_server.search.options import ASKED_AGAIN
from livebeam_server.search.protocol import Expansion, Rows
from livebeam_server.search.state import Candidates
from livebeam_server.search.task import Task

_FEW = 2 * ASKED_AGAIN  # so half as many rows can be asked again as there is cache for


class WideBeamSearch(BeamSearch):
    """It runs one task, since that may need a second step of the model for a token."""

    _first: tuple[Expansion, Candidates, Indices] | None = None  # and the rows to ask again
    _second: Proposal

    def rows(self) -> Rows:
        beams, live, width = self._beams, self._live, self._tasks[0].options.beam_width
        asks_few = not self._first and len(live.beam) > width // ASKED_AGAIN
        beams.offered[:] = (_FEW if asks_few else width) + self._vocabulary.spare
        self.backtracks = bool(self._first)
        if not self._first:
            return super().rows()
        self._second = Proposal(self._tasks, beams, live.take(self._first[2]), self._vocabulary)
        return self._second.rows()

    def advance(self, expansion: Expansion) -> list[Task]:
        if not self._first:
            candidates = self._proposal.candidates(expansion)
            if not len(again := self._with_more(expansion, candidates)):
                return self._choose(candidates, expansion.states)
            self._first = expansion, candidates, again
            return []
        (first, candidates, again), self._first = self._first, None
        more = self._second.candidates(expansion)
        more.row = again[more.row]
        others = candidates.take(~np.isin(candidates.row, again))
        return self._choose(others.joined(more), first.states)

    def _with_more(self, expansion: Expansion, candidates: Candidates) -> Indices:
        """The rows whose further tokens might get into the beam."""
        width, offered = int(self._beams.width[0]), int(self._beams.offered[0])
        if offered >= width + self._vocabulary.spare:
            return np.empty(0, np.intp)
        sums = candidates.sum[~self._vocabulary.is_end[candidates.token]]
        to_beat = np.partition(sums, -width)[-width] if len(sums) >= width else -np.inf
        bounds = self._live.sum + expansion.prediction.log_probs[:, offered - 1]
        likeliest = np.argsort(-bounds, kind="stable")[: width // ASKED_AGAIN]
        return np.sort(likeliest[bounds[likeliest] > to_beat])
