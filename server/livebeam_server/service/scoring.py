"""Runs Score calls in worker processes, so that no job holds up the event loop or its GIL."""

import asyncio
import os
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.service.limits import Limits
from livebeam_server.service.score_size import check_segments, count_segments

MAX_WORKERS = Limits.score_workers
# Calls that are running or waiting for a worker, and their requests' size in all.
MAX_CALLS = 256
MAX_HELD_BYTES = 1 << 30

# A frame is this header and a payload. The tag is 0 for a message; otherwise it is a Reason's
# value, and the payload is the field to blame, a line feed, and the error's message.
_HEADER = struct.Struct("<BQ")


def write_frame(pipe: IO[bytes], payload: bytes, tag: int = 0) -> None:
    pipe.write(_HEADER.pack(tag, len(payload)))
    pipe.write(payload)
    pipe.flush()


def write_error(pipe: IO[bytes], error: RequestError) -> None:
    payload = f"{error.field}\n{error.message}".encode(errors="replace")
    write_frame(pipe, payload, error.reason.value)


def read_frame(pipe: IO[bytes]) -> bytes:
    """The next message. Raises the error sent in its place, or EOFError if the sender is gone."""
    header = pipe.read(_HEADER.size)
    if len(header) < _HEADER.size:
        raise EOFError
    tag, size = _HEADER.unpack(header)
    payload = pipe.read(size)
    if len(payload) < size:
        raise EOFError
    if tag:
        field, _, message = payload.decode().partition("\n")
        raise RequestError(Reason(tag), message, field)
    return payload


class _Worker:
    """One process, which serves one job at a time and exits when its input closes."""

    def __init__(self, max_segments: int = Limits.max_score_segments) -> None:
        self.process = subprocess.Popen(
            # -P keeps files in the working directory from shadowing modules.
            [sys.executable, "-P", "-m", "livebeam_server.service.score_worker", str(max_segments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the server, which then stops its workers
        )

    def exchange(self, request: bytes) -> bytes:
        """Blocks, without the GIL, until the job ends or the process does."""
        assert self.process.stdin and self.process.stdout
        try:
            write_frame(self.process.stdin, request)
            return read_frame(self.process.stdout)
        except (OSError, EOFError, ValueError):  # ValueError: stop() has closed the pipe
            self.stop()
            raise RequestError(
                Reason.UNAVAILABLE, "the scoring process ended before it finished; try again"
            ) from None

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            assert pipe
            with suppress(OSError):
                pipe.close()


class ScoreHandler:
    """Answers Score calls. Messages stay serialized here: parsing a large one takes too long."""

    def __init__(
        self, workers: int = MAX_WORKERS, max_segments: int = Limits.max_score_segments
    ) -> None:
        self._max_segments = max_segments
        self._places = asyncio.Semaphore(workers)
        # The loop's own pool is small, and a job holds a thread for as long as it runs.
        self._threads = ThreadPoolExecutor(workers)
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._calls = 0
        self._held_bytes = 0
        self._closed = False

    async def score(self, request: bytes) -> bytes:
        """Turns a serialized ScoreRequest into a serialized ScoreResponse."""
        if self._calls >= MAX_CALLS or (
            self._calls and self._held_bytes + len(request) > MAX_HELD_BYTES
        ):
            raise RequestError(
                Reason.BUSY, f"the server is busy with {self._calls} Score calls; try again shortly"
            )
        self._calls += 1
        self._held_bytes += len(request)
        try:
            if self._places.locked():  # or it would wait for a worker only to be refused
                check_segments(
                    await count_segments(request, self._max_segments), self._max_segments
                )
            async with self._places:
                return await self._run(request)
        finally:
            self._calls -= 1
            self._held_bytes -= len(request)

    async def close(self) -> None:
        """Stops every worker. Calls in progress fail as unavailable."""
        self._closed = True
        workers, self._idle = [*self._idle, *self._busy], []
        for worker in workers:
            worker.process.kill()
        for worker in workers:
            await asyncio.to_thread(worker.stop)

    async def _run(self, request: bytes) -> bytes:
        worker, loop = self._take_worker(), asyncio.get_running_loop()
        self._busy.add(worker)
        try:
            return await loop.run_in_executor(self._threads, worker.exchange, request)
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
        return _Worker(self._max_segments)
