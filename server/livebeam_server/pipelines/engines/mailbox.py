"""Holds one segment's news until its call asks for it. The engine never waits for a reader."""

import asyncio
from collections import deque
from collections.abc import Callable

from livebeam_server.common.errors import RequestError
from livebeam_server.engine.messages import Found, Outcome, Progress
from livebeam_server.search.reports import TraceStep

# A reader that is only briefly behind still gets every step. Past this many, they merge.
_BACKLOG = 32


class Mailbox:
    def __init__(self, segment_id: int, on_close: Callable[["Mailbox"], None]) -> None:
        self.segment_id = segment_id
        self._on_close = on_close
        self._outcome: Outcome | None = None
        self._progress: deque[Progress] = deque()
        self._trace: deque[TraceStep] = deque()
        self._waiter: asyncio.Future[None] | None = None

    def post(self, progress: Progress) -> None:
        if len(self._progress) == _BACKLOG:
            self._progress.clear()
        self._progress.append(progress)
        self._trace += progress.trace
        self._wake()

    def close(self, outcome: Outcome) -> None:
        self._outcome = outcome
        if isinstance(outcome, Found):
            self._trace += outcome.trace
        self._on_close(self)
        self._wake()

    def merge(self) -> None:
        """Keeps only the newest news."""
        while len(self._progress) > (self._outcome is None):
            self._progress.popleft()

    async def next(self) -> Progress | None:
        """None once only the outcome is left."""
        while not self._progress and self._outcome is None:
            await self._news()
        return self._progress.popleft() if self._progress else None

    async def closed(self) -> Outcome:
        while self._outcome is None:
            await self._news()
        return self._outcome

    async def found(self) -> Found:
        """Raises the error that the segment ended with, if it did."""
        if isinstance(outcome := await self.closed(), RequestError):
            raise outcome
        return outcome

    def trace_up_to(self, step: int) -> list[TraceStep]:
        trace = []
        while self._trace and self._trace[0].step <= step:
            trace.append(self._trace.popleft())
        return trace

    def _news(self) -> "asyncio.Future[None]":
        self._waiter = asyncio.get_running_loop().create_future()
        return self._waiter

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
