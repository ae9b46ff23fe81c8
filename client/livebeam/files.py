"""The one reader of users' files, however they were saved. The path "-" is standard input."""

import codecs
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

_CHUNK_BYTES = 1 << 20
_GZIP = b"\x1f\x8b"
# Zip, which .xlsx, .ods and .docx are; the older Office formats; and PDF.
_DOCUMENTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF-")
# UTF-32's come first, since one of them starts with one of UTF-16's.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


class FileError(Exception):
    """A file cannot be used. The message is one line, and names the file."""


def read_text(path: str, encoding: str | None = None) -> str:
    """The file's text: unzipped, decoded and without a BOM, but with its own line ends."""
    return "".join(_decode(_read(path), path, encoding))


def read_lines(path: str, encoding: str | None = None) -> list[str]:
    """The file's lines, without their ends and without the blank lines that close the file."""
    return list(_without_blank_end(_split([read_text(path, encoding)])))


def every_line(path: str, encoding: str | None = None) -> list[str] | Iterator[str]:
    """The lines with the blank ones that close the file, for output that matches line for line.

    A pipe may never end, so it gives an iterator, which yields each line as it arrives. A file is
    checked whole and gives a list; `encoding` is applied to it only if it is not UTF-8.
    """
    if path == "-" or Path(path).is_fifo():
        return _split(_decode(_read(path), path, encoding))
    return list(_split([_read_preferring_utf8(path, encoding)]))


def read_aligned(paths: Sequence[str], encoding: str | None = None) -> list[list[str]]:
    """The lines of files that go together line by line, in lists of one length.

    A blank line at the end is kept where another file has text on that line: a last candidate may
    really be empty. Such files come from different hands, so `encoding` is only applied to those
    that are not UTF-8.
    """
    if paths.count("-") > 1:
        raise FileError("standard input can stand for only one of the files")
    files = [list(_split([_read_preferring_utf8(path, encoding)])) for path in paths]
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


def _read_preferring_utf8(path: str, encoding: str | None) -> str:
    data = b"".join(_read(path))
    # Seven-bit encodings and UTF-16 can pass for UTF-8, but have escapes or NULs.
    if encoding and b"\x1b" not in data:
        _check_encoding(encoding)
        try:
            return "".join(_decode(iter([data]), path, None))
        except FileError:
            pass
    return "".join(_decode(iter([data]), path, encoding))


def _read(path: str) -> Iterator[bytes]:
    """The file's bytes, unzipped, in pieces as they arrive."""
    try:
        head, chunks = _peek(_read_raw(path), [_GZIP])
        yield from _unzip(chunks) if head.startswith(_GZIP) else chunks
    except OSError as error:
        raise FileError(f"cannot read {display_name(path)}: {error.strerror or error}") from None
    except zlib.error:
        raise FileError(f"{display_name(path)} is a damaged or incomplete gzip file") from None


def _read_raw(path: str) -> Iterator[bytes]:
    if path != "-":
        with Path(path).open("rb", buffering=0) as file:
            yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
    elif sys.stdin is None:
        raise OSError("it is closed")
    else:
        # Unbuffered, a read returns what has arrived, and holds no lock that would hang the exit.
        stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
        yield from iter(lambda: stream.read(_CHUNK_BYTES), b"")


def _peek(chunks: Iterator[bytes], marks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Enough of the start to tell which mark it has, if any, and all of the chunks again."""
    head = b""
    for chunk in chunks:
        head += chunk
        if not any(len(head) < len(mark) and mark.startswith(head) for mark in marks):
            break
    return head, chain([head], chunks)


def _unzip(chunks: Iterable[bytes]) -> Iterator[bytes]:
    member = zlib.decompressobj(wbits=31)
    for chunk in chunks:
        # Gzip files that were joined are one file, and tape archivers pad it with zeros.
        while chunk := chunk.lstrip(b"\0") if member.eof else chunk:
            if member.eof:
                member = zlib.decompressobj(wbits=31)
            yield member.decompress(chunk)
            chunk = member.unused_data
    if not member.eof:
        raise zlib.error


def _check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)  # unlike codecs.lookup, this refuses codecs that are not for text
    except (LookupError, ValueError):
        raise FileError(
            f"--encoding {encoding!r} is unknown; try cp1252, latin-1, utf-16-le or shift_jis"
        ) from None


def _decode(chunks: Iterator[bytes], path: str, encoding: str | None) -> Iterator[str]:
    if encoding:
        _check_encoding(encoding)
    head, chunks = _peek(chunks, _BYTE_ORDER_MARKS)
    if head.startswith(_DOCUMENTS):
        raise FileError(
            f"{display_name(path)} is a spreadsheet, a document or a zip archive; save what it "
            "holds as plain text, or a glossary as CSV"
        )
    mark = next((mark for mark in _BYTE_ORDER_MARKS if head.startswith(mark)), b"")
    codec = _BYTE_ORDER_MARKS.get(mark) or encoding or "utf-8"
    decoder = codecs.getincrementaldecoder(codec)()
    line_feeds = returns = 0

    def failure(before: str, problem: str, example: str) -> FileError:
        line = 1 + (line_feeds + before.count("\n") or returns + before.count("\r"))
        advice = f"name the file's encoding with --encoding, such as --encoding {example}"
        if mark:
            advice = "the file is damaged, or mixes encodings, which --encoding cannot mend"
        return FileError(f"{display_name(path)}, line {line}: {problem}; {advice}")

    for chunk in chain([next(chunks)[len(mark) :]], chunks, [None]):
        try:
            text = decoder.decode(chunk or b"", final=chunk is None)
        except UnicodeError as error:
            before = ""
            if isinstance(error, UnicodeDecodeError):
                before = error.object[: error.start].decode(codec, "replace")
            example = "utf-16-le" if b"\0" in head else "cp1252"
            raise failure(before, f"not {codec.upper()} text", example) from None
        # UTF-16 without a BOM is often valid UTF-8, and would be misread in silence.
        if not mark and not encoding and "\0" in text:
            example = "utf-16-be" if head.startswith(b"\0") else "utf-16-le"
            raise failure(text.partition("\0")[0], "a NUL byte, so not UTF-8 text", example)
        line_feeds += text.count("\n")
        returns += text.count("\r")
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
