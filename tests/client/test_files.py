import codecs
import gzip
import io
import os
import sys
from pathlib import Path

import pytest

from livebeam import files
from livebeam.files import FileError, every_line, read_aligned, read_document, read_lines, read_text

LINES = ["Grüße, 世界", "", "  indented 😀", "last"]
TEXT = "\n".join(LINES) + "\n"
SAVED = {
    "clean": TEXT.encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "crcrlf": TEXT.replace("\n", "\r\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "mixed ends": TEXT.replace("\n", "\r\n", 1).encode(),
    "utf-16-le": codecs.BOM_UTF16_LE + TEXT.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    # With no time in it: tests are named by these bytes, and parallel jobs must agree on names.
    "gzip": gzip.compress(TEXT.encode(), mtime=0),
    "gzip of utf-16": gzip.compress(TEXT.encode("utf-16")),
    "joined gzips": gzip.compress(TEXT.encode()[:3]) + gzip.compress(TEXT.encode()[3:]) + bytes(9),
    "no final newline": TEXT.rstrip().encode(),
    "empty lines at the end": (TEXT + "\n \r\n\n").encode(),
}


@pytest.fixture(params=[1, 1 << 20], ids=["byte by byte", "whole"])
def save(request, tmp_path, monkeypatch):
    class Trickle(io.BufferedReader):
        def read1(self, size):
            return super().read1(min(size, request.param))

    def trickling(file, mode, closefd):
        return Trickle(io.FileIO(file, closefd=closefd))

    monkeypatch.setattr(files, "open", trickling, raising=False)
    monkeypatch.chdir(tmp_path)

    def save(data: bytes, name: str = "file.txt") -> str:
        (tmp_path / name).write_bytes(data)
        return name

    return save


@pytest.mark.parametrize("form", SAVED)
def test_each_form_gives_the_clean_lines(save, monkeypatch, form):
    path = save(SAVED[form])
    assert read_lines(path) == every_line(path)[: len(LINES)] == LINES
    assert read_aligned([path, save(SAVED["clean"], "other.txt")]) == [LINES, LINES]
    with Path(path).open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert list(every_line("-")) == every_line(path)


@pytest.mark.parametrize("inner", ["\u2028", "\u2029", "\f", "\v", "\r", "\x85", "\x1c"])
def test_only_a_line_end_ends_a_line(save, inner):
    assert read_lines(save(f"a{inner}b\nc{inner}d".encode())) == [f"a{inner}b", f"c{inner}d"]


@pytest.mark.parametrize("data", [b"", b"\n\n", codecs.BOM_UTF8, gzip.compress(b"", mtime=0)])
def test_an_empty_file_has_no_lines(save, data):
    assert read_lines(save(data)) == []


def test_read_text_keeps_line_ends(save):
    assert read_text(save(gzip.compress("a\r\nb\n\n".encode("utf-16")))) == "a\r\nb\n\n"


def test_a_pipe_yields_each_line_as_it_arrives(monkeypatch):
    reader, writer = os.pipe()
    os.set_blocking(reader, False)  # so that reading too far fails, and does not hang
    with os.fdopen(reader) as stdin, os.fdopen(writer, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        lines = every_line("-")
        pipe.write(b"a\n")
        assert next(lines) == "a"
        pipe.write(b"\nb\r\n\n")
        assert [next(lines) for _ in range(3)] == ["", "b", ""]
        pipe.close()
        assert list(lines) == []


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_another_encoding_is_refused_with_its_line(save, end):
    path = save(end.join(["one", "two", "café", "four"]).encode("cp1252"))
    for read in (read_lines, every_line):
        with pytest.raises(FileError, match=r"^file\.txt, line 3: not UTF-8.*--encoding"):
            read(path)
    assert read_lines(path, "cp1252")[2] == "café"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_bom_is_not_misread(save, encoding):
    path = save("one\ntwo\n".encode(encoding))
    with pytest.raises(FileError, match=r"not UTF-8 text.*--encoding"):
        read_lines(path)
    assert read_aligned([path], encoding) == [["one", "two"]]


def test_an_encoding_is_obeyed_unless_a_byte_order_mark_names_another(save):
    paths = [save("学习".encode(name), name) for name in ("gbk", "utf-8-sig", "utf-16")]
    assert read_lines("gbk") == ["\u0467\u03f0"]  # its bytes are valid UTF-8 too
    assert read_aligned(paths, "gbk") == [["学习"]] * 3
    assert every_line("gbk", "gbk") == ["学习"] and read_document("gbk", "gbk") == "学习\n"
    assert read_aligned([save("猫".encode("iso2022_jp"))], "iso2022_jp") == [["猫"]]


@pytest.mark.parametrize(
    ("data", "encoding", "says"),
    [
        (b"a", "klingon", "'klingon' is unknown"),
        (b"a", "hex", "'hex' is unknown"),
        (b"a\0", "utf-16", "line 1: not UTF-16"),
        (SAVED["gzip"][:-5], None, "incomplete gzip"),
        (SAVED["gzip"] + b"junk", None, "damaged"),
        (SAVED["utf-16-be"][:-1], None, "line 4: not UTF-16 text; the file is damaged"),
    ],
)
def test_a_file_that_cannot_be_decoded(save, data, encoding, says):
    with pytest.raises(FileError, match=says):
        read_lines(save(data), encoding)


def test_a_file_that_cannot_be_opened(tmp_path):
    with pytest.raises(FileError, match=r"cannot read 'no\\x1b\\n': No such file"):
        read_lines("no\x1b\n")
    with pytest.raises(FileError, match="Is a directory"):
        read_lines(str(tmp_path))
    with pytest.raises(FileError, match="only one"):
        read_aligned(["-", "-"])


def test_a_last_line_may_really_be_empty(save):
    paths = [save(b"a\n\n\n\n", "candidates"), save(b"a\nb\n\n", "references")]
    assert read_aligned(paths) == [["a", ""], ["a", "b"]]


def test_unequal_files_are_both_named_with_their_counts(save):
    paths = [save(b"a\nb\n", "short.txt"), save(b"a\nb\nc\n\n", "long.txt")]
    for order in (paths, paths[::-1]):
        with pytest.raises(FileError, match=r"short\.txt has 2 lines, but long\.txt has 3"):
            read_aligned(order)


def test_a_gzip_of_too_much_text_is_refused_before_it_is_all_unzipped(save, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2 << 20)
    member = gzip.compress(b"a" * (1 << 20))
    assert len(read_text(save(member * 2))) == 2 << 20
    path = save(member * 4 + b"damage, which is never reached")
    for read in (read_text, read_lines, every_line, lambda path: read_aligned([path])):
        with pytest.raises(FileError, match="is over the limit of 2 MiB of text"):
            read(path)
    with Path(path).open() as stdin, pytest.raises(FileError, match="2 MiB in a line"):
        monkeypatch.setattr(sys, "stdin", stdin)
        list(every_line("-"))


@pytest.mark.parametrize("end", [b"\n", b"\r"])
def test_too_many_lines_are_refused(save, monkeypatch, end):
    monkeypatch.setattr(files, "MAX_LINES", 3)
    assert read_lines(save((b"a" + end) * 3)) == ["a"] * 3
    with pytest.raises(FileError, match="over the limit of 3 lines"):
        read_lines(save((b"a" + end) * 4))
