"""Decides which waiting segments may start, so that none starves and none holds up the others."""

import operator
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from livebeam_server.engine.attention import AttentionTree
from livebeam_server.engine.messages import Segment
from livebeam_server.search.constraints.stop import StopStrings
from livebeam_server.search.options import WIDEST_PLAIN_BEAM
from livebeam_server.search.protocol import Search
from livebeam_server.search.task import Task

# Preparing and encoding hold up every running stream, so a step takes on only so much of them.
_SOURCE_COST_A_STEP = 512
_PREPARING_SECONDS_A_STEP = 0.02
_CALLS_A_STEP = 64  # that are looked at
# This part of the engine is kept for small segments of calls that have none running.
_HEADROOM = 1 / 16


class Resources(NamedTuple):
    """What a search takes of an engine, or all that an engine has."""

    rows: int  # of a step
    slots: int  # of the cache

    def holds(self, *amounts: "Resources") -> bool:
        rows, slots = total(amounts)
        return rows <= self.rows and slots <= self.slots

    def times(self, part: float) -> "Resources":
        return Resources(int(self.rows * part), int(self.slots * part))


def total(amounts: Iterable[Resources]) -> Resources:
    return Resources(*map(sum, zip((0, 0), *amounts, strict=True)))


@dataclass(slots=True, eq=False)
class Entry:
    """A segment, from its arrival to its end. It goes from the queue to the encoder, and from there
    to the batch."""

    segment: Segment
    arrived: float
    compiled: Any = None  # its list or its grammar, before it joins the queue
    # These come when it is prepared, at the head of its call's queue.
    task: Task = field(init=False)
    searches: list[type[Search]] = field(default_factory=list)  # that it has yet to go through
    need: Resources = field(init=False)
    stops: StopStrings | None = None  # among its task's constraints
    shared: int = 0  # of the slots that it needs, those that running segments' prompts have already
    blocked: float = 0.0  # when it first found no room
    # And these when it starts.
    is_bulk: bool = False  # it must leave the headroom free
    started: float = 0.0
    root: int = -1  # its source's last slot, while it holds any of the cache
    attention: AttentionTree | None = None
    shown_step: int = 0  # the latest that was reported


class Queue:
    """Calls take turns. Others may pass a segment that waits for room, but never take so much that
    it would not fit once those that ran before it have left."""

    def __init__(self, capacity: Resources, prepare: Callable[[Entry], bool]) -> None:
        """prepare: gives an entry its task and what it needs, or else ends it and returns False."""
        self._capacity, self._prepare = capacity, prepare
        self._headroom = capacity.times(_HEADROOM)
        self._bulk_capacity = Resources(*map(operator.sub, capacity, self._headroom))
        self._calls: dict[int, deque[Entry]] = {}  # in the order of their turns

    def __bool__(self) -> bool:
        return bool(self._calls)

    def add(self, entry: Entry) -> None:
        self._calls.setdefault(entry.segment.call, deque()).append(entry)

    def remove(self, entry: Entry) -> None:
        self._calls[entry.segment.call].remove(entry)
        if not self._calls[entry.segment.call]:
            del self._calls[entry.segment.call]

    def admit(self, running: Collection[Entry], shared: int = 0) -> list[Entry]:
        """shared: the slots that the running segments' needs count more than once."""
        held = _Held(running, shared)
        admitted: list[Entry] = []
        waiter: Entry | None = None  # the first that found no room
        full_kinds = set()  # of search, whose share an earlier segment waits for
        cost, until = 0, time.thread_time() + _PREPARING_SECONDS_A_STEP
        # Calls with nothing running go first, as their users have nothing to look at yet.
        turns = deque(sorted(islice(self._calls, _CALLS_A_STEP), key=held.calls.__contains__))
        while turns and held.all.rows < self._capacity.rows:
            call = turns.popleft()
            entry = self._calls[call][0]
            if admitted and cost + entry.segment.source.cost > _SOURCE_COST_A_STEP:
                break
            if prepared := self._prepare(entry):
                if entry.need.rows > self._bulk_capacity.rows > WIDEST_PLAIN_BEAM:
                    # However wide it is, it leaves the headroom to others.
                    entry.need = entry.need._replace(rows=self._bulk_capacity.rows)
                entry.is_bulk = call in held.calls or not self._headroom.holds(entry.need)
                if entry.searches[-1] in full_kinds or not self._has_share(entry, held):
                    full_kinds.add(entry.searches[-1])
                elif self._fits(entry, held) and self._may_pass(waiter, entry, held):
                    entry.started = time.monotonic()
                    held.add(entry)
                    admitted.append(entry)
                    cost += entry.segment.source.cost
                elif not waiter:
                    waiter, entry.blocked = entry, entry.blocked or time.monotonic()
            if entry.started or not prepared:  # its call has had its turn
                self.remove(entry)
                if call in self._calls:
                    self._calls[call] = self._calls.pop(call)
                    turns.append(call)
            if time.thread_time() > until:
                break
        return admitted

    def _fits(self, entry: Entry, held: "_Held") -> bool:
        need = Resources(entry.need.rows, entry.need.slots - entry.shared - held.shared)
        if entry.is_bulk and held.bulk.rows and not self._bulk_capacity.holds(held.bulk, need):
            return False
        # Alone, it may have more rows than a step is meant to.
        return not held.entries or self._capacity.holds(held.all, need)

    def _may_pass(self, waiter: Entry | None, entry: Entry, held: "_Held") -> bool:
        if not waiter:
            return True
        passed = [other for other in held.entries if other.started >= waiter.blocked]
        needs = [one.need for one in (waiter, entry, *passed)]
        return (self._bulk_capacity if entry.is_bulk else self._capacity).holds(*needs)

    def _has_share(self, entry: Entry, held: "_Held") -> bool:
        kind = entry.searches[-1]
        if kind.share == 1:
            return True
        alike = [one.need for one in (*held.entries, entry) if one.searches[-1] is kind]
        return len(alike) == 1 or self._capacity.times(kind.share).holds(*alike)


class _Held:
    """What the running segments have set aside."""

    def __init__(self, running: Collection[Entry], shared: int) -> None:
        self.entries, self.shared = list(running), shared
        self.calls = {entry.segment.call for entry in running}
        self.all = total(entry.need for entry in running)
        self.bulk = total(entry.need for entry in running if entry.is_bulk)

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        self.shared += entry.shared
        self.calls.add(entry.segment.call)
        self.all = total((self.all, entry.need))
        if entry.is_bulk:
            self.bulk = total((self.bulk, entry.need))
