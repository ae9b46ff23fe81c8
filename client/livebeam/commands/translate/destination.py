"""Where a file's results go, and what --resume needs to know to go on from there.

The *record* of an output has a line of JSON with a digest of each option, and then a running
checksum for each line of the source. It lies beside an unfinished output, so that the two travel
together. A finished output's is moved to the cache.
"""

import argparse
import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import reduce
from io import FileIO
from pathlib import Path
from typing import NamedTuple, Self

from livebeam.commands.output_file import OutputFile, WriteError
from livebeam.commands.reporting import ExitCode, exit_code, flag_for, report, report_warning, write
from livebeam.files import FileError, display_name, every_line

_RECORD_VERSION = 1
_CHECKSUM_BYTES = 4
# A run that sampled has told its user the seed to go on with.
_FREE_OPTIONS = ("seed", "detail", "update_interval_ms", "shown_hypotheses")


class _Record(NamedTuple):
    path: Path
    digests: dict[str, str]
    checksums: bytes


class Destination:
    """Standard output, or the file that --output names. That is kept as it was until `finish`."""

    def __init__(self, args: argparse.Namespace, options: Mapping[str, object]) -> None:
        """`options`: all that decides the output, besides the source's lines."""
        self._args = args
        self._file = None if args.output in (None, "-") else OutputFile(Path(args.output), args)
        form = {"json": args.json, "n_best_format": args.n_best_format}
        self._digests = {
            name: hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
            for name, value in {**options, **form, "model": args.model}.items()
            if value is not None and name not in _FREE_OPTIONS
        }
        self._checksum = 0
        self._unrecorded = bytearray()
        self._record: FileIO | None = None
        self._to_copy = 0  # bytes of the earlier output
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as closing:
            if self._file:
                closing.enter_context(self._file)
                if self._to_copy:
                    with self._file.target.open("rb") as earlier:
                        self.write(earlier.read(self._to_copy))
            self._closing = closing.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.close()
        if self._record and self._file:
            self._record.close()
            if not self._file.path.exists():
                _record_paths(self._file)[0].unlink(missing_ok=True)

    def skip_done(self, lines: Iterator[str], *, by_paragraph: bool = False) -> int:
        """Before entering: reads past the source's lines that --resume finds done, and counts them.

        by_paragraph: only blank lines match the source's, so it goes on after the last of those.
        """
        file = self._file
        if not (self._args.resume and file and not file.is_stream):
            return 0
        record, earlier = _find_earlier(file)
        if not earlier.exists():
            return 0
        are_blank, size = _lines_done(earlier, by_paragraph)
        if record:
            names = sorted(self._digests | record.digests)
            changed = [
                name for name in names if self._digests.get(name) != record.digests.get(name)
            ]
            if changed:
                cause = "the input" if changed[0] == "input" else flag_for(changed[0])
                raise _refusal(file, f"{cause} is not as it was in that run", record)
        done = 0
        for is_blank in are_blank:
            for line in lines:
                self.note(line)
                done += 1
                if not (by_paragraph and line.strip()):
                    break
            else:
                raise _refusal(file, f"it has more lines than the input, which has {done}")
            if "input" not in self._digests and not self._digests.get("generate"):
                if is_blank and line.strip():
                    report_warning("an earlier run left it without a translation", done)
                elif not (is_blank or line.strip()):
                    raise _refusal(file, f"it has text for line {done}, which is blank")
        if record:
            pairs = zip(self._unrecorded, record.checksums, strict=False)
            if (at := next((at for at, (a, b) in enumerate(pairs) if a != b), None)) is not None:
                line_number = at // _CHECKSUM_BYTES + 1
                raise _refusal(file, f"the input has changed at line {line_number}", record)
        elif done:
            report(f"{file.name} has no record of its input and options; taking them to be these")
        # A line that was cut short is done again. Only in a file known to be unfinished is it
        # safe to drop that line at once.
        if size == earlier.stat().st_size or (record and record.path == _record_paths(file)[0]):
            file.continue_in(earlier, size)
        else:
            self._to_copy = size
        return done

    def note(self, source: str) -> None:
        """Takes the source's next lines, before their output is written."""
        for line in source.split("\n") if self._file else ():
            self._checksum = _add_line(self._checksum, line)
            self._unrecorded += self._checksum.to_bytes(_CHECKSUM_BYTES)

    def write(self, text: str | bytes) -> None:
        if self._file is None:
            write(str(text))
        elif text:
            if not self._file.is_stream:
                self._write_record(self._file)
            self._unrecorded.clear()
            self._file.write(text)

    def finish(self, code: ExitCode) -> ExitCode:
        """Takes the work's exit code, and gives the command's. Only success replaces a file."""
        code = code or exit_code(self._args.strict)
        if self._file and not code:
            self._commit(self._file)
        return code

    def _commit(self, file: OutputFile) -> None:
        is_piped = self._args.input == "-" or not Path(self._args.input).is_file()
        if file.replaces and is_piped and self._checksum and self._holds_source(file.target):
            raise FileError(f"{file.name} cannot be both the input and the output")
        file.commit()
        beside, cached = _record_paths(file)
        if self._record:
            self._record.close()
        if not file.is_stream and (self._record or self._args.resume):
            with suppress(OSError):  # it is of as much use where it lies
                cached.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(beside, cached)
        self._record = None

    def _holds_source(self, path: Path) -> bool:
        """As after `cat FILE |`, where nothing else tells what the command has read."""
        try:
            return (
                reduce(_add_line, every_line(str(path), self._args.encoding), 0) == self._checksum
            )
        except FileError:
            return False

    def _write_record(self, file: OutputFile) -> None:
        try:
            if self._record is None:
                header = {"version": _RECORD_VERSION, "output": file.path.name}
                self._unrecorded[:0] = (
                    f"{json.dumps(header | {'digests': self._digests})}\n".encode()
                )
                # It is written over, so that a full disk does not cost the old one.
                (path := _record_paths(file)[0]).touch()
                self._record = FileIO(path, "r+")
            while self._unrecorded:
                del self._unrecorded[: self._record.write(self._unrecorded)]
            self._record.truncate()
        except OSError as error:
            raise WriteError(f"cannot write {file.name}: {error.strerror}") from None


