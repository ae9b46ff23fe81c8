"""The front's end of an engine: sends it segments, and sorts its reports into mailboxes."""

import asyncio
import itertools
import socket
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Self

from livebeam_server.common.channel import Unframer, frame
from livebeam_server.common.errors import Reason, RequestError, StartupError
from livebeam_server.engine.messages import (
    Activity,
    Cancel,
    EngineSettings,
    Ready,
    Segment,
    StepReport,
    TokenizerRead,
)
from livebeam_server.pipelines.engines.mailbox import Mailbox
from livebeam_server.tokenizers import Tokenizer

_numbers = itertools.count()


class Engine(asyncio.Protocol):
    ready: Ready
    tokenizer: Tokenizer
    unbuilt_tokenizer: Tokenizer  # which can be sent to another process
    _transport: asyncio.Transport
    _building: "asyncio.Future[object]"

    def __init__(self, settings: EngineSettings) -> None:
        self.settings, self.max_rows = settings, settings.max_rows
        self.number = next(_numbers)
        self.activity = Activity()
        self.busy_calls = 0  # those with a segment in it
        self.gone = asyncio.Event()
        self._started: asyncio.Future[Ready] = asyncio.get_running_loop().create_future()
        self._mailboxes: dict[int, Mailbox] = {}
        self._ids = itertools.count()
        self._unframer = Unframer()
        self._owes_report = False
        self._silent_seconds = 0.0

    @classmethod
    async def connect(cls, connection: socket.socket, settings: EngineSettings) -> Self:
        """Returns once its model is loaded."""
        engine = cls(settings)
        await engine._listen(connection)
        try:
            engine.ready = await engine._started
            await engine._building
        except BaseException:
            engine.abandon()
            raise
        return engine

    @classmethod
    async def attach(
        cls, connection: socket.socket, settings: EngineSettings, ready: Ready, tokenizer: Tokenizer
    ) -> Self:
        """To one that runs already."""
        engine = cls(settings)
        engine.ready, engine.tokenizer = ready, tokenizer
        engine._started.set_result(ready)
        await engine._listen(connection)
        return engine

    async def _listen(self, connection: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        self._transport, _ = await loop.create_unix_connection(lambda: self, sock=connection)

    def new_call(self) -> int:
        return next(self._ids)

    def submit(self, call: int, segment: Segment, on_close: Callable[[Mailbox], None]) -> Mailbox:
        if self.gone.is_set():
            raise _unavailable()
        mailbox = Mailbox(next(self._ids), on_close)
        self._mailboxes[mailbox.segment_id] = mailbox
        self._owes_report = True
        self._transport.write(frame(replace(segment, id=mailbox.segment_id, call=call)))
        return mailbox

    def cancel(self, mailbox: Mailbox) -> None:
        """Does nothing if the segment has ended."""
        if self._mailboxes.pop(mailbox.segment_id, None) and not self._transport.is_closing():
            self._transport.write(frame(Cancel(mailbox.segment_id)))

    def silent_after(self, seconds: float) -> float:
        """How long it has had work and made no step, given the time since this was last asked."""
        self._silent_seconds = self._silent_seconds + seconds if self._owes_report else 0.0
        return self._silent_seconds

    def abandon(self) -> None:
        """Treats it as dead."""
        self._transport.abort()

    def data_received(self, data: bytes) -> None:
        for message in self._unframer.feed(data):
            if isinstance(message, StepReport):
                self._deliver(message)
            elif not self._started.done():  # or the server has given up waiting
                self._start_up(message)

    def connection_lost(self, exc: Exception | None) -> None:
        self.gone.set()
        self._owes_report = False
        if not self._started.done():
            self._started.set_exception(StartupError("the engine died while it loaded its model"))
        while self._mailboxes:
            self._mailboxes.popitem()[1].close(_unavailable())

    def _start_up(self, message: TokenizerRead | Ready | StartupError) -> None:
        if isinstance(message, StartupError):
            self._started.set_exception(message)
        elif isinstance(message, Ready):
            self._started.set_result(message)
        else:
            self.tokenizer, self.unbuilt_tokenizer = copy(message.tokenizer), message.tokenizer
            # Its first use builds it, which takes too long for the event loop.
            loop = asyncio.get_running_loop()
            self._building = loop.run_in_executor(None, self.tokenizer.encode_source, "")

    def _deliver(self, report: StepReport) -> None:
        self.activity = report.activity
        for progress in report.progress:
            if mailbox := self._mailboxes.get(progress.id):
                mailbox.post(progress)
        for segment_id, outcome in report.outcomes.items():
            if mailbox := self._mailboxes.pop(segment_id, None):
                mailbox.close(outcome)
        self._owes_report, self._silent_seconds = bool(self._mailboxes), 0.0


def _unavailable() -> RequestError:
    return RequestError(Reason.UNAVAILABLE, "the model's engine has stopped")
