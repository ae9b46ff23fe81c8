"""Live sessions. Each reads its call in the background, and starts a new one if that breaks."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Self

import grpc

from livebeam.sdk.errors import LivebeamError, SessionIdleError
from livebeam.sdk.live_update import LiveUpdate
from livebeam.sdk.retrying import Attempts
from livebeam.sdk.session_input import SessionInput
from livebeam.sdk.streams import SettledText
from livebeam.v1.live_pb2 import LiveRequest, LiveResponse, SessionStart

# Past this many unread updates, one that has only a tail gives way to its track's next.
_BACKLOG = 64
_HEALTHY_SECONDS = 30.0  # a call that lasted so long has its retries back
_CLOSED_POLL_SECONDS = 0.5


class _BaseSession:
    def __init__(self, method: Any, start: SessionStart, attempts: Attempts) -> None:
        self._method, self._attempts = method, attempts
        self._input = SessionInput(start)
        self._unread: deque[LiveResponse] = deque()
        self._tracks: dict[tuple[bool, str], SettledText] = {}
        self._call: Any = None
        self._calls = 0  # those that have ended
        self._call_started = 0.0
        self._ended = False
        self._error: Exception | None = None

    @property
    def texts(self) -> dict[str, str]:
        """By language: all that has settled in the updates read so far."""
        tracks = list(self._tracks.items())
        return {language: text.first(text.length) for (_, language), text in tracks if language}

    @property
    def request_id(self) -> str:
        """The session's name in the server's log."""
        return self._attempts.request_id

    def _start_call(self, requests: object) -> None:
        self._call_started = time.monotonic()
        self._call = self._attempts.start(self._method, requests)

    def _receive(self, message: LiveResponse) -> None:
        if message.HasField("checkpoint"):
            self._input.forget_before(message.checkpoint)
            self._attempts.failures = 0
        for back in range(1, _BACKLOG) if len(self._unread) >= _BACKLOG else ():
            if _track_of(earlier := self._unread[-back]) == _track_of(message):
                if not (earlier.settled or earlier.sentence_ended or earlier.warnings):
                    del self._unread[-back]
                break
        self._unread.append(message)

    def _delay_after(self, failure: grpc.RpcError) -> float | None:
        """None: the server dropped an idle session, so the next call waits for more input."""
        self._calls += 1
        if time.monotonic() - self._call_started > _HEALTHY_SECONDS:
            self._attempts.failures = 0
        try:
            return self._attempts.delay_after(failure)
        except SessionIdleError:
            if not self._attempts.endpoint.retries:
                raise
            return None

    def _end(self, error: Exception | None = None) -> None:
        if not self._ended:
            self._ended, self._error = True, error
        if self._call:
            self._call.cancel()

    def _check_open(self) -> None:
        if self._error:
            raise self._error
        if self._ended and not self._input.finished:
            message = "the session has been cancelled"
            raise LivebeamError(message, code="CANCELLED", request_id=self.request_id)

    def _next_update(self) -> LiveUpdate | None:
        """None at the end."""
        if self._unread:
            message = self._unread.popleft()
            return LiveUpdate(message, self._tracks.setdefault(_track_of(message), SettledText()))
        if self._error:
            raise self._error
        return None

    def _can_read(self) -> bool:
        return self._ended or bool(self._unread)

    def _can_write(self) -> bool:
        return self._ended or self._input.has_room

    def _can_send(self) -> bool:
        return self._ended or self._input.has_unsent or self._input.finished


class Session(_BaseSession):
    """What `Client.live` returns. One thread may write while another iterates."""

    def __init__(self, method: Any, start: SessionStart, attempts: Attempts) -> None:
        super().__init__(method, start, attempts)
        self._changed = threading.Condition()
        threading.Thread(target=self._run, name="livebeam session", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def write(self, text: str, *, replace: int = 0) -> None:
        """Takes back the last `replace` code points, and then appends the text as it is."""
        self._write(self._input.write, text, replace)

    def write_audio(self, pcm: bytes | bytearray | memoryview) -> None:
        """Appends 16 kHz mono sound, in 16-bit little-endian samples."""
        self._write(self._input.write_audio, pcm)

    def flush(self) -> None:
        """Says that the speaker has paused, so that all that has come settles."""
        self._write(self._input.flush)

    def finish(self) -> None:
        """Says that no more input will come. The iteration ends once all has settled."""
        self._write(self._input.finish)

    def cancel(self) -> None:
        """Ends the session and the iteration at once, without what has not been read."""
        with self._changed:
            self._end()
            self._unread.clear()
            self._changed.notify_all()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> LiveUpdate:
        with self._changed:
            self._changed.wait_for(self._can_read)
            if update := self._next_update():
                return update
        raise StopIteration

    def _write(self, add: Callable[..., None], *arguments: object) -> None:
        with self._changed:
            self._changed.wait_for(self._can_write)
            self._check_open()
            add(*arguments)
            self._changed.notify_all()

    def _run(self) -> None:
        error = None
        try:
            while failure := self._read_call():
                self._recover_from(failure)
        except Exception as raised:
            error = raised
        with self._changed:
            self._end(error)
            self._changed.notify_all()

    def _read_call(self) -> grpc.RpcError | None:
        with self._changed:
            if self._ended:
                return None
            self._start_call(self._requests(self._calls))
        try:
            for message in self._call:
                with self._changed:
                    if not self._ended:
                        self._receive(message)
                        self._changed.notify_all()
        except grpc.RpcError as failure:
            return failure
        return None

    def _recover_from(self, failure: grpc.RpcError) -> None:
        with self._changed:
            delay = self._delay_after(failure)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._ended, delay or 0)
            while delay is None and not self._changed.wait_for(
                self._can_send, _CLOSED_POLL_SECONDS
            ):
                self._attempts.check_open()
            self._input.rewind()

    def _requests(self, call: int) -> Iterator[LiveRequest]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: call != self._calls or self._can_send())
                if call != self._calls or self._ended or not self._input.has_unsent:
                    return
                request = self._input.take()
                self._changed.notify_all()
            yield request


class AsyncSession(_BaseSession):
    """What `AsyncClient.live` returns. One task may write while another iterates."""

    def __init__(self, method: Any, start: SessionStart, attempts: Attempts) -> None:
        super().__init__(method, start, attempts)
        self._changed = asyncio.Event()
        self._task = asyncio.create_task(self._run())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.cancel()

    async def write(self, text: str, *, replace: int = 0) -> None:
        """Takes back the last `replace` code points, and then appends the text as it is."""
        await self._write(self._input.write, text, replace)

    async def write_audio(self, pcm: bytes | bytearray | memoryview) -> None:
        """Appends 16 kHz mono sound, in 16-bit little-endian samples."""
        await self._write(self._input.write_audio, pcm)

    async def flush(self) -> None:
        """Says that the speaker has paused, so that all that has come settles."""
        await self._write(self._input.flush)

    async def finish(self) -> None:
        """Says that no more input will come. The iteration ends once all has settled."""
        await self._write(self._input.finish)

    def cancel(self) -> None:
        """Ends the session and the iteration at once, without what has not been read."""
        self._end()
        self._unread.clear()
        self._task.cancel()
        self._notify()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> LiveUpdate:
        await self._wait_for(self._can_read)
        if update := self._next_update():
            return update
        raise StopAsyncIteration

    async def _write(self, add: Callable[..., None], *arguments: object) -> None:
        await self._wait_for(self._can_write)
        self._check_open()
        add(*arguments)
        self._notify()

    async def _run(self) -> None:
        try:
            while failure := await self._read_call():
                await self._recover_from(failure)
        except Exception as error:
            self._end(error)
        finally:
            self._end()
            self._notify()

    async def _read_call(self) -> grpc.RpcError | None:
        self._start_call(None)
        sending = asyncio.create_task(self._send_input(self._call))
        try:
            async for message in self._call:
                self._receive(message)
                self._notify()
        except grpc.RpcError as failure:
            return failure
        except asyncio.CancelledError:
            self._attempts.check_open()  # gRPC raises this too when its channel is closed
            raise
        finally:
            sending.cancel()
        return None

    async def _recover_from(self, failure: grpc.RpcError) -> None:
        delay = self._delay_after(failure)
        await asyncio.sleep(delay or 0)
        while delay is None and not self._can_send():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _CLOSED_POLL_SECONDS)
            self._attempts.check_open()
        self._input.rewind()

    async def _send_input(self, call: Any) -> None:
        while True:
            await self._wait_for(self._can_send)
            if self._ended or not self._input.has_unsent:
                break
            self._notify()
            if not await write_request(call, self._input.take()):
                return
        with suppress(grpc.aio.InternalError):  # the call has just ended
            await call.done_writing()

    async def _wait_for(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._changed.wait()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


async def write_request(call: Any, request: LiveRequest) -> bool:
    """Writes to an asyncio call. False once it has ended: its reader then learns why.

    Where a write meets the call's end, gRPC's own `write`, and so a request iterator, puts
    "Internal error from Core" in place of the server's status and drops the unread responses.
    """
    await call._metadata_sent.wait()
    if call.done():
        return False
    try:
        await call._cython_call.send_serialized_message(request.SerializeToString())
    except grpc.aio.InternalError:
        return False
    return True


def _track_of(message: LiveResponse) -> tuple[bool, str]:
    return message.transcript, message.language
