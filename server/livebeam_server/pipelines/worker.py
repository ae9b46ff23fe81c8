"""Runs the pipelines of long calls in a process of their own, away from the event loop.

Each call has a thread there, so that none holds up another. Its segments still go through its
lanes in the server's process, which stands in for the engines.
"""

import asyncio
import ctypes
import gc
import logging
import select
import socket
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing, contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from livebeam_server.common.channel import Channel, Child, Unframer, frame, serve_parent
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.engine.messages import (
    EngineSettings,
    Found,
    Outcome,
    Progress,
    Ready,
    Segment,
    StepReport,
)
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.pipelines.engines.lane import Lane, Lanes
from livebeam_server.pipelines.engines.mailbox import Mailbox
from livebeam_server.text.languages.letters import forget_spellers
from livebeam_server.tokenizers import Tokenizer

log = logging.getLogger(__name__)

_MOST_SOCKETS = 253  # of a call: its own, and one for each model. Linux passes no more.
_GRACE_SECONDS = 0.5  # in which a call that was given up should end by itself

Reply = TypeVar("Reply")
Answer = Callable[[Lanes], AsyncGenerator[Reply, None]]


_Model = tuple[EngineSettings, Ready, Tokenizer]


class _Call(NamedTuple):
    answer: Answer[Any]
    lanes: dict[str, tuple[int, int]]  # by the model's name: its engine's number, and the width
    loaded: set[int]  # the numbers of all engines, so that the worker can forget the rest


class _Unknown(NamedTuple):
    """The worker asks for a model's tokenizer, which it then keeps."""

    model: str


