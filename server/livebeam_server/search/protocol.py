"""All that the engine knows of a search, and the rows that pass between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from livebeam_server.common.model import Floats, Ints, Mask, Masks, Prediction, Query, TokenLists
from livebeam_server.search.constraint import NextTokens, Row
from livebeam_server.search.reports import Shown
from livebeam_server.search.task import Task
from livebeam_server.search.vocabulary import Vocabulary

# In place of a state: the row continues the row before it, in the same step.
CHAINED = -1


@dataclass(slots=True)
class Rows:
    """What a search wants extended.

    A state is a number that stands for a source and the tokens so far. It can be extended any
    number of times, so hypotheses share their past, and reordering a beam moves only numbers.
    """

    states: Ints  # [rows]
    tokens: Ints  # [rows]
    counts: Ints  # [rows]: how many of its most probable next tokens each needs
    # By row, in order, for the rows that have any: as in Query.
    excluded: dict[int, Ints] = field(default_factory=dict)
    extra: dict[int, Ints] = field(default_factory=dict)
    allowed: dict[int, Mask] = field(default_factory=dict)
    whole: list[int] = field(default_factory=list)  # in order, as in Query
    frames: Ints | None = None  # as in Query. A transducer has no other search to join rows with.

    def constrain(self, constrained: dict[int, Row]) -> Self:
        for index, row in constrained.items():
            self.counts[index] = row.count
            self.excluded[index], self.extra[index] = row.excluded, row.extra
            if row.allowed is not None:
                self.allowed[index] = row.allowed
        return self

    def without(self, tokens: Ints) -> "Rows":
        """With these tokens excluded from every row that asks for any."""
        if not len(tokens):
            return self
        excluded = dict.fromkeys(np.flatnonzero(self.counts).tolist(), tokens)
        excluded |= {row: np.concatenate((tokens, own)) for row, own in self.excluded.items()}
        return replace(self, excluded=excluded)

    def query(self) -> Query:
        size, allowed = len(self.states), None
        if self.allowed:
            allowed = Masks(np.array([*self.allowed], np.int32), np.stack([*self.allowed.values()]))
        return Query(
            int(self.counts.max()),
            TokenLists.of(self.excluded, size),
            TokenLists.of(self.extra, size),
            counts=self.counts,
            whole=np.array(self.whole, np.int32) if self.whole else None,
            allowed=allowed,
            frames=self.frames,
        )

    def between(self, start: int, end: int) -> "Rows":
        def moved(by_row: dict[int, Any]) -> dict[int, Any]:
            return {row - start: one for row, one in by_row.items() if start <= row < end}

        if not start and len(self.states) <= end:
            return self
        return Rows(
            states=self.states[start:end].copy(),
            tokens=self.tokens[start:end],
            counts=self.counts[start:end],
            excluded=moved(self.excluded),
            extra=moved(self.extra),
            allowed=moved(self.allowed),
            whole=[row - start for row in self.whole if start <= row < end],
        )

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        joined = Rows(
            states=np.concatenate([part.states for part in parts]),
            tokens=np.concatenate([part.tokens for part in parts]),
            counts=np.concatenate([part.counts for part in parts]),
        )
        start = 0
        for part in parts:
            joined.excluded |= {start + row: tokens for row, tokens in part.excluded.items()}
            joined.extra |= {start + row: tokens for row, tokens in part.extra.items()}
            joined.allowed |= {start + row: mask for row, mask in part.allowed.items()}
            joined.whole += [start + row for row in part.whole]
            start += len(part.states)
        return joined


@dataclass(slots=True)
class Expansion:
    """What the model made of those rows."""

    states: Ints  # [rows]: after each one's token
    prediction: Prediction

    def split(self, parts: Sequence[Rows]) -> Iterator["Expansion"]:
        """Undoes Rows.joined."""
        if len(parts) == 1:
            yield self
            return
        joined, rows, extra = self.prediction, slice(0, 0), slice(0, 0)
        unread = joined.whole_log_probs
        for part in parts:
            rows = slice(rows.stop, rows.stop + len(part.states))
            extra = slice(extra.stop, extra.stop + sum(map(len, part.extra.values())))
            own = Prediction(
                tokens=joined.tokens[rows],
                log_probs=joined.log_probs[rows],
                extra_log_probs=joined.extra_log_probs[extra],
                normalizers=joined.normalizers[rows],
            )
            if unread is not None:
                own.whole_log_probs, unread = unread[: len(part.whole)], unread[len(part.whole) :]
            yield Expansion(self.states[rows], own)

    @staticmethod
    def joined(parts: Sequence["Expansion"]) -> "Expansion":
        """Undoes Rows.between."""

        def padded(best: Any, filler: float) -> Any:
            return np.pad(best, ((0, 0), (0, count - best.shape[1])), constant_values=filler)

        if len(parts) == 1:
            return parts[0]
        each = [part.prediction for part in parts]
        count = max(one.tokens.shape[1] for one in each)
        prediction = Prediction(
            tokens=np.concatenate([padded(one.tokens, 0) for one in each]),
            log_probs=np.concatenate([padded(one.log_probs, -np.inf) for one in each]),
            extra_log_probs=np.concatenate([one.extra_log_probs for one in each]),
            normalizers=np.concatenate([one.normalizers for one in each]),
        )
        if wholes := [one.whole_log_probs for one in each if one.whole_log_probs is not None]:
            prediction.whole_log_probs = np.concatenate(wholes)
        return Expansion(np.concatenate([part.states for part in parts]), prediction)

    def next_tokens(self, constrained: dict[int, Row]) -> dict[int, NextTokens]:
        following = {}
        extra: Floats = self.prediction.extra_log_probs
        for row, one in constrained.items():
            following[row] = one.next_tokens(self.prediction, row, extra[: len(one.extra)])
            extra = extra[len(one.extra) :]
        return following


class View(NamedTuple):
    """A task between two steps."""

    task: Task
    step: int
    beam: list[Shown]


class Search(Protocol):
    """Runs all the tasks of one kind, which join and leave between any two steps."""

    # Its rule for settling: whether the text that all hypotheses on show share is final.
    settles: bool = False
    # The part of the engine that its tasks may hold together, if there are several.
    share: float = 1.0
    # Whether a later step may extend a state that none of its task's present rows grew from.
    backtracks: bool = False

    def __init__(self, vocabulary: Vocabulary) -> None: ...

    def __len__(self) -> int:
        """Its number of tasks."""

    def join(self, tasks: list[Task]) -> None: ...

    def leave(self, task: Task) -> None: ...

    def rows(self) -> Rows: ...

    def advance(self, expansion: Expansion) -> list[Task]:
        """Returns the tasks that it is done with. Those that have ended have a stop reason."""

    def show(self) -> list[View]: ...
