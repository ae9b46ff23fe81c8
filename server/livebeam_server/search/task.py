"""One segment's search, and the rows that searches hand to a shared model step."""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from livebeam_server.common.model import Ints, Model, Prediction, Query, TokenLists
from livebeam_server.search.options import SearchOptions
from livebeam_server.search.outcome import Finished, Shown, StopReason, Traced
from livebeam_server.search.steering import Advice, Offer, Steering


@dataclass(eq=False, slots=True)
class Task:
    options: SearchOptions
    steering: Steering | None = None
    traced: bool = False
    root: int = -1  # the model's state for its source

    finished: list[Finished] = field(default_factory=list)  # the best beam_width, best first
    trace: list[Traced] = field(default_factory=list)  # of the latest step
    steps: int = 0
    rows: int = 0  # extended so far
    stop_reason: StopReason | None = None

    def finish(self, hypothesis: Finished) -> bool:
        """Sets a hypothesis aside, unless it breaks a constraint."""
        if self.steering and not self.steering.accepts(hypothesis.text):
            return False
        insort(self.finished, hypothesis, key=lambda other: -other.score)
        del self.finished[self.options.beam_width :]
        return True

    def show(self, live: list[Shown]) -> list[Shown]:
        """The live hypotheses and the best finished one, best score first."""
        if self.finished:
            best = self.finished[0]
            live.append((best.score, best.log_prob, best.text, True))
        return sorted(live, reverse=True)


@dataclass(slots=True)
class Rows:
    """What a search wants extended."""

    states: Ints  # [rows]
    tokens: Ints  # [rows]
    count: int  # the best next tokens that it needs of each
    advice: dict[int, Advice]  # for the rows that are steered, in order


@dataclass(slots=True)
class Answer:
    """What the model made of those rows."""

    states: Ints  # [rows]
    prediction: Prediction
    offers: dict[int, Offer]  # in place of the prediction, for the rows that are steered


class Search(Protocol):
    def rows(self) -> Rows: ...

    def advance(self, answer: Answer) -> list[Task]:
        """Returns the tasks that ended, and have left."""


def step_all(model: Model, searches: Sequence[Search]) -> list[Task]:
    """Runs one model step over the rows of all searches. Returns the tasks that ended."""
    wanted = [search.rows() for search in searches]
    starts = [0]
    for rows in wanted:
        starts.append(starts[-1] + len(rows.states))
    advice = {
        start + row: one
        for start, rows in zip(starts, wanted, strict=False)
        for row, one in rows.advice.items()
    }
    query = Query(
        max(rows.count for rows in wanted),
        TokenLists.of({row: one.excluded for row, one in advice.items()}, starts[-1]),
        TokenLists.of({row: one.extra for row, one in advice.items()}, starts[-1]),
    )
    states, prediction = model.step(
        np.concatenate([rows.states for rows in wanted]),
        np.concatenate([rows.tokens for rows in wanted]),
        query,
    )

    ended = []
    for search, rows, start, end in zip(searches, wanted, starts, starts[1:], strict=False):
        own = Prediction(
            prediction.tokens[start:end],
            prediction.log_probs[start:end],
            prediction.extra_log_probs,
            prediction.normalizers[start:end],
        )
        offers = {
            row: one.offer(own, row, query.extra.starts[start + row] if query.extra else 0)
            for row, one in rows.advice.items()
        }
        ended += search.advance(Answer(states[start:end], own, offers))
    return ended