class Worker:
    """Its process starts when it is first needed, and again if it has died."""

    def __init__(self, engines: Callable[[], list[Engine]], max_calls: int) -> None:
        self._engines, self._max_calls = engines, max_calls
        self._child: Child | None = None
        self._starting: asyncio.Task[None] | None = None

    async def run(self, answer: Answer[Reply], lanes: Lanes) -> AsyncGenerator[Reply, None]:
        """As `answer(lanes)`, which must be a function that can be pickled."""
        async with AsyncExitStack() as held:
            (reader, writer), *others = await self._connect(1 + len(lanes), held)
            numbers = {name: (lane.engine.number, lane.width) for name, lane in lanes.items()}
            writer.write(frame(_Call(answer, numbers, {one.number for one in self._engines()})))
            for lane, (segments, reports) in zip(lanes.values(), others, strict=True):
                held.callback(asyncio.create_task(_relay(segments, reports, lane)).cancel)
            async for message in _messages(reader):
                if message is None:
                    return
                if isinstance(message, RequestError):
                    raise message
                if isinstance(message, _Unknown):
                    engine = lanes[message.model].engine
                    model = engine.settings, engine.ready, engine.unbuilt_tokenizer
                    writer.write(await asyncio.to_thread(frame, model))
                else:
                    yield message
        raise _ended()

    def close(self) -> None:
        if self._child:
            self._child.stop()
            self._child.channel.socket.close()

    async def _connect(
        self, count: int, held: AsyncExitStack
    ) -> list[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
        if not (self._child and self._starting) or self._child.process.poll() is not None:
            self.close()
            self._child = Child(__name__, {"OPENBLAS_NUM_THREADS": "1"})
            self._starting = asyncio.create_task(asyncio.to_thread(self._greet, self._child))
        child = self._child
        await asyncio.shield(self._starting)
        pairs = [[held.enter_context(end) for end in socket.socketpair()] for _ in range(count)]
        try:
            socket.send_fds(child.channel.socket, [b"."], [theirs.fileno() for _, theirs in pairs])
        except BlockingIOError:
            raise RequestError(Reason.BUSY, "the server has too many long texts") from None
        except OSError:
            raise _ended() from None
        streams = []
        for ours, theirs in pairs:
            theirs.close()
            streams.append(await asyncio.open_unix_connection(sock=ours))
            held.callback(streams[-1][1].transport.abort)
        return streams

    def _greet(self, child: Child) -> None:
        with suppress(OSError):  # each call that waits will find that it has ended
            child.channel.send(self._max_calls)
            child.channel.receive()
            child.channel.socket.setblocking(False)


async def _relay(segments: asyncio.StreamReader, reports: asyncio.StreamWriter, lane: Lane) -> None:
    """Is an engine to the worker."""

    async def report(number: int, mailbox: Mailbox) -> None:
        try:
            while progress := await mailbox.next():
                trace = mailbox.trace_up_to(progress.step)  # with that of any that were merged
                await send([progress._replace(id=number, trace=trace)], {})
            if isinstance(outcome := await mailbox.closed(), Found):
                outcome = outcome._replace(trace=mailbox.trace_up_to(outcome.steps))
            await send([], {number: outcome})
        finally:
            del running[number]

    async def send(progress: list[Progress], outcomes: dict[int, Outcome]) -> None:
        with suppress(ConnectionError):
            await reports.drain()
            reports.write(frame(StepReport(progress, outcomes, lane.engine.activity)))

    running: dict[int, tuple[Mailbox, asyncio.Task[None]]] = {}
    try:
        async for message in _messages(segments):
            if isinstance(message, Segment):
                mailbox = await lane.submit(message)
                running[message.id] = mailbox, asyncio.create_task(report(message.id, mailbox))
            elif cancelled := running.get(message.id):
                lane.cancel(cancelled[0])
                cancelled[1].cancel()
    except RequestError:  # the engine has stopped, which the worker will see
        reports.close()
    finally:
        for _, task in running.values():
            task.cancel()


async def _messages(reader: asyncio.StreamReader) -> AsyncIterator[Any]:
    unframer = Unframer()
    with suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            for message in unframer.feed(data):
                yield message


def _ended() -> RequestError:
    return RequestError(Reason.UNAVAILABLE, "the process for long texts has ended; try again")


class _Watchdog:
    """Cancels calls that were given up in the middle of a long function, such as a parser's."""

    def __init__(self) -> None:
        self._threads: dict[socket.socket, int] = {}  # by the call's socket
        self._lock = threading.Lock()
        threading.Thread(target=self._watch, daemon=True).start()

    @contextmanager
    def watching(self, end: socket.socket) -> Iterator[None]:
        self._threads[end] = threading.get_ident()
        try:
            yield
        finally:
            with self._lock:  # after which this thread may serve another call
                del self._threads[end]

    def _watch(self) -> None:
        cancel, error = ctypes.pythonapi.PyThreadState_SetAsyncExc, asyncio.CancelledError
        given_up: set[socket.socket] = set()
        while True:
            time.sleep(_GRACE_SECONDS)
            with self._lock:
                for end in given_up & self._threads.keys():
                    cancel(ctypes.c_ulong(self._threads[end]), ctypes.py_object(error))
                given_up = set(filter(_is_hung_up, list(self._threads)))


def _is_hung_up(end: socket.socket) -> bool:
    hang_up = select.poll()
    hang_up.register(end, select.POLLHUP)
    return bool(hang_up.poll(0))


def _serve(channel: Channel) -> None:
    def serve_call(sockets: Sequence[socket.socket]) -> None:
        with sockets[0].dup() as end, watchdog.watching(end):
            asyncio.run(_serve_call(sockets, models))

    max_calls = channel.receive()
    models: dict[int, _Model] = {}  # by the engine's number
    gc.freeze()
    channel.send(None)
    threads, watchdog = ThreadPoolExecutor(max_calls), _Watchdog()
    while (received := socket.recv_fds(channel.socket, 1, _MOST_SOCKETS))[0]:
        if sockets := [socket.socket(fileno=number) for number in received[1]]:
            threads.submit(serve_call, sockets)


async def _serve_call(sockets: Sequence[socket.socket], models: dict[int, _Model]) -> None:
    async def reply(call: _Call) -> None:
        try:
            _forget(models, set(models) - call.loaded)
            lanes = {}
            for (name, (number, width)), end in zip(call.lanes.items(), sockets[1:], strict=True):
                if not (model := models.get(number)):
                    writer.write(frame(_Unknown(name)))
                    model = models.setdefault(number, await sent_models.get())
                engine = await Engine.attach(end, *model)
                held.callback(engine.abandon)
                lanes[name] = Lane(engine, width)
            async with aclosing(call.answer(lanes)) as replies:
                async for each in replies:
                    writer.write(frame(each))
                    await writer.drain()
            writer.write(frame(None))
        except RequestError as error:
            writer.write(frame(error))
        except ConnectionError:
            pass  # the call has been given up
        except Exception:
            log.exception("a call failed")
            writer.write(
                frame(RequestError(Reason.INTERNAL, "internal error; see the server's log"))
            )

    async with AsyncExitStack() as held:
        for end in sockets:
            held.enter_context(end)
        reader, writer = await asyncio.open_unix_connection(sock=sockets[0])
        held.callback(writer.transport.abort)
        sent_models: asyncio.Queue[_Model] = asyncio.Queue()
        async for message in _messages(reader):  # until the server hangs up
            if isinstance(message, _Call):
                held.callback(asyncio.create_task(reply(message)).cancel)
            else:
                sent_models.put_nowait(message)


def _forget(models: dict[int, _Model], dropped: set[int]) -> None:
    for number in dropped:
        models.pop(number, None)
    if dropped:
        forget_spellers()
        gc.collect()


if __name__ == "__main__":
    # By its real name, so that both processes pickle the same classes.
    from livebeam_server.pipelines import worker

    serve_parent(worker._serve)
