"""The one reader of users' files, however they were saved. The path "-" is standard input."""

import codecs
import errno
import gzip
import io
import itertools
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Of a file that is read whole, after unzipping. A pipe has the first limit on each line.
MAX_BYTES = 256 << 20
MAX_LINES = 10_000_000

_GZIP = b"\x1f\x8b"
# Zip, which .xlsx, .ods and .docx are; the older Office formats; and PDF.
_DOCUMENTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF-")
# UTF-32's come first, since one of them starts with one of UTF-16's.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
# No text has a NUL, so one stands for bytes that cannot be decoded, and an error can name its line.
codecs.register_error("livebeam-nul", lambda error: ("\0", error.end))


class FileError(Exception):
    """A file cannot be used. The message is one line, and names the file."""


def read_text(path: str, encoding: str | None = None) -> str:
    """The file's text: unzipped, decoded and without a BOM, but with its own line ends."""
    return _decode_whole(read_bytes(path), path, encoding)


def read_lines(path: str, encoding: str | None = None) -> list[str]:
    """The file's lines, without their ends and without the blank lines that close the file."""
    return list(_without_blank_end(_split([read_text(path, encoding)])))


def every_line(path: str, encoding: str | None = None) -> list[str] | Iterator[str]:
    """The lines with the blank ones that close the file, for output that matches line for line.

    A pipe may never end, so it gives an iterator, which yields each line as it arrives. A file is
    checked whole and gives a list.
    """
    if path == "-" or Path(path).is_fifo():
        return _split(_arriving(path, encoding))
    return list(_split([read_text(path, encoding)]))


def read_document(path: str, encoding: str | None = None) -> str:
    """The text of `every_line`'s lines, each with its own end, which holds a line feed."""
    text = read_text(path, encoding)
    if "\n" not in text:
        text = text.replace("\r", "\n")
    if text and not text.endswith("\n"):
        text += "\r\n" if "\r\n" in text and not text.endswith("\r") else "\n"
    return text


def read_aligned(paths: Sequence[str], encoding: str | None = None) -> list[list[str]]:
    """The lines of files that go together line by line, in lists of one length.

    A blank line at the end is kept where another file has text on that line: a last candidate may
    really be empty.
    """
    if paths.count("-") > 1:
        raise FileError("standard input can stand for only one of the files")
    files = [list(_split([read_text(path, encoding)])) for path in paths]
    counts = [sum(1 for _ in _without_blank_end(lines)) for lines in files]
    count = max(counts, default=0)
    for path, lines, own_count in zip(paths, files, counts, strict=True):
        if len(lines) < count:
            longest = paths[counts.index(count)]
            raise FileError(
                f"{display_name(path)} has {own_count} line{'' if own_count == 1 else 's'}, but "
                f"{display_name(longest)} has {count}; each needs one line for each segment"
            )
    return [lines[:count] for lines in files]


def display_name(path: str) -> str:
    """What a message calls the file."""
    if path == "-":
        return "standard input"
    return path if path and path.isprintable() else repr(path)


class _WholeMarks(io.RawIOBase):
    """A pipe may deliver its first bytes one at a time, and `peek` reads only once."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._read = stream.read1
        self._marks = [_GZIP, *_BYTE_ORDER_MARKS]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = more = self._read(len(buffer))
        while more and any(len(data) < len(m) and m.startswith(data) for m in self._marks):
            data += (more := self._read(len(buffer) - len(data)))
        self._marks, buffer[: len(data)] = [], data
        return len(data)


@contextmanager
def _unzipped(path: str) -> Iterator[io.BufferedReader]:
    try:
        # Not sys.stdin's own reader: a thread that waits in that would hang the exit.
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            stream: io.BufferedReader[Any] = io.BufferedReader(_WholeMarks(file))
            if stream.peek().startswith(_GZIP):
                stream = io.BufferedReader(_WholeMarks(gzip.GzipFile(fileobj=stream)))
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise FileError(f"{display_name(path)} is a damaged or incomplete gzip file") from None
    except OSError as error:
        cause = "it is closed" if error.errno == errno.EBADF else error.strerror or error
        raise FileError(f"cannot read {display_name(path)}: {cause}") from None


def read_bytes(path: str) -> bytes:
    """The file's contents, unzipped."""
    data = io.BytesIO()
    with _unzipped(path) as stream:
        while data.write(stream.read(1 << 20)):
            if data.tell() > MAX_BYTES:
                raise _too_large(path, f"{MAX_BYTES >> 20} MiB of text")
    return data.getvalue()


def _decode_whole(data: bytes, path: str, encoding: str | None) -> str:
    text = "".join(_decode(io.BufferedReader(io.BytesIO(data)), path, encoding, by_line=False))
    if (text.count("\n") or text.count("\r")) > MAX_LINES:
        raise _too_large(path, f"{MAX_LINES:,} lines")
    return text


def _arriving(path: str, encoding: str | None) -> Iterator[str]:
    with _unzipped(path) as stream:
        yield from _decode(stream, path, encoding, by_line=True)


def _too_large(path: str, limit: str) -> FileError:
    return FileError(f"{display_name(path)} is over the limit of {limit}; divide it")


def _decode(
    stream: io.BufferedReader, path: str, encoding: str | None, *, by_line: bool
) -> Iterator[str]:
    """A byte order mark names the encoding. Without one, `encoding` does, or it is UTF-8."""
    head = stream.peek(4)
    if head.startswith(_DOCUMENTS):
        raise FileError(
            f"{display_name(path)} is a spreadsheet, a document or a zip archive; save what it "
            "holds as plain text, or a glossary as CSV"
        )
    marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)
    try:
        reader = io.TextIOWrapper(stream, marked or encoding or "utf-8", "livebeam-nul", "\n")
    except (LookupError, ValueError):
        raise FileError(
            f"--encoding {encoding!r} is unknown; try cp1252, latin-1, utf-16-le or shift_jis"
        ) from None
    for lines_read in itertools.count():
        try:
            text = reader.readline(MAX_BYTES + 1) if by_line else reader.read()
        except UnicodeError:  # such as from utf-16, which needs a BOM
            text = "\0"
        if not text:
            return
        if len(text) > MAX_BYTES:
            raise _too_large(path, f"{MAX_BYTES >> 20} MiB in a line")
        before, is_undecodable, _ = text.partition("\0")
        if is_undecodable:
            line = 1 + (lines_read + before.count("\n") or before.count("\r"))
            codec = reader.encoding.upper().removesuffix("-SIG")
            advice = "name its encoding with --encoding, such as cp1252 or utf-16-le"
            if marked:
                advice = "the file is damaged, or mixes encodings, which --encoding cannot mend"
            raise FileError(f"{display_name(path)}, line {line}: not {codec} text; {advice}")
        yield text


def _split(pieces: Iterable[str]) -> Iterator[str]:
    """Lines end at LF, or at CR in a file that has no LF. Nothing else ends one."""
    pending: list[str] = []
    has_line_feed = False
    for piece in pieces:
        *ends, rest = piece.split("\n")
        for end in ends:
            yield "".join([*pending, end]).rstrip("\r")
            pending.clear()
            has_line_feed = True
        pending.append(rest)
    if last := "".join(pending):
        yield from [last.rstrip("\r")] if has_line_feed else last.removesuffix("\r").split("\r")


def _without_blank_end(lines: Iterable[str]) -> Iterator[str]:
    blanks: list[str] = []
    for line in lines:
        if line.strip():
            yield from blanks
            blanks.clear()
            yield line
        else:
            blanks.append(line)
