"""The one way in which commands write a file, without risk to what it held."""

import argparse
import codecs
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Self

from livebeam.commands.reporting import printable, report
from livebeam.files import FileError, display_name

# The arguments that name files to read.
INPUT_ARGUMENTS = (
    *("input", "file", "references", "translations", "glossary", "sentencepiece_model"),
    *("choices", "json_schema", "grammar", "messages", "likely_file"),
    *("token_file", "tls_ca", "tls_cert", "tls_key", "model", "models"),
)
# What is text in a model's folder. The rest is safe because it is not text.
_MODEL_FILES = ("*.json", "*.jinja", "*.py", "*.yml", "merges.txt", "vocab.txt")
_RECORDINGS = (
    *(".aac", ".aiff", ".amr", ".au", ".flac", ".m4a", ".mp3", ".ogg", ".opus", ".pcm", ".wav"),
    *(".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".webm", ".wma", ".wmv"),
)
_STDIN, _STDOUT, _STDERR = range(3)


class WriteError(FileError):
    """Writing failed midway, as on a full disk."""


class OutputFile:
    """A new file grows under its own name, so it can be followed. One that would replace another
    grows beside it, at `path`, and takes its place on `commit`.

    Making one checks the name, and entering it opens the file. If it is left without `commit`,
    what has been written is kept, and the user is told where.
    """

    def __init__(
        self, path: Path, args: argparse.Namespace, *, is_named: bool = True, is_text: bool = True
    ) -> None:
        """Unless `is_named` by the user, a file that is there stays, and this gets a new name."""
        if not is_named and os.path.lexists(path):
            taken, path = path, _free_name(path, "new")
            report(f"{display_name(str(taken))} stays as it is, since no flag names it")
        self.name = display_name(str(path))
        self.has_content = False
        with self._naming_failures(FileError):
            # A device, a pipe or the file behind /dev/stdout can only be added to.
            self.is_stream = path.exists() and not path.is_file()
            self.is_stream |= _is_same(path, _STDOUT) or _is_same(path, _STDERR)
            # A link stays a link.
            self.target = self.path = path if self.is_stream else Path(os.path.realpath(path))
            if is_text and path.suffix.lower() in _RECORDINGS:
                raise FileError(f"{self.name} is a name for a recording, and the output is text")
            if path.is_file() and not self.is_stream:
                self._check_replaceable(args, is_text)
                self.path = _free_name(self.target, "partial")
        self._kept: int | None = None

    @property
    def replaces(self) -> bool:
        return self.path != self.target

    def continue_in(self, path: Path, size: int) -> None:
        """Before entering: goes on after so many bytes of a file that an earlier run has left."""
        self.path, self._kept = path, size
        self.has_content = True

    def __enter__(self) -> Self:
        with self._naming_failures(FileError):
            # What replaces a private file is private from the start.
            mode = stat.S_IMODE(self.target.stat().st_mode) if self.replaces else 0o666
            how = "ab" if self.is_stream or self._kept is not None else "xb"
            self._file = open(self.path, how, opener=lambda name, flags: os.open(name, flags, mode))
            if self._kept is not None:
                self._file.truncate(self._kept)
        self._is_open = True
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._is_open or not self.has_content:
            self.discard()
            return
        self._close()
        if not self.is_stream:
            unchanged = f"; {self.name} is as it was" * self.replaces
            place = display_name(self.path.name) if self.replaces else self.name
            report(f"the output so far is in {place}{unchanged}")

    def write(self, data: str | bytes) -> None:
        if isinstance(data, str):
            text = printable(data) if self._file.isatty() else data
            data = text.encode(errors="backslashreplace")
        with self._naming_failures(WriteError):
            self._file.write(data)
            self._file.flush()
        self.has_content |= bool(data)

    def commit(self) -> None:
        if self.replaces and not self.has_content:
            report(f"{self.name} is as it was, since there is nothing to replace it with")
            self.discard()
            return
        with self._naming_failures(WriteError):
            if self.replaces:
                os.fsync(self._file.fileno())  # some disks only say now that they are full
            self._file.close()
            if self.replaces:
                with suppress(OSError):  # not every file system has modes
                    self.path.chmod(stat.S_IMODE(self.target.stat().st_mode))
                self.path.replace(self.target)
        self._is_open = False

    def discard(self) -> None:
        if self._is_open:
            self._close()
            if not self.is_stream:
                self.path.unlink(missing_ok=True)

    def _close(self) -> None:
        self._is_open = False
        with suppress(OSError):  # every write was flushed, so this fault has been raised before
            self._file.close()

    def _check_replaceable(self, args: argparse.Namespace, is_text: bool) -> None:
        if any(_is_same(self.target, other) for other in (_STDIN, *_inputs(args))):
            raise FileError(f"{self.name} cannot be both the input and the output")
        with self.target.open("r+b") as file:  # fails for a file that is read-only
            head = file.read(1 << 16)
        is_utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if is_text and b"\0" in head and not is_utf16:
            raise FileError(f"{self.name} is not text, and may be a recording; name another output")

    @contextmanager
    def _naming_failures(self, kind: type[FileError]) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise kind(f"cannot write {self.name}: {error.strerror or error}") from None


def check_standard_output(args: argparse.Namespace) -> None:
    """With `>>`, a command could go on reading what it writes."""
    reads_stdin = getattr(args, "input", "") is None and getattr(args, "text", "") is None
    for other in (*_inputs(args), *[_STDIN] * reads_stdin):
        if _is_same(_STDOUT, other) and stat.S_ISREG(os.fstat(_STDOUT).st_mode):
            raise FileError("standard output is a file that this command reads")


def _inputs(args: argparse.Namespace) -> Iterator[Path | int]:
    for argument in (*INPUT_ARGUMENTS, "text"):
        value = getattr(args, argument, None) or []
        for name in value if isinstance(value, list) else [value]:
            if name == "-":
                yield _STDIN
            elif argument in ("model", "models"):
                model = Path(name.rpartition("=")[2])
                yield model
                with suppress(OSError):
                    yield from (file for pattern in _MODEL_FILES for file in model.glob(pattern))
            elif argument != "text":
                yield Path(name)


def _is_same(one: Path | int, other: Path | int) -> bool:
    try:
        return os.path.samestat(os.stat(one), os.stat(other))  # noqa: PTH116 (for descriptors)
    except (OSError, ValueError):
        return False


def _free_name(path: Path, word: str) -> Path:
    names = (path.with_name(f"{path.stem}.{word}{number or ''}{path.suffix}") for number in count())
    return next(name for name in names if not os.path.lexists(name))
