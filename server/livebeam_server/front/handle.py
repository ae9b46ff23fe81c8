"""The server's end of an engine: sends it jobs, and sorts its reports into mailboxes."""

import asyncio
import itertools
import socket
from typing import Self

from livebeam_server.common.errors import Reason, RequestError, StartupError
from livebeam_server.engine.messages import (
    Activity,
    Cancel,
    EngineSettings,
    Job,
    Ready,
    Report,
    Submit,
    Unframer,
    frame,
)
from livebeam_server.front.mailbox import Mailbox


class Engine(asyncio.Protocol):
    ready: Ready
    _transport: asyncio.Transport

    def __init__(self, settings: EngineSettings) -> None:
        self.max_rows, self.cache_bytes = settings.max_rows, settings.cache_bytes
        self.activity = Activity()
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
        loop = asyncio.get_running_loop()
        engine._transport, _ = await loop.create_unix_connection(lambda: engine, sock=connection)
        engine.ready = await engine._started
        return engine

    def new_call(self) -> int:
        return next(self._ids)

    def submit(self, call: int, job: Job) -> Mailbox:
        if self.gone.is_set():
            raise _unavailable()
        mailbox = Mailbox(next(self._ids))
        self._mailboxes[mailbox.job_id] = mailbox
        self._owes_report = True
        self._transport.write(frame(Submit(mailbox.job_id, call, job)))
        return mailbox

    def cancel(self, mailbox: Mailbox) -> None:
        """Does nothing if the job has ended."""
        if self._mailboxes.pop(mailbox.job_id, None) and not self._transport.is_closing():
            self._transport.write(frame(Cancel(mailbox.job_id)))

    def silent_after(self, seconds: float) -> float:
        """How long it has had work and made no step, given the time since this was last asked."""
        self._silent_seconds = self._silent_seconds + seconds if self._owes_report else 0.0
        return self._silent_seconds

    def abandon(self) -> None:
        """Treats it as dead."""
        self._transport.abort()

    def data_received(self, data: bytes) -> None:
        for message in self._unframer.feed(data):
            if isinstance(message, Report):
                self._deliver(message)
            elif self._started.done():
                continue  # the server gave up waiting
            elif isinstance(message, Ready):
                self._started.set_result(message)
            else:
                self._started.set_exception(message)

    def connection_lost(self, exc: Exception | None) -> None:
        self.gone.set()
        self._owes_report = False
        if not self._started.done():
            self._started.set_exception(StartupError("the engine died while it loaded its model"))
        while self._mailboxes:
            self._mailboxes.popitem()[1].close(_unavailable())

    def _deliver(self, report: Report) -> None:
        self.activity = report.activity
        for progress in report.progress:
            if mailbox := self._mailboxes.get(progress[0]):
                mailbox.post(progress)
        for job_id, outcome in report.outcomes:
            if mailbox := self._mailboxes.pop(job_id, None):
                mailbox.close(outcome)
        self._owes_report, self._silent_seconds = bool(self._mailboxes), 0.0


def _unavailable() -> RequestError:
    return RequestError(Reason.UNAVAILABLE, "the model's engine has stopped")
