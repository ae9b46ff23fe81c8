"""Runs Score calls in worker processes, so that none holds up the event loop or its GIL."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from livebeam_server.common.channel import Channel, Child
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.planning.limits import Limits

MAX_CALLS = 256  # that are running or waiting for a worker

_SMALLEST_SEGMENT_BYTES = 2
_PART_BYTES = 1 << 20
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def send_in_parts(channel: Channel, data: bytes) -> None:
    """Pickling a large message whole would keep the GIL from the event loop."""
    for start in range(0, len(data), _PART_BYTES):
        channel.send(data[start : start + _PART_BYTES])
    channel.send(None)


def receive_in_parts(channel: Channel) -> bytes:
    """Raises the RequestError that was sent in their place."""
    parts = []
    for part in iter(channel.receive, None):
        if isinstance(part, RequestError):
            raise part
        parts.append(part)
    return b"".join(parts)


class _Worker(Child):
    """Serves one request at a time."""

    def __init__(self, limits: Limits) -> None:
        super().__init__("livebeam_server.service.score_worker", _ONE_THREAD)
        self.channel.send(limits)

    def exchange(self, request: bytes, only_check: bool) -> bytes:
        """Blocks, without the GIL, until the response comes or the process ends."""
        try:
            self.channel.send(only_check)
            send_in_parts(self.channel, request)
            return receive_in_parts(self.channel)
        except OSError:
            self.stop()
            raise RequestError(
                Reason.UNAVAILABLE, "the scoring process ended before it finished; try again"
            ) from None

    def stop(self) -> None:
        super().stop()
        self.channel.socket.close()


class ScorePool:
    """Answers Score calls. Messages stay serialized here: parsing a large one takes too long."""

    def __init__(self, limits: Limits) -> None:
        self._limits, workers = limits, limits.score_workers
        self._places = asyncio.Semaphore(workers)
        self._spare_place = asyncio.Lock()  # for a worker that only checks sizes
        # The loop's own pool is small, and a call holds a thread for as long as it runs.
        self._threads = ThreadPoolExecutor(workers + 1)
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._calls = 0
        self._closed = False

    async def score(self, request: bytes) -> bytes:
        """Turns a serialized ScoreRequest into a serialized ScoreResponse."""
        if self._calls >= MAX_CALLS:
            raise RequestError(
                Reason.BUSY, f"the server is busy with {self._calls} Score calls; try again shortly"
            )
        self._calls += 1
        try:
            may_be_too_long = (
                len(request) > _SMALLEST_SEGMENT_BYTES * self._limits.max_score_segments
            )
            if may_be_too_long and self._places.locked():  # or it would wait only to be refused
                async with self._spare_place:
                    await self._run(request, only_check=True)
            async with self._places:
                return await self._run(request)
        finally:
            self._calls -= 1

    async def close(self) -> None:
        """Stops every worker. Calls in progress fail as unavailable."""
        self._closed = True
        workers, self._idle = [*self._idle, *self._busy], []
        for worker in workers:
            worker.process.kill()
        for worker in workers:
            await asyncio.to_thread(worker.stop)

    async def _run(self, request: bytes, *, only_check: bool = False) -> bytes:
        worker, loop = self._take_worker(), asyncio.get_running_loop()
        self._busy.add(worker)
        try:
            return await loop.run_in_executor(self._threads, worker.exchange, request, only_check)
        except asyncio.CancelledError:
            self._busy.remove(worker)
            worker.process.kill()
            loop.run_in_executor(None, worker.stop)
            raise
        finally:
            if worker in self._busy:
                self._busy.remove(worker)
                self._idle.append(worker)

    def _take_worker(self) -> _Worker:
        if self._closed:
            raise RequestError(Reason.UNAVAILABLE, "the server is stopping")
        while self._idle:
            worker = self._idle.pop()
            if worker.process.poll() is None:
                return worker
            worker.stop()
        return _Worker(self._limits)
