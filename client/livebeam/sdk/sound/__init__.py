"""Reads the sound of a recording, a video or a pipe, as the samples that a session takes.

All of the sound is read, at its true time, or `Sound.damage` says what was not.
"""

from __future__ import annotations

import io
import math
import os
import select
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from itertools import chain
from typing import IO, TYPE_CHECKING, Self

from livebeam.sdk.errors import InvalidRequestError, MissingExtraError
from livebeam.sdk.sound.dividing import BlockReader
from livebeam.sdk.sound.mixing import BYTES_PER_SECOND, SAMPLE_RATE, Resampler
from livebeam.sdk.sound.parts import (
    SLACK_SECONDS,
    Part,
    is_lost,
    open_container,
    part_files,
    stated_seconds,
)
from livebeam.sdk.sound.tracks import default_track, find_track, list_tracks, name_track

if TYPE_CHECKING:
    import av
    from av.container import InputContainer
    from av.stream import Stream

__all__ = ["BYTES_PER_SECOND", "SAMPLE_RATE", "Resampler", "Sound", "require_extra", "unusable"]

# Timestamps are this far out in sound that has no gap.
_JITTER_SECONDS = 0.25
# No more is filled in, since one wrong timestamp could then make work without end.
_MAX_SILENCE_SECONDS = 24 * 3600.0
_POLL_SECONDS = 0.2


def require_extra() -> None:
    if missing := [name for name in ("av", "budoux", "langcodes", "numpy") if not find_spec(name)]:
        raise MissingExtraError(
            "sound needs the extra `caption` of livebeam-client: "
            f"run `pip install {' '.join(missing)}`"
        )


def unusable(message: str) -> InvalidRequestError:
    return InvalidRequestError(message, reason="INVALID_FIELD", field="audio")


class _File(io.FileIO):
    """From `closes_at` on, a pipe reads as closed, so that the decoder gives up what it holds."""

    closes_at = math.inf

    def read(self, size: int | None = -1) -> bytes:
        if self.seekable():
            return super().read(size)
        while time.monotonic() < self.closes_at:
            # Windows cannot poll a pipe.
            if sys.platform == "win32" or select.select([self], [], [], _POLL_SECONDS)[0]:
                return super().read(size)
        return b""


