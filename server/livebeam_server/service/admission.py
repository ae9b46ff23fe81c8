"""Decides at once whether a call may join the queue, by what it will need of its engine.

Not gRPC's maximum_concurrent_rpcs, which would turn health checks away too.
"""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from livebeam_server.engine.handle import Engine
from livebeam_server.errors import Reason, RequestError
from livebeam_server.search.options import SearchOptions
from livebeam_server.service.limits import Limits


class Admission:
    """A call counts as one of its segments, however long it is, since calls take turns."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._calls = 0
        self._rows: Counter[Engine] = Counter()
        self._typical_seconds = 1.0

    @property
    def retry_seconds(self) -> float:
        """About how long a quarter of the queue takes to clear."""
        return min(max(self._typical_seconds / 4, 0.1), 5.0)

    def check_open(self) -> None:
        """Costs nothing, so a full server refuses a call before it has even parsed it."""
        if self._calls >= self._limits.max_requests:
            message = f"the server is at its limit of {self._limits.max_requests} requests"
            raise RequestError(Reason.BUSY, message)

    @contextmanager
    def place(self, engine: Engine, options: SearchOptions) -> Iterator[None]:
        rows, held = _rows_needed(engine, options), self._rows[engine]
        if held and held + rows > engine.max_rows + self._limits.max_queued_rows:
            message = f"the model's queue is full: it holds {self._limits.max_queued_rows} rows"
            raise RequestError(Reason.BUSY, message)
        started = time.monotonic()
        self._calls += 1
        self._rows[engine] += rows
        try:
            yield
        finally:
            self._calls -= 1
            self._rows[engine] -= rows
            self._typical_seconds += (time.monotonic() - started - self._typical_seconds) / 16


def _rows_needed(engine: Engine, options: SearchOptions) -> int:
    """Its width, or more if its share of the cache would keep more rows than that out."""
    slots = options.beam_width * options.max_tokens
    slots += options.exhaustive_budget if options.exhaustive else 0
    share = min(slots / engine.ready.cache_slots, 1)
    return max(options.beam_width, math.ceil(share * engine.max_rows))
