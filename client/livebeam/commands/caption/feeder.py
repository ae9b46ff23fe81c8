"""Writes a source's sound to a session, from a thread, until it ends or Ctrl-C ends it."""

from __future__ import annotations

import signal
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from livebeam.commands.caption.sources import Source
from livebeam.commands.reporting import report
from livebeam.sdk.errors import LivebeamError

if TYPE_CHECKING:
    from livebeam import Session

_EXIT_SECONDS = 1.0


class Feeder:
    """The first Ctrl-C ends the input, so that all that was heard settles. A second one aborts."""

    def __init__(self, source: Source, session: Session) -> None:
        self.interrupted = False
        self.error: Exception | None = None
        self._source, self._session = source, session
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._feed, daemon=True)

    def __enter__(self) -> Self:
        self._handler = signal.signal(signal.SIGINT, self._interrupt)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        signal.signal(signal.SIGINT, self._handler)
        self._stop.set()
        self._session.cancel()  # which ends a write that waits for room
        self._thread.join(_EXIT_SECONDS)

    def _interrupt(self, *_: object) -> None:
        if self.interrupted:
            raise KeyboardInterrupt
        self.interrupted = True
        self._stop.set()

    def _feed(self) -> None:
        try:
            for chunk in filter(None, self._source.chunks(self._stop)):
                self._session.write_audio(chunk)
        except Exception as error:
            self.error = error  # raised once the sound before it has its captions
        if self.interrupted and not self._source.realtime and sys.stderr.isatty():
            report("finishing what has been read; Ctrl-C again stops at once")
        with suppress(LivebeamError):  # the reader meets it too
            self._session.finish()