class Sound:
    """Iterating gives 16 kHz mono, 16-bit little-endian samples, at most a second at a time.

    `source` is a path, "-" for standard input, or a binary file at its start. With `pcm_rate`, it
    holds such samples at that rate, and has no header. Sound that is missing becomes silence, so
    that what follows keeps its time. Input that gives no sound raises
    `InvalidRequestError`.

    `track` is the number or the language of a sound track, which must be there. Without it, a
    track in `language` is taken if there is one.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | IO[bytes],
        pcm_rate: int | None = None,
        *,
        track: str | None = None,
        language: str | None = None,
    ) -> None:
        require_extra()
        self.name = "the audio"
        self.seconds: float | None = None  # the length that its header states, if any
        self.choice = ""  # with several sound tracks: which was taken, for its user
        self.position = 0.0  # the seconds given so far
        self.damage = ""  # once all is read: what was wrong with it, for its user
        self.is_whole = True  # false if the damage cost more than a moment
        self._faults: dict[str, str] = {}  # the first of each kind
        self._wanted = track or language
        self._track_id: int | None = None
        self._origin: float | None = None  # the timestamp of position 0
        self._decoded = self._missing = 0.0
        self._bad_packets = 0
        self._has_picture = self._has_hung_up = False
        with ExitStack() as resources, self._read_errors():
            self._file = self._open(source, resources)
            self.is_pipe = not self._file.seekable()
            parts = resources.enter_context(closing(self._parts_with_sound(pcm_rate)))
            first = next(parts)
            self._parts = chain([first], parts)
            if track and not find_track(first.container, track):
                tracks = list_tracks(first.container)
                raise unusable(f"{self.name} has no track {track!r}; it has {tracks}")
            self._choose(first.container)
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def __iter__(self) -> Iterator[bytes]:
        with self, self._read_errors():
            for pcm in self._samples():
                for start in range(0, len(pcm), BYTES_PER_SECOND):
                    chunk = pcm[start : start + BYTES_PER_SECOND]
                    self.position += len(chunk) / BYTES_PER_SECOND
                    yield chunk
        self._assess()

    def hang_up(self) -> None:
        """Ends a pipe's sound, from any thread, after what is already on its way."""
        if isinstance(self._file, _File) and not self._has_hung_up:
            self._has_hung_up, self._file.closes_at = True, time.monotonic() + _POLL_SECONDS

    @contextmanager
    def _read_errors(self) -> Iterator[None]:
        import av

        try:
            yield
        except av.FFmpegError:
            raise unusable(f"{self.name} has channels that cannot be mixed into one") from None
        except OSError as error:
            raise unusable(f"cannot read {self.name}: {error.strerror}") from None

    def _open(self, source: str | os.PathLike[str] | IO[bytes], resources: ExitStack) -> IO[bytes]:
        if not isinstance(source, str | os.PathLike):
            return source
        # Opened here, since FFmpeg would take a name with a colon for a network address.
        path = os.fspath(source)
        self.name = "standard input" if path == "-" else path or '""'
        file = _File(sys.stdin.fileno(), closefd=False) if path == "-" else _File(path)
        return resources.enter_context(file)

    def _parts_with_sound(self, pcm_rate: int | None) -> Generator[Part, None, None]:
        """There is at least one. Each is closed when the next is asked for."""
        options = {"sample_rate": str(pcm_rate), "ch_layout": "mono"} if pcm_rate else {}
        if self.is_pipe:  # by default, FFmpeg would first listen to five seconds
            options["analyzeduration"] = "1" if pcm_rate else "200000"
        else:
            self._read_length(options)
        damaged = "empty, damaged" if self.is_pipe else "damaged, cut short"
        problem = f"is {damaged}, or in no known format of sound or video"
        for file in part_files(self._file, is_raw=bool(pcm_rate)):
            if not isinstance(file, BlockReader):
                self.is_pipe = False  # it was saved
                file.seek(0)
            if (container := open_container(file, options)) is None:
                if is_lost(file):
                    self._note("part", "has a part that cannot be read", is_whole=False)
                continue
            with container:
                part = Part(container, file)
                if self._origin is None or not part.is_broadcast:  # whose clock runs on
                    self._origin = part.start - self._decoded
                if container.streams.audio:
                    yield part
                problem = "has no sound track"
        if self._track_id is None:
            raise unusable(f"{self.name} {problem}")

    def _read_length(self, options: dict[str, str]) -> None:
        if not self._file.seek(0, os.SEEK_END):
            raise unusable(f"{self.name} is empty")
        self._file.seek(0)
        if container := open_container(self._file, options):
            with container:
                self.seconds = stated_seconds(container)
        self._file.seek(0)

    def _choose(self, container: InputContainer) -> Stream:
        """A later part goes on in the same language, or else with the same track."""
        tracks = container.streams.audio
        wanted = find_track(container, self._wanted) if self._wanted and len(tracks) > 1 else None
        same = next((one for one in tracks if one.id == self._track_id), None)
        track = wanted or same or default_track(container)
        if len(tracks) > 1:
            choice = f"has {list_tracks(container)}; reading {name_track(container, track)}"
            if self._track_id is None:
                self.choice = f"{self.name} {choice}"
            elif not self.choice.endswith(choice):
                self._note("tracks", f"changes after {self._decoded:.1f} s, and then {choice}")
        self._track_id, self._wanted = track.id, self._wanted or track.language
        return track

    def _samples(self) -> Iterator[bytes]:
        resampler = Resampler()
        for part in self._parts:
            track = self._choose(part.container)
            for frame in part.frames(track):
                if gap := self._gap_before(frame, part, track):
                    yield resampler.flush()
                    yield from _silence(gap)
                self._decoded += gap + frame.samples / frame.sample_rate
                yield resampler.convert(frame)
            self._check_end(part)
        yield resampler.flush()

    def _gap_before(self, frame: av.AudioFrame, part: Part, track: Stream) -> float:
        """The seconds that are missing. Where the clock was set instead, the origin follows it."""
        origin = self._origin or 0.0
        gap = 0.0 if frame.pts is None else (frame.time or 0) - origin - self._decoded
        if abs(gap) <= _JITTER_SECONDS:
            return 0.0
        if 0 < gap < _MAX_SILENCE_SECONDS - self._missing and not part.is_new_clock(gap, track):
            self._missing += gap if self._decoded else 0  # a video's sound may start late
            return gap
        self._origin = origin + gap
        if gap > 0:
            leap = f"has a clock that leaps by {gap:.0f} s after {self._decoded:.1f} s"
            self._note("leap", f"{leap}; the times that follow leave that out")
        return 0.0

    def _check_end(self, part: Part) -> None:
        self._has_picture |= bool(part.container.streams.video)
        if self._has_hung_up:  # its user cut it short
            return
        self._bad_packets += part.bad_packets
        end = f"its sound ends after {self._decoded:.1f} s"
        if part.broke_off or (part.is_short and not self.is_pipe):
            self._note("end", f"is damaged or cut short: {end}", is_whole=False)
        elif part.is_short:  # a program that writes to a pipe can only guess the length
            self._note("end", f"may be cut short: {end}, sooner than its header says")
        elif part.has_surplus:
            self._note("surplus", f"has data past its stated end, which may be unread sound: {end}")

    def _assess(self) -> None:
        if not self.position:
            is_damaged = self._bad_packets or not self.is_whole
            raise unusable(f"{self.name} {'is damaged, and ' if is_damaged else ''}holds no sound")
        if self._missing >= SLACK_SECONDS:
            # A screen recording or a call may really have no sound at times.
            missing = f"may be damaged: {self._missing:.1f} s of its sound are missing"
            self._note("gaps", missing, is_whole=self._has_picture and not self._bad_packets)
        elif self._bad_packets and "end" not in self._faults:
            self._note("packets", "is damaged in places, which were left out")
        if self._faults:
            self.damage = f"{self.name} {'. It '.join(self._faults.values())}"

    def _note(self, kind: str, fault: str, *, is_whole: bool = True) -> None:
        self._faults.setdefault(kind, fault)
        self.is_whole &= is_whole


def _silence(seconds: float) -> Iterator[bytes]:
    samples = round(seconds * SAMPLE_RATE)
    for start in range(0, samples, SAMPLE_RATE):
        yield bytes(2 * min(SAMPLE_RATE, samples - start))
