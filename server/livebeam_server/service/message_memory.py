"""Bounds the memory of all messages in flight.

gRPC limits each message, but not their sum, and it shows Python nothing of one until all of it has
come. So whole messages are counted, and those that are still arriving are weighed on the heap.
"""

import asyncio
import ctypes
import gc
import inspect
import itertools
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

import grpc

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.service.calls import Call, Calls
from livebeam_server.service.settings import Settings
from livebeam_server.service.status import CallContext

# What gRPC takes in for a call that is not reading. A message within it is never refused, as the
# limits on calls bound those.
WINDOW_BYTES = 256 << 10
_ARRIVING_BYTES = 128 << 20
_WITH_LARGE_MESSAGES = {"Score", "Translate", "Likelihood"}
_SESSION_COPIES = 4  # of a session's sound, on its way from the wire to the model
_WEIGHING_SECONDS, _QUIET_SECONDS = 0.02, 0.08  # the latter while nothing large is arriving
_MMAP_BYTES, _TRIMMED_BYTES = 4 << 20, 32 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_NO_ROOM = "the server has no room for more large messages; try again shortly, or send less in each"


class _Read(NamedTuple):
    """A call's wait for its next message."""

    method: str
    earlier_messages: int
    started: float


class MessageMemory(grpc.aio.ServerInterceptor):
    """Reads every call's messages for it, those of the health and reflection services too."""

    calls: Calls  # set before the server starts

    def __init__(self, settings: Settings) -> None:
        self._largest_message = settings.limits.max_message_bytes
        self._most_held_bytes = settings.message_memory_mb << 20
        self._held: dict[CallContext, int] = {}
        self._reads: dict[asyncio.Timeout, _Read] = {}
        self._heap = _ThreadHeap()
        self._weighing: asyncio.Task[None] | None = None

    def hold(self, context: CallContext, size: int, copies: int = 1) -> None:
        """Counts a message in place of the call's last one. One alone always has room."""
        self._heap.note_freed(self._held.pop(context, 0))
        if size > WINDOW_BYTES:
            if self._held and sum(self._held.values()) + size * copies > self._most_held_bytes:
                raise RequestError(Reason.BUSY, _NO_ROOM)
            self._held[context] = size * copies

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        if (handler := await continuation(handler_call_details)) is None:
            return None
        method = handler_call_details.method.rpartition("/")[2]

        async def serve(_: object, context: CallContext) -> Any:
            task = asyncio.current_task()
            assert task
            task.add_done_callback(lambda _: self.hold(context, 0))  # its answer has then been sent
            try:
                return await self._serve(handler, method, context)
            except grpc.aio.AbortError as abort:
                # gRPC keeps it, and raises it again. Its frames would keep the call's messages.
                abort.__traceback__ = abort.__context__ = None
                return None

        # Always as a stream of requests, or gRPC would read the one request with no way to stop it.
        kind: Any = grpc.stream_unary_rpc_method_handler
        if handler.response_streaming:
            kind = grpc.stream_stream_rpc_method_handler
        return kind(serve, handler.request_deserializer, handler.response_serializer)

    async def _serve(self, handler: Any, method: str, context: CallContext) -> Any:
        with suppress(RequestError):  # only for want of room: a handler reports its own
            if handler.request_streaming:
                return await _answer(handler, self._messages(method, context), context)
            if (request := await self._receive(method, 0, context)) is grpc.aio.EOF:
                await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the call has no request")
            return await _answer(handler, request, context)
        return await self.calls.behavior(method, _refuse)(b"", context)

    async def _messages(self, method: str, context: CallContext) -> AsyncIterator[Any]:
        for count in itertools.count():
            if (message := await self._receive(method, count, context)) is grpc.aio.EOF:
                return
            yield message
            del message

    async def _receive(self, method: str, earlier_messages: int, context: CallContext) -> Any:
        self.hold(context, 0)
        if not self._weighing:
            self._weighing = asyncio.create_task(self._weigh_while_reading())
        try:
            async with asyncio.timeout(None) as wait:
                self._reads[wait] = _Read(method, earlier_messages, time.monotonic())
                # gRPC never frees a message that has come for a cancelled read.
                message = await asyncio.shield(_read(context))
        except TimeoutError:
            raise RequestError(Reason.BUSY, _NO_ROOM) from None
        finally:
            self._reads.pop(wait, None)
        if message is not grpc.aio.EOF:
            size = len(message) if isinstance(message, bytes) else message.ByteSize()
            self.hold(context, size, _SESSION_COPIES if method == "Live" else 1)
        return message

    async def _weigh_while_reading(self) -> None:
        """Whose bytes they are is unknown, so ever more reads are refused until the bytes go."""
        lightest, arriving, to_refuse = self._heap.weigh(), 0, 1
        while self._reads:
            await asyncio.sleep(_WEIGHING_SECONDS if arriving > _MMAP_BYTES else _QUIET_SECONDS)
            lightest = min(lightest, weight := self._heap.weigh())
            arriving = weight - lightest
            if arriving > _ARRIVING_BYTES and arriving > self._room_for_arrivals():
                to_refuse += self._refuse_reads(to_refuse)
            else:
                to_refuse = 1
        self._weighing = None

    def _room_for_arrivals(self) -> int:
        methods = [read.method for read in self._reads.values()]
        methods += [call.method for call in self.calls.active]
        room = _ARRIVING_BYTES + WINDOW_BYTES * len(self.calls.active)
        return room if _WITH_LARGE_MESSAGES.isdisjoint(methods) else room + self._largest_message

    def _refuse_reads(self, most: int) -> int:
        """The newest go first, and running talks last. Returns their number."""
        reads, recently = self._reads, time.monotonic() - _WEIGHING_SECONDS / 2
        slow = [wait for wait, read in reads.items() if read.started < recently]
        slow.sort(key=lambda wait: (reads[wait].earlier_messages, -reads[wait].started))
        for wait in slow[:most]:
            del reads[wait]
            wait.reschedule(0)
        return len(slow[:most])