def _add_line(checksum: int, line: str) -> int:
    return zlib.crc32(line.rstrip("\r").encode(errors="replace") + b"\n", checksum)


def _record_paths(file: OutputFile) -> tuple[Path, Path]:
    """Beside the output, and in the cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    key = hashlib.sha256(bytes(file.target)).hexdigest()[:32]
    return file.target.with_name(f".{file.target.name}.resume"), cache / "livebeam/resume" / key


def _find_earlier(file: OutputFile) -> tuple[_Record | None, Path]:
    """The output to go on from, and its record. An earlier release kept none."""
    beside, cached = _record_paths(file)
    for path in (beside, cached):
        with suppress(OSError, ValueError, KeyError, TypeError):
            head, _, checksums = path.read_bytes().partition(b"\n")
            header = json.loads(head)
            output = file.target.with_name(header["output"]) if path == beside else file.target
            is_own = output == file.target or output.name.startswith(f"{file.target.stem}.partial")
            if header["version"] == _RECORD_VERSION and is_own and output.is_file():
                return _Record(path, dict(header["digests"]), checksums), output
    return None, file.target


def _lines_done(path: Path, by_paragraph: bool) -> tuple[list[bool], int]:
    """Whether each line that counts is blank, and the bytes up to the end of the last of them."""
    are_blank, size = [], 0
    with path.open("rb") as file:
        for line in file:
            is_blank = not line.decode(errors="replace").strip()
            if line.endswith(b"\n") and (is_blank or not by_paragraph):
                are_blank.append(is_blank)
                size = file.tell()
    return are_blank, size


def _refusal(file: OutputFile, cause: str, record: _Record | None = None) -> FileError:
    override = f", or remove {display_name(str(record.path))} to go on anyway" if record else ""
    return FileError(
        f"--resume cannot go on from {file.name}: {cause}; leave it out to start again{override}"
    )
