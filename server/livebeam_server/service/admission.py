"""Decides at once whether a call may join the queue, by what it will need of its engine.

Not gRPC's maximum_concurrent_rpcs, which would turn health checks away too.
"""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sized
from contextlib import contextmanager

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.planning.limits import Limits
from livebeam_server.search.options import WIDEST_PLAIN_BEAM, SearchOptions, demand_of


class Admission:
    """A call counts as one of its segments, however long it is: see Lane."""

    def __init__(self, models: Sized, limits: Limits) -> None:
        self.refusal = ""  # why no call could join now, whatever it asked for
        self._models, self._limits = models, limits
        self._calls = self._sessions = 0
        self._rows: Counter[Engine] = Counter()  # only of those that hold any
        self._typical_seconds = 1.0
        self._too_many = f"the server is at its limit of {limits.max_requests} requests"
        self._queue_full = f"the model's queue is full: it holds {limits.max_queued_rows} rows"

    @property
    def retry_seconds(self) -> float:
        """About how long a quarter of the queue takes to clear."""
        return min(max(self._typical_seconds / 4, 0.1), 5.0)

    @contextmanager
    def place(self, engine: Engine, options: SearchOptions) -> Iterator[None]:
        """The rows of a `call` on its first model."""
        with self.rows(engine, options):
            started = time.monotonic()
            try:
                yield
            finally:
                self._typical_seconds += (time.monotonic() - started - self._typical_seconds) / 16

    @contextmanager
    def session(self) -> Iterator[None]:
        """It asks for `rows` as it opens each track. Its length says nothing of the queue's."""
        if self._sessions >= (most := self._limits.max_sessions):
            raise RequestError(Reason.BUSY, f"the server is at its limit of {most} live sessions")
        with self.call():
            self._sessions += 1
            try:
                yield
            finally:
                self._sessions -= 1

    @contextmanager
    def rows(self, engine: Engine, options: SearchOptions) -> Iterator[None]:
        rows = _rows_needed(engine, options)
        if not self._has_room(engine, rows):
            raise RequestError(Reason.BUSY, self._queue_full)
        self._rows[engine] += rows
        self._update_refusal()
        try:
            yield
        finally:
            self._rows[engine] -= rows
            if not self._rows[engine]:
                del self._rows[engine]
            self._update_refusal()

    @contextmanager
    def call(self) -> Iterator[None]:
        if self._calls >= self._limits.max_requests:
            raise RequestError(Reason.BUSY, self._too_many)
        self._calls += 1
        self._update_refusal()
        try:
            yield
        finally:
            self._calls -= 1
            self._update_refusal()

    def _has_room(self, engine: Engine, rows: int) -> bool:
        held, most = self._rows[engine], engine.max_rows + self._limits.max_queued_rows
        # Or, in a flood, narrow beams would take each place before it had grown to fit a wide one.
        least = min(WIDEST_PLAIN_BEAM, most // WIDEST_PLAIN_BEAM)
        return not held or held + max(rows, least) <= most

    def _update_refusal(self) -> None:
        if self._calls >= self._limits.max_requests:
            self.refusal = self._too_many
        elif 0 < len(self._models) <= sum(not self._has_room(each, 1) for each in self._rows):
            self.refusal = self._queue_full
        else:
            self.refusal = ""


def _rows_needed(engine: Engine, options: SearchOptions) -> int:
    """Its width, or more if its share of the cache would keep more rows than that out."""
    demand = demand_of(options)
    share = min(demand.total_rows / engine.ready.cache_slots, 1)
    return max(demand.rows, math.ceil(share * engine.max_rows))
