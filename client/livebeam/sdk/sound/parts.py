"""Opens a recording as a series of parts, each of which FFmpeg can read to its end."""

from __future__ import annotations

import os
import re
from collections import defaultdict, deque
from collections.abc import Generator, Iterator
from functools import partial
from itertools import chain
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING

from livebeam.sdk.sound.dividing import (
    BLOCK_BYTES,
    FILE_START,
    HEAD_BYTES,
    BlockReader,
    divide,
    parts_at,
)

if TYPE_CHECKING:
    import av
    from av.container import InputContainer
    from av.stream import Stream

SLACK_SECONDS = 1.0  # headers round their lengths, and encoders pad
# Where all of a broadcast's streams leap further, its clock was set, as when recordings are joined.
_MAX_LEAP_SECONDS = 600.0
_FRAGMENT_BYTES = 4096  # too few to open, and to hold a word
_TAGS = b"TAG", b"APETAGEX", b"LYRICS"
_HEADER_BYTES = 48  # the next part's header may begin in this one

# MP4 and compressed CAF may have their index after their sound.
_INDEX_AT_END = re.compile(rb"(?s)caff(?!.{24}lpcm)|.{4}(ftyp|mdat|wide|free|skip)(?!.*moov)")
# FFmpeg measures some formats by what is there, so it finds nothing missing. Their headers state
# the size of the file, or in CAF that of its sound.
_STATED_SIZE = re.compile(
    rb"(?s)RIFF(?P<riff>.{4})|FORM(?P<aiff>.{4})|riff.{12}(?P<w64>.{8})"
    rb"|RF64.{8}ds64.{4}(?P<rf64>.{8})|caff.*?data(?P<caf>\0\0\0.{5})"
    rb"|\x30\x26\xb2\x75.*?\xa1\xdc\xab\x8c\x47\xa9\xcf\x11.{32}(?P<asf>.{8})"
)
# What writers state when they cannot know the size.
_UNKNOWN_SIZES = range(1), range(0x7F000000, 0x80010000), range(0xFFFF0000, 1 << 32)
_MP3_FRAME_COUNT = re.compile(
    rb"(?s).{13,38}(?:(?:Xing|Info)\0\0\0[\1\3\5\7\x09\x0b\x0d\x0f]|VBRI.{10})(.{4})"
)


def open_container(file: IO[bytes] | BlockReader, options: dict[str, str]) -> InputContainer | None:
    import av

    options = options | {
        "protocol_whitelist": "none",  # a playlist must not make it open anything else
        # `divide` has found where a WAV's samples end.
        "ignore_length": str(int(isinstance(file, BlockReader))),
    }
    raw_format = "s16le" if "sample_rate" in options else None
    try:
        return av.open(file, "r", raw_format, options, metadata_errors="replace")
    except (av.FFmpegError, OSError):
        return None


def stated_seconds(container: InputContainer) -> float | None:
    return container.duration / 1e6 if container.duration and container.duration > 0 else None


def part_files(file: IO[bytes], *, is_raw: bool) -> Generator[IO[bytes] | BlockReader, None, None]:
    """Each can be read until the next is asked for."""
    source = BlockReader(iter(partial(file.read, BLOCK_BYTES), b""))
    head = b"" if is_raw else source.take(HEAD_BYTES)
    blocks = chain([head], source.blocks())
    if parts := divide(head, blocks):
        for part in parts:
            part.name = str(getattr(file, "name", ""))
            yield part
    elif file.seekable():
        yield file
    elif _INDEX_AT_END.match(head):
        with TemporaryFile() as copy:
            copy.writelines(blocks)
            yield copy
    elif FILE_START.match(head):
        yield from parts_at(blocks, FILE_START)
    else:
        yield BlockReader(blocks)


def is_lost(file: IO[bytes] | BlockReader) -> bool:
    """Whether a part that cannot be opened may have held sound."""
    if not isinstance(file, BlockReader):
        return True
    size = file.size
    if file.head.startswith(b"ID3"):  # it states its size in four bytes of seven bits
        size -= sum(byte << 7 * place for place, byte in enumerate(file.head[9:5:-1]))
    return size > _FRAGMENT_BYTES and any(file.tail[-_FRAGMENT_BYTES:])  # zeros are padding