async def _read(context: CallContext) -> Any:
    try:
        return await context.read()
    except grpc.aio.BaseError as error:  # the call has ended meanwhile
        error.__traceback__ = None
        return grpc.aio.EOF


async def _refuse(request: object, call: Call) -> None:
    raise RequestError(Reason.BUSY, _NO_ROOM)


async def _answer(handler: Any, request: object, context: CallContext) -> Any:
    behavior = handler.unary_unary or handler.unary_stream or handler.stream_stream
    if not inspect.isasyncgen(answer := behavior(request, context)):
        return await answer
    async for response in answer:
        await context.write(response)
    return None


class _MallocInfo(ctypes.Structure):
    """glibc's struct mallinfo2."""

    _fields_ = (
        ("before", ctypes.c_size_t * 7),
        ("uordblks", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


class _ThreadHeap:
    """What other threads, such as gRPC's, have allocated. It takes glibc 2.33 to know."""

    def __init__(self) -> None:
        self._libc = libc = ctypes.CDLL(None)
        self._is_known = hasattr(libc, "mallinfo2")
        if self._is_known:
            libc.mallinfo2.restype, libc.sbrk.restype = _MallocInfo, ctypes.c_size_t
            # Left to itself, malloc comes to keep whole messages in its heaps, even once freed.
            libc.mallopt(_M_MMAP_THRESHOLD, _MMAP_BYTES)
            libc.mallopt(_M_TRIM_THRESHOLD, 2 * _MMAP_BYTES)
        self._at_start = self._beyond_main_heap()
        self._weight = self._freed = 0

    def weigh(self) -> int:
        before, self._weight = self._weight, max(0, self._beyond_main_heap() - self._at_start)
        if before - self._weight > _MMAP_BYTES:
            self.note_freed(before - self._weight)
        return self._weight

    def note_freed(self, size: int) -> None:
        self._freed += size
        if self._freed > _TRIMMED_BYTES:
            self._freed = 0
            asyncio.get_running_loop().call_soon(self._give_back)

    def _give_back(self) -> None:
        gc.collect()  # a failed call's messages can be in cycles, which are collected by count
        if self._is_known:
            self._libc.malloc_trim(0)  # one thread cannot use what another has freed

    def _beyond_main_heap(self) -> int:
        """That one ends at `sbrk`. Without it, the server's own work is not taken for messages."""
        if not self._is_known:
            return 0
        return int(self._libc.mallinfo2().uordblks - self._libc.sbrk(ctypes.c_ssize_t(0)))
