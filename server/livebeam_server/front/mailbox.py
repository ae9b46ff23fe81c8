"""Holds one job's news until its call asks for it. The engine never waits for a reader."""

import asyncio
from collections import deque

from livebeam_server.engine.messages import Outcome, Progress
from livebeam_server.search.outcome import Traced

# A reader that is only briefly behind still gets every step. Past this many, they merge.
_BACKLOG = 32


class Mailbox:
    def __init__(self, job_id: int) -> None:
        self.job_id = job_id
        self.outcome: Outcome | None = None
        self._progress: deque[Progress] = deque()
        self._traces: deque[tuple[int, list[Traced]]] = deque()
        self._waiter: asyncio.Future[None] | None = None

    def post(self, progress: Progress) -> None:
        if len(self._progress) == _BACKLOG:
            self._progress.clear()
        self._progress.append(progress)
        if progress[3]:
            self._traces.append((progress[1], progress[3]))
        self._wake()

    def close(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self._wake()

    def merge(self) -> None:
        """Keeps only the newest news."""
        while len(self._progress) > (self.outcome is None):
            self._progress.popleft()

    async def next(self) -> Progress | None:
        """None once only the outcome is left."""
        while not self._progress and self.outcome is None:
            await self._news()
        return self._progress.popleft() if self._progress else None

    async def closed(self) -> Outcome:
        while self.outcome is None:
            await self._news()
        return self.outcome

    def traces_up_to(self, step: int) -> list[tuple[int, list[Traced]]]:
        traces = []
        while self._traces and self._traces[0][0] <= step:
            traces.append(self._traces.popleft())
        return traces

    def _news(self) -> "asyncio.Future[None]":
        self._waiter = asyncio.get_running_loop().create_future()
        return self._waiter

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
