"""A Decode call's updates, as an iterator that cancels the search when it is left."""

import asyncio
from collections.abc import Sequence
from typing import Any, Self

import grpc

from livebeam._status import call_error
from livebeam.v1.decoding_pb2 import DecodeResponse, Hypothesis, Result, Segment, TraceStep

_EOF = grpc.aio.EOF


class _Transcript:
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

    def __init__(self, message: DecodeResponse, transcript: _Transcript) -> None:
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
    def __init__(self, call: Any, address: str) -> None:
        self._call = call
        self._address = address
        self._transcript = _Transcript()
        self._cancelled = False

    @property
    def text(self) -> str:
        """All that has settled in the updates read so far."""
        return self._transcript.first(self._transcript.length)

    def cancel(self) -> None:
        """Stops the search and ends the iteration. Does nothing once the stream has ended."""
        self._cancelled = True
        self._call.cancel()


class Stream(_BaseStream):
    """What `Client.stream` returns."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Update:
        try:
            return Update(next(self._call), self._transcript)
        except grpc.RpcError as error:
            if self._cancelled:
                raise StopIteration from None
            raise call_error(error, self._address) from None


class AsyncStream(_BaseStream):
    """What `AsyncClient.stream` returns."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.cancel()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Update:
        try:
            message = await self._call.read()
        except grpc.RpcError as error:
            raise call_error(error, self._address) from None
        except asyncio.CancelledError:
            # gRPC raises this for a cancelled call too, when nobody has cancelled the task.
            task = asyncio.current_task()
            if self._cancelled and not (task and task.cancelling()):
                raise StopAsyncIteration from None
            raise
        if message is _EOF:
            raise StopAsyncIteration
        return Update(message, self._transcript)