class Part:
    """Gives one track's frames, and then tells what went wrong."""

    def __init__(self, container: InputContainer, file: IO[bytes] | BlockReader) -> None:
        self.container, self._file = container, file
        self.is_broadcast = container.format.name in ("mpegts", "mpeg")
        self.start = (container.start_time or 0) / 1e6
        self.bad_packets = 0
        self.broke_off = False
        self.is_short = False  # of what its header states
        self.has_surplus = False  # bytes past its stated end, which FFmpeg did not read
        self._played: defaultdict[int, float] = defaultdict(float)  # each stream's seconds so far
        self._reached = self.start  # the furthest packet's end
        self._last_byte = 0

    def is_new_clock(self, gap: float, track: Stream) -> bool:
        """Whether a gap in the track is no time that passed, since no other stream played on."""
        meanwhile = max(self._played.values()) - self._played[track.index]
        return self.is_broadcast and gap - meanwhile > _MAX_LEAP_SECONDS

    def frames(self, track: Stream) -> Iterator[av.AudioFrame]:
        import av

        undecoded = 0.0  # the seconds of bad packets since the last good one
        has_failed = False
        try:
            for packet in self.container.demux():
                seconds = self._follow(packet)
                if packet.stream.index != track.index:
                    continue
                try:
                    frames = packet.decode() if track.codec_context else None
                except av.FFmpegError:
                    frames = None
                if frames:
                    yield from (frame for frame in frames if isinstance(frame, av.AudioFrame))
                    undecoded = 0.0
                elif frames is None and not _is_padding(packet):
                    self.bad_packets += 1
                    undecoded += seconds
        except IndexError:  # PyAV's, at the very end, for a stream that was not there at the start
            pass
        except (av.FFmpegError, OSError):
            has_failed = True
        stated = self._measure()
        # Tags after the last packet can pass for damage.
        self.broke_off = undecoded > SLACK_SECONDS or (has_failed and (self.is_short or not stated))

    def _follow(self, packet: av.Packet[Stream]) -> float:
        """Notes how far the container has come, and returns the packet's length in seconds."""
        tick = float(packet.time_base or 0)
        seconds = (packet.duration or 0) * tick
        self._last_byte = max(self._last_byte, packet.pos or 0)
        self._played[packet.stream.index] += seconds
        if packet.pts is not None:
            self._reached = max(self._reached, packet.pts * tick + seconds)
        return seconds

    def _measure(self) -> float | None:
        """Compares what was there with its header. Returns the seconds that it states."""
        file, seconds = self._file, stated_seconds(self.container)
        if isinstance(file, BlockReader):
            deque(file.blocks(), maxlen=0)
            head, size = file.head, file.size
            self.is_short = head.startswith(b"OggS") and _ends_inside_a_page(file.tail)
        else:
            size = file.seek(0, os.SEEK_END)
            head = _read_at(file, 0)
            offsets = range(self._last_byte + 1, size, BLOCK_BYTES - _HEADER_BYTES)
            self.has_surplus = any(FILE_START.search(_read_at(file, at)) for at in offsets)

        if self.container.format.name in ("mp3", "aac"):  # FFmpeg guesses by the bit rate
            rate, count = self.container.streams.audio[0].sample_rate, _MP3_FRAME_COUNT.match(head)
            samples = int.from_bytes(count[1]) * (1152 if rate > 24_000 else 576) if count else 0
            seconds = samples / rate if rate else None
        elif (found := _STATED_SIZE.match(head)) and (kind := found.lastgroup):
            stated = int.from_bytes(found[kind], "big" if kind in ("aiff", "caf") else "little")
            if stated >> 48 or any(stated in sizes for sizes in _UNKNOWN_SIZES):
                return None
            self.is_short = size < stated + (found.end() if kind == "caf" else 0)
            self.has_surplus |= kind not in ("riff", "caf") and size > stated + 4 * _FRAGMENT_BYTES
        # Some formats count their length from zero, and others from their first packet.
        self.is_short |= self._reached - min(self.start, 0) < (seconds or 0) - SLACK_SECONDS
        return seconds


def _is_padding(packet: av.Packet[Stream]) -> bool:
    return packet.size < _HEADER_BYTES or bytes(packet).startswith(_TAGS)


def _read_at(file: IO[bytes], offset: int) -> bytes:
    file.seek(offset)
    return file.read(BLOCK_BYTES)


def _ends_inside_a_page(ogg: bytes) -> bool:
    """A page's header of 27 bytes ends in the number of its segments, whose sizes follow."""
    page = b"OggS" + ogg.rpartition(b"OggS")[2]
    segments = page[26] if len(page) > 26 else 0
    # Five bytes are the start of the next part's page.
    return 5 < len(page) < 27 + segments + sum(page[27 : 27 + segments])
