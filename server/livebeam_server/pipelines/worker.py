"""Runs the pipelines of long calls in a process of their own, away from the event loop.

Each call has a thread there, so that none holds up another. Its segments still go through its
lanes in the server's process, which stands in for the engines.
"""

import asyncio
import gc
import logging
import socket
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing, suppress
from typing import Any, TypeVar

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
from livebeam_server.tokenizers import Tokenizer

log = logging.getLogger(__name__)

_MOST_SOCKETS = 3  # of a call: its own, and one for each leg of a pivot

Reply = TypeVar("Reply")
Answer = Callable[[Lanes], AsyncGenerator[Reply, None]]


_Model = tuple[EngineSettings, Ready, Tokenizer]


class Worker:
    """Its process starts when it is first needed, and again if it has died."""

    def __init__(self, engines: dict[str, Engine], max_calls: int) -> None:
        self._engines, self._max_calls = engines, max_calls
        self._child: Child | None = None
        self._starting: asyncio.Task[None] | None = None

    async def run(self, answer: Answer[Reply], lanes: Lanes) -> AsyncGenerator[Reply, None]:
        """As `answer(lanes)`, which must be a function that can be pickled."""
        async with AsyncExitStack() as held:
            (reader, writer), *others = await self._connect(1 + len(lanes), held)
            writer.write(frame((answer, {name: lane.width for name, lane in lanes.items()})))
            for lane, (segments, reports) in zip(lanes.values(), others, strict=True):
                held.callback(asyncio.create_task(_relay(segments, reports, lane)).cancel)
            async for message in _messages(reader):
                if message is None:
                    return
                if isinstance(message, RequestError):
                    raise message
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
        models = {
            name: (engine.settings, engine.ready, engine.unbuilt_tokenizer)
            for name, engine in self._engines.items()
        }
        with suppress(OSError):  # each call that waits will find that it has ended
            child.channel.send((models, self._max_calls))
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


def _serve(channel: Channel) -> None:
    models, max_calls = channel.receive()
    gc.freeze()
    channel.send(None)
    threads = ThreadPoolExecutor(max_calls)
    while (received := socket.recv_fds(channel.socket, 1, _MOST_SOCKETS))[0]:
        if sockets := [socket.socket(fileno=number) for number in received[1]]:
            threads.submit(asyncio.run, _serve_call(sockets, models))


async def _serve_call(sockets: Sequence[socket.socket], models: dict[str, _Model]) -> None:
    async def reply(answer: Answer[Any], widths: dict[str, int]) -> None:
        try:
            lanes = {}
            for (name, width), end in zip(widths.items(), sockets[1:], strict=True):
                engine = await Engine.attach(end, *models[name])
                held.callback(engine.abandon)
                lanes[name] = Lane(engine, width)
            async with aclosing(answer(lanes)) as replies:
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
        async for call in _messages(reader):  # there is one, and then the server hangs up
            held.callback(asyncio.create_task(reply(*call)).cancel)


if __name__ == "__main__":
    serve_parent(_serve)
