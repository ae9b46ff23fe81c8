"""Where the sound comes from, at what pace, and how it ends when its user says so."""

from __future__ import annotations

import argparse
import queue
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING, Protocol, Self

from livebeam.commands.reporting import report
from livebeam.sdk.errors import LivebeamError
from livebeam.sdk.sound import BYTES_PER_SECOND, Sound

if TYPE_CHECKING:
    from livebeam import Session

# A recording goes in pieces of a second, since each message has its cost.
_BATCH_BYTES = BYTES_PER_SECOND
# A pipe is read ahead, or its recorder would drop sound while the server starts. A frame has about
# 20 to 100 ms.
_MAX_WAITING_FRAMES = 4096
# A pipe that is this far ahead of the clock, soon after its first sound, holds a recording.
_HEAD_START_SECONDS = 5.0
_WATCH_SECONDS = 0.5
_POLL_SECONDS = 0.1
# On Windows, a read that is waiting for a pipe does not end when it is told to.
_HANG_UP_SECONDS = 3.0
_EXIT_SECONDS = 1.0


class SoundSource(Protocol):
    name: str
    realtime: bool
    # Its length, where that is known.
    seconds: float | None
    # It goes on until its user ends it, so Ctrl-C leaves nothing undone.
    is_endless: bool

    def chunks(self, stop: threading.Event) -> Iterator[bytes]:
        """Once `stop` is set, ends after the sound that has already been heard."""

    def damage(self) -> tuple[str, bool]:
        """After the last chunk: what was wrong with the sound, and whether it is whole."""


class FileSource:
    is_endless = False

    def __init__(self, sound: Sound, realtime: bool | None) -> None:
        self._sound = sound
        self.name, self.seconds, self.realtime = sound.name, sound.seconds, bool(realtime)

    def chunks(self, stop: threading.Event) -> Iterator[bytes]:
        chunks = iter(self._sound)
        for chunk in _paced(chunks, time.monotonic(), stop) if self.realtime else _batched(chunks):
            yield chunk
            if stop.is_set():
                return

    def damage(self) -> tuple[str, bool]:
        return self._sound.damage, self._sound.is_whole


class PipeSource(FileSource):
    """`opened` is when the pipe began to be read, on the monotonic clock."""

    def __init__(self, sound: Sound, realtime: bool | None, opened: float) -> None:
        self._opened = opened
        self._waiting: queue.Queue[bytes | Exception | None] = queue.Queue(_MAX_WAITING_FRAMES)
        self._sound = sound
        reader = threading.Thread(target=self._read_ahead, daemon=True)
        reader.start()
        reader.join(_WATCH_SECONDS)
        is_ahead = sound.position > time.monotonic() - opened + _HEAD_START_SECONDS
        self.is_endless = reader.is_alive() and not is_ahead
        super().__init__(sound, self.is_endless if realtime is None else realtime)

    def chunks(self, stop: threading.Event) -> Iterator[bytes]:
        if not self.is_endless:
            chunks = self._arriving(stop)
            chunks = _paced(chunks, time.monotonic(), stop) if self.realtime else _batched(chunks)
            return takewhile(lambda _: not stop.is_set(), chunks)
        # The head start is for a recorder that began sooner, or whose clock is faster.
        return _paced(self._arriving(stop), self._opened - _HEAD_START_SECONDS, stop)

    def _read_ahead(self) -> None:
        try:
            for chunk in self._sound:
                self._waiting.put(chunk)
        except Exception as error:
            self._waiting.put(error)
        self._waiting.put(None)

    def _arriving(self, stop: threading.Event) -> Iterator[bytes]:
        while True:
            if is_stopping := stop.is_set():
                self._sound.hang_up()
            try:
                item = self._waiting.get(timeout=_HANG_UP_SECONDS if is_stopping else _POLL_SECONDS)
            except queue.Empty:
                if is_stopping:
                    return
                continue
            if item is None:
                return
            if isinstance(item, Exception):
                raise item
            yield item


def open_sound(path: str, args: argparse.Namespace) -> SoundSource:
    """It stays open until it is read or the program ends, since a thread may be waiting for it."""
    opened, realtime = time.monotonic(), args.realtime
    sound = Sound(path, args.pcm, track=args.track, language=args.source_language)
    if sound.choice:
        report(sound.choice + " (--track chooses another)" * (args.track is None))
    return PipeSource(sound, realtime, opened) if sound.is_pipe else FileSource(sound, realtime)


class Feeder:
    """Writes a source's sound to a session, from a thread.

    The first Ctrl-C ends live input, so that all that was heard settles, and a second one aborts.
    A recording is sent minutes ahead of its captions, so there the first one aborts.
    """

    def __init__(self, source: SoundSource, session: Session) -> None:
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
        if self.interrupted or not (self._source.realtime or self._source.is_endless):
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


def _paced(chunks: Iterator[bytes], start: float, stop: threading.Event) -> Iterator[bytes]:
    """No chunk comes before it would have been heard."""
    due = start
    for chunk in chunks:
        due += len(chunk) / BYTES_PER_SECOND
        if (early := due - time.monotonic()) > 0 and stop.wait(early):
            return
        yield chunk


def _batched(chunks: Iterator[bytes]) -> Iterator[bytes]:
    batch = bytearray()
    for chunk in chunks:
        batch += chunk
        if len(batch) >= _BATCH_BYTES:
            yield bytes(batch)
            batch.clear()
    if batch:
        yield bytes(batch)
