"""Divides a recording's bytes where FFmpeg would stop, or drop what follows unseen.

That is where files were joined end to end, and where a broadcast changes its streams.
"""

import re
import sys
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter

BLOCK_BYTES = 1 << 16  # which holds a header, or an Ogg page
HEAD_BYTES = 600  # which tell the format

# Of MP4, CAF and FLV, FFmpeg reads only the first of several.
FILE_START = re.compile(rb"\0\0\0[\x10-\x40]ftyp|caff\0\x01\0\0desc|FLV\x01[\1\4\5]\0\0\0\x09")

_TS_PACKET_BYTES = 188  # no pattern that `_numbered` looks for is longer
_TRANSPORT_STREAM = re.compile(rb"(?s).{0,191}G(?:.{187}G.{187}G|.{191}G.{191}G)")
# A packet that starts the table of programmes (0), or that of one programme's streams (2).
# See ISO 13818-1, 2.4.4.
_TS_TABLE = re.compile(
    rb"(?s)G(?=(?P<pid>[\x40-\x5f].)(?:[\x10-\x1f]|[\x30-\x3f].\0\xff{0,170})"
    rb"\0(?P<table>[\0\2])[\xb0-\xb3](?P<size>.)(?P<programme>..)[\xc0-\xff]\0(?P<entries>)).{187}"
)
_OGG_PAGE = re.compile(rb"OggS\0(?:(?P<first>\x02)|[\0\1\4\5])")
_WAV = re.compile(rb"(?s)RIFF....WAVE")
_AFTER_SAMPLES = re.compile(rb"(?s)[\w ]{4}...\0|ID3[\2-\4]|TAG")
# MP3, AAC and FLAC are bare frames, after an ID3 tag or a header.
_FRAMES = re.compile(rb"\0*\xff[\xe0-\xff]|ID3|fLaC")
_FRAMES_HEADER = re.compile(
    rb"(?s)ID3[\2-\4]\0.[\0-\x7f]{4}[\0A-Z][\0A-Z0-9]{2}|fLaC[\0\x80]\0\0\x22"
    rb"|\xff[\xe2-\xfb].{2,4}\0{7,32}(?:Xing|Info)"
)


class BlockReader:
    """Blocks of bytes as a file that cannot seek. It keeps its first and its last bytes."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.head = self.tail = self._unread = b""
        self.size = 0  # so far
        self.name = ""  # FFmpeg knows some formats by their extension alone
        self._blocks = filter(None, blocks)

    def read(self, size: int) -> bytes:
        if not self._unread:
            self._unread = next(self._blocks, b"")
            self.size += len(self._unread)
            self.head += self._unread[: BLOCK_BYTES - len(self.head)]
            self.tail = (self.tail + self._unread)[-BLOCK_BYTES:]
        block, self._unread = self._unread[:size], self._unread[size:]
        return block

    def blocks(self, size: int = sys.maxsize) -> Iterator[bytes]:
        """The next `size` bytes, as they arrive."""
        while size and (block := self.read(size)):
            size -= len(block)
            yield block

    def take(self, size: int) -> bytes:
        return b"".join(self.blocks(size))


def divide(head: bytes, blocks: Iterator[bytes]) -> Iterator[BlockReader] | None:
    """None if the format that `head` shows is not divided. `blocks` start with `head`."""
    if _WAV.match(head):
        return (BlockReader(_without_trailer(part)) for part in parts_at(blocks, _WAV))
    if _OGG_PAGE.match(head):
        return parts_at(blocks, _OGG_PAGE, _OggChain().starts_link)
    if _TRANSPORT_STREAM.match(head):
        return parts_at(blocks, _TS_TABLE, _Tables().have_changed)
    if _FRAMES.match(head):
        return parts_at(blocks, _FRAMES_HEADER)
    return None


def parts_at(
    blocks: Iterator[bytes],
    pattern: re.Pattern[bytes],
    is_start: Callable[[re.Match[bytes]], bool] = bool,
) -> Iterator[BlockReader]:
    for _, part in groupby(_numbered(blocks, pattern, is_start), itemgetter(0)):
        yield BlockReader(block for _, block in part)


def _numbered(
    blocks: Iterator[bytes],
    pattern: re.Pattern[bytes],
    is_start: Callable[[re.Match[bytes]], bool],
) -> Iterator[tuple[int, bytes]]:
    """Gives each block with its part's number.

    Nothing is held back, since the input may be live. So where a match spans two blocks, its first
    bytes end the earlier part too.
    """
    number, earlier = 0, b""
    for block in blocks:
        window, given = earlier + block, len(earlier)
        for found in pattern.finditer(window):
            if found.end() > len(earlier) and is_start(found):
                yield number, window[given : found.start()]
                number, given = number + 1, found.start()
        yield number, window[given:]
        earlier = window[-_TS_PACKET_BYTES:]


def _without_trailer(wav: BlockReader) -> Iterator[bytes]:
    """A WAV's samples go on past their stated size, unless a chunk or a tag starts there.

    A recorder that crashed, or that wrote over 4 GB, leaves that size too small.
    """
    yield wav.take(12)
    while header := wav.take(8):
        size = int.from_bytes(header[4:], "little")
        yield header
        yield from wav.blocks(size + size % 2)
        if header.startswith(b"data"):
            break
    if not _AFTER_SAMPLES.match(following := wav.take(8)):
        yield following
        yield from wav.blocks()


class _OggChain:
    """Each link starts with the first pages of all of its streams. See RFC 3533."""

    def __init__(self) -> None:
        self._after_first_page = True

    def starts_link(self, page: re.Match[bytes]) -> bool:
        was_first, self._after_first_page = self._after_first_page, bool(page["first"])
        return self._after_first_page and not was_first


class _Tables:
    def __init__(self) -> None:
        self._entries: dict[tuple[bytes, ...], bytes] = {}

    def have_changed(self, packet: re.Match[bytes]) -> bool:
        checksum = packet.end("size") + packet["size"][0] - 4
        entries = packet.string[packet.start("entries") : min(checksum, packet.end())]
        table = packet.group("pid", "programme") if packet["table"] == b"\2" else ()
        if has_changed := self._entries.setdefault(table, entries) != entries:
            self._entries = {table: entries}
        return has_changed
