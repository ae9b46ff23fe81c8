"""A file that captions are written to as they settle, without risk to an earlier one."""

import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from livebeam.files import FileError, display_name


class OutputFile:
    """A new file grows under its own name, so it can be followed. One that would replace another
    grows beside it, and takes its place only when it is whole.
    """

    def __init__(self, path: Path, source: str | None) -> None:
        self.name = display_name(str(path))
        self._target = self.path = path
        if os.path.isfile(path):  # noqa: PTH113 (Path's raises for a long name)
            if source not in (None, "-") and path.samefile(str(source)):
                raise FileError(f"{self.name} cannot be both the input and the output")
            if not os.access(path, os.W_OK):
                raise FileError(f"cannot write {self.name}: permission denied")
            self._target = path.resolve()  # a link stays a link
            names = (f"{path.stem}.partial{number or ''}{path.suffix}" for number in count())
            self.path = next(one for one in map(self._target.with_name, names) if not one.exists())
        try:
            self._file = self.path.open("a", encoding="utf-8", newline="")
        except OSError as error:
            raise FileError(f"cannot write {self.name}: {error.strerror}") from None

    @property
    def replaces(self) -> bool:
        return self.path != self._target

    def write(self, text: str) -> None:
        self._file.write(text)
        self._file.flush()

    def close(self) -> None:
        with suppress(OSError):  # every write was flushed, so this fault has been raised before
            self._file.close()

    def commit(self) -> None:
        self.close()
        if self.replaces:
            shutil.copymode(self._target, self.path)
            self.path.replace(self._target)

    def discard(self) -> None:
        self.close()
        if self.path.is_file():  # not a device or a pipe
            self.path.unlink()
