"""A Decode call's updates, as an iterator that cancels the search when it is left."""

import asyncio
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import grpc

from livebeam.sdk.errors import ReplayError
from livebeam.sdk.replay import Delivered, Replay
from livebeam.sdk.retrying import Attempts
from livebeam.v1.decoding_pb2 import (
    DecodeRequest,
    DecodeResponse,
    Hypothesis,
    Result,
    Segment,
    TraceStep,
)

_EOF = grpc.aio.EOF


class SettledText:
    """The settled text, joined only on demand, so that a long stream is not quadratic."""

    __slots__ = ("length", "pieces")

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.length = 0

    def first(self, length: int) -> str:
        count = len(self.pieces)  # another thread may append while this one joins
        text = "".join(self.pieces[:count])
        if count > 1:
            self.pieces[:count] = [text]
        return text[:length]


class Update:
    """One update: the fields of its DecodeResponse, and `text`.

    One is made for every step of every stream, so it reads nothing that it is not asked for.
    """

    __slots__ = ("_length", "_transcript", "message", "settled")

    message: DecodeResponse
    """The update as it arrived."""
    settled: str
    """The text that became final since the previous update."""

    def __init__(self, message: DecodeResponse, transcript: SettledText) -> None:
        self.message = message
        self.settled = settled = message.settled
        if settled:
            transcript.pieces.append(settled)
            transcript.length += len(settled)
        self._transcript = transcript
        self._length = transcript.length

    @property
    def text(self) -> str:
        """All that has settled, up to and including this update."""
        return self._transcript.first(self._length)

    @property
    def segment(self) -> Segment:
        return self.message.segment

    @property
    def step(self) -> int:
        return self.message.step

    @property
    def hypotheses(self) -> Sequence[Hypothesis]:
        """The live hypotheses and the best finished one, best score first."""
        return self.message.hypotheses

    @property
    def result(self) -> Result | None:
        """The segment's outcome on its last update, and None before."""
        return self.message.result if self.message.HasField("result") else None

    @property
    def trace(self) -> Sequence[TraceStep]:
        """With detail="trace": every step since the previous update."""
        return self.message.trace

    def __repr__(self) -> str:
        return (
            f"Update(segment={self.segment.index}, step={self.step}, settled={self.settled!r}, "
            f"tails={[hypothesis.tail for hypothesis in self.hypotheses]})"
        )


class _BaseStream:
    def __init__(self, method: Any, request: DecodeRequest, attempts: Attempts) -> None:
        self._method = method
        self._request = request
        self._attempts = attempts
        self._transcript = SettledText()
        self._delivered = Delivered()
        self._last: DecodeResponse | None = None
        self._last_at_break: DecodeResponse | None = None
        self._replay: Replay | None = None
        self._cancelled = False
        self._call = attempts.start(method, request)

    @property
    def text(self) -> str:
        """All that has settled in the updates read so far."""
        return self._transcript.first(self._transcript.length)

    @property
    def request_id(self) -> str:
        """The call's name in the server's log."""
        return self._attempts.request_id

    def cancel(self) -> None:
        """Stops the search and ends the iteration. Does nothing once the stream has ended."""
        self._cancelled = True
        self._call.cancel()

    def _update(self, message: DecodeResponse) -> Update | None:
        """None for what a replay repeats."""
        try:
            if self._replay and not self._replay.is_news(message):
                return None
        except ReplayError:
            self.cancel()
            raise
        self._last = message
        update = Update(message, self._transcript)
        if message.HasField("result"):
            self._delivered = Delivered(message.segment.index + 1, self._transcript.length)
        return update

    def _delay_after(self, failure: grpc.RpcError) -> float:
        if self._last is not self._last_at_break:  # a long stream may outlive many servers
            self._last_at_break, self._attempts.failures = self._last, 0
        return self._attempts.delay_after(failure)

    def _resume(self) -> bool:
        """False if it has been cancelled."""
        if self._cancelled:
            return False
        if self._last is not None:
            self._replay = Replay(self._delivered, self._last, self.text, self.request_id)
            if self._last.HasField("seed"):  # the next server would choose another
                self._request.search.seed = self._last.seed
        self._call = self._attempts.start(self._method, self._delivered.request(self._request))
        if self._cancelled:  # by another thread, as the call was starting
            self._call.cancel()
        return True


class Stream(_BaseStream):
    """What `Client.stream` returns."""

    _waking: threading.Event | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Update:
        while True:
            try:
                if update := self._update(next(self._call)):
                    return update
            except grpc.RpcError as failure:
                self._waking = threading.Event()
                if not self._cancelled:
                    self._waking.wait(self._delay_after(failure))
                if not self._resume():
                    raise StopIteration from None
            except StopIteration:
                if self._replay:
                    self._replay.check_complete()
                raise

    def cancel(self) -> None:
        super().cancel()
        if self._waking:
            self._waking.set()


class AsyncStream(_BaseStream):
    """What `AsyncClient.stream` returns."""

    _waking: asyncio.Event | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.cancel()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Update:
        while True:
            try:
                message = await self._call.read()
            except grpc.RpcError as failure:
                if not self._cancelled:
                    await self._wait(self._delay_after(failure))
                if not self._resume():
                    raise StopAsyncIteration from None
                continue
            except asyncio.CancelledError:
                # gRPC raises this for a cancelled call too, when nobody has cancelled the task.
                task = asyncio.current_task()
                if self._cancelled and not (task and task.cancelling()):
                    raise StopAsyncIteration from None
                raise
            if message is _EOF:
                if self._replay and not self._cancelled:
                    self._replay.check_complete()
                raise StopAsyncIteration
            if update := self._update(message):
                return update

    def cancel(self) -> None:
        super().cancel()
        if self._waking:
            self._waking.set()

    async def _wait(self, seconds: float) -> None:
        self._waking = asyncio.Event()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._waking.wait(), seconds)
