"""Reads the sound of a recording, a video or a pipe, as the samples that a session takes."""

from __future__ import annotations

import math
import os
import select
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from io import FileIO
from typing import TYPE_CHECKING, Self

from livebeam.files import FileError, display_name
from livebeam.sdk.errors import MissingExtraError

if TYPE_CHECKING:
    import av
    from av.container import InputContainer

SAMPLE_RATE = 16_000
BYTES_PER_SECOND = 2 * SAMPLE_RATE

# Timestamps are this far out in sound that has no gap.
_JITTER_SECONDS = 0.25
# A longer step in the timestamps is a new start of their clock, as where recordings were joined.
_MAX_GAP_SECONDS = 600.0
# Headers round their lengths, and encoders pad.
_SLACK_SECONDS = 1.0
# A WAV header states at least this size when its writer could not know the real one.
_UNKNOWN_WAV_SIZE = 0x7FFF0000
_OGG_PAGE_BYTES = 1 << 16  # at most
_POLL_SECONDS = 0.2


def require_pyav() -> None:
    if find_spec("av") is None:
        raise MissingExtraError(
            "sound needs the extra `caption` of livebeam-client: run `pip install av`"
        )


class Resampler:
    """Mixes frames of any rate and channels, which may change midway, into a session's samples."""

    def __init__(self) -> None:
        self._shape: tuple[str, str, int] | None = None
        self._filter: av.AudioResampler | None = None

    def convert(self, frame: av.AudioFrame) -> bytes:
        import av

        earlier, shape = b"", (frame.format.name, frame.layout.name, frame.sample_rate)
        if self._filter is None or shape != self._shape:
            earlier = self.flush()
            self._shape, self._filter = shape, av.AudioResampler("s16", "mono", SAMPLE_RATE)
        return earlier + _samples_of(self._filter.resample(frame))

    def convert_mono(self, pcm: bytes, rate: int) -> bytes:
        import av

        frame = av.AudioFrame("s16", "mono", len(pcm) // 2)
        frame.sample_rate = rate
        frame.planes[0].update(pcm)
        return self.convert(frame)

    def flush(self) -> bytes:
        last, self._filter = self._filter, None
        return _samples_of(last.resample(None)) if last else b""


def _samples_of(frames: list[av.AudioFrame]) -> bytes:
    return b"".join(bytes(frame.planes[0])[: 2 * frame.samples] for frame in frames)  # no padding


class _Pipe:
    """From `closes_at` on it reads as closed, so that the decoder gives up what it holds."""

    def __init__(self, file: FileIO) -> None:
        self.closes_at = math.inf
        self._file = file

    def read(self, size: int) -> bytes:
        while time.monotonic() < self.closes_at:
            # Windows cannot poll a pipe.
            if sys.platform == "win32" or select.select([self._file], [], [], _POLL_SECONDS)[0]:
                return self._file.read(size)
        return b""


class Sound:
    """Iterating gives 16 kHz mono, 16-bit little-endian samples, at most a second at a time.

    The path "-" is standard input. With `pcm_rate`, the input is such samples at that rate, and
    has no header. Sound that is missing becomes silence, so that what follows keeps its time.
    """

    def __init__(self, path: str, pcm_rate: int | None = None) -> None:
        require_pyav()
        self.name = display_name(path)
        self.position = 0.0  # the seconds given so far
        self.damage = ""  # once all is read: what was wrong with it, for its user
        self.is_whole = True  # false if the damage cost more than a moment
        try:
            # Opened here, since FFmpeg would take a name with a colon for a network address.
            self._file = open(  # noqa: SIM115
                sys.stdin.fileno() if path == "-" else path, "rb", 0, closefd=path != "-"
            )
        except OSError as error:
            raise FileError(f"cannot read {self.name}: {error.strerror}") from None
        self.is_pipe = not self._file.seekable()
        self._pipe = _Pipe(self._file)
        self._size = os.fstat(self._file.fileno()).st_size
        self._bad_packets = 0
        try:
            self._container = self._open(pcm_rate)
        except BaseException:
            self._file.close()
            raise
        self._origin = (self._container.start_time or 0) / 1e6
        self._reached = self._origin  # the end of the latest packet of any stream
        self._broke_off = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._container.close()
        self._file.close()

    @property
    def seconds(self) -> float | None:
        """The length that its header states, if any."""
        duration = self._container.duration
        return duration / 1e6 if duration and duration > 0 and not self.is_pipe else None

    def hang_up(self) -> None:
        """Ends a pipe's sound, from any thread, after what is already on its way."""
        self._pipe.closes_at = min(self._pipe.closes_at, time.monotonic() + _POLL_SECONDS)

    def __iter__(self) -> Iterator[bytes]:
        import av

        origin, decoded, missing = self._origin, 0.0, 0.0
        resampler = Resampler()
        for frame in self._frames():
            gap = 0.0 if frame.pts is None else (frame.time or 0) - origin - decoded
            if not -_JITTER_SECONDS < gap < _MAX_GAP_SECONDS:
                origin += gap
            elif gap > _JITTER_SECONDS:
                yield from self._silence(gap)
                missing += gap if decoded else 0  # a video's sound may start late
                decoded += gap
            decoded += frame.samples / frame.sample_rate
            try:
                yield from self._counted(resampler.convert(frame))
            except av.FFmpegError:
                raise FileError(f"{self.name} has channels that cannot be mixed into one") from None
        yield from self._counted(resampler.flush())
        self._assess(missing)

    def _open(self, pcm_rate: int | None) -> InputContainer:
        import av

        options = {"protocol_whitelist": "none"}  # a playlist must not make it open anything else
        if pcm_rate:
            options |= {"sample_rate": str(pcm_rate), "ch_layout": "mono"}
        if self.is_pipe:  # by default, it would first listen to five seconds
            options["analyzeduration"] = "1" if pcm_rate else "200000"
        elif not self._size:
            raise FileError(f"{self.name} is empty")
        try:
            file = self._pipe if self.is_pipe else self._file
            container = av.open(
                file, "r", "s16le" if pcm_rate else None, options, metadata_errors="replace"
            )
        except (av.FFmpegError, OSError):
            problem = "empty, damaged" if self.is_pipe else "damaged, cut short"
            raise FileError(
                f"{self.name} is {problem}, or in no known format of sound or video"
            ) from None
        if not container.streams.audio:
            container.close()
            raise FileError(f"{self.name} has no sound track")
        return container

    def _frames(self) -> Iterator[av.AudioFrame]:
        import av

        best = self._container.streams.best("audio") or self._container.streams.audio[0]
        try:
            for packet in self._container.demux():
                if packet.pts is not None and packet.time_base:
                    end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    self._reached = max(self._reached, end)
                if packet.stream.index != best.index:
                    continue
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    self._bad_packets += 1
                    continue
                yield from (frame for frame in frames if isinstance(frame, av.AudioFrame))
        except (av.FFmpegError, OSError):
            self._broke_off = True

    def _silence(self, seconds: float) -> Iterator[bytes]:
        samples = round(seconds * SAMPLE_RATE)
        for start in range(0, samples, SAMPLE_RATE):
            yield from self._counted(bytes(2 * min(SAMPLE_RATE, samples - start)))

    def _counted(self, pcm: bytes) -> Iterator[bytes]:
        for start in range(0, len(pcm), BYTES_PER_SECOND):
            chunk = pcm[start : start + BYTES_PER_SECOND]
            self.position += len(chunk) / BYTES_PER_SECOND
            yield chunk

    def _assess(self, missing: float) -> None:
        if not self.position:
            is_damaged = self._bad_packets or self._broke_off
            raise FileError(f"{self.name} {'is damaged, and ' if is_damaged else ''}holds no sound")
        if self._broke_off or self._is_cut_short():
            self.is_whole = False
            self.damage = (
                f"{self.name} is damaged or cut short: its sound ends after {self.position:.1f} s"
            )
        elif missing >= _SLACK_SECONDS:
            # A screen recording or a call may really have no sound at times.
            self.is_whole = bool(self._container.streams.video) and not self._bad_packets
            self.damage = f"{self.name} may be damaged: {missing:.1f} s of its sound are missing"
        elif self._bad_packets:
            self.damage = f"{self.name} is damaged in places, which were left out"

    def _is_cut_short(self) -> bool:
        if self.is_pipe:
            return False
        if _lacks_its_end(self._file, self._container.format.name):
            return True
        seconds = self.seconds or 0
        if self._container.format.name in ("mp3", "aac") and not self._bad_packets:
            # Their length may be only a guess, from the file's size and its first frames' bit rate.
            bit_rate = self._container.streams.audio[0].bit_rate or 0
            if seconds * bit_rate / 8 < 1.01 * self._size:
                return False
        # Some formats count their length from zero, and others from their first packet.
        return self._reached - min(self._origin, 0) < seconds - _SLACK_SECONDS


def _lacks_its_end(file: FileIO, container_format: str) -> bool:
    """FFmpeg measures these formats by what is there, so it finds nothing missing."""
    size = file.seek(0, os.SEEK_END)
    if container_format == "wav":
        file.seek(4)
        return size < int.from_bytes(file.read(4), "little") < _UNKNOWN_WAV_SIZE
    if container_format == "ogg":
        file.seek(max(size - _OGG_PAGE_BYTES, 0))
        page = b"OggS" + file.read().rpartition(b"OggS")[2]
        # A header of 27 bytes ends in the number of segments, whose sizes follow. See RFC 3533.
        return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
    return False
