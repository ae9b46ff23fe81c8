"""The file that --output names, and the lines that an earlier run has left in it."""

from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from livebeam.files import FileError, display_name


class Destination:
    """With no path, it is stdout. The file is not touched until `writing` is entered."""

    def __init__(self, path: str | None, *, source: str, resume: bool) -> None:
        self._path = None if path in (None, "-") else Path(str(path))
        self.lines_done = self._bytes_done = 0
        if self._path is None or not self._path.is_file():
            return
        if source != "-" and Path(source).exists() and self._path.samefile(source):
            raise FileError(f"{display_name(source)} cannot be both the input and the output")
        if resume:
            done = self._path.read_bytes()
            # A last line without its end was cut short, and is done again.
            self.lines_done, self._bytes_done = done.count(b"\n"), done.rfind(b"\n") + 1

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Within it, stdout is the destination."""
        if self._path is None:
            yield
            return
        try:
            file = self._path.open("a", encoding="utf-8", newline="")
        except OSError as error:
            name = display_name(str(self._path))
            raise FileError(f"cannot write {name}: {error.strerror}") from None
        with file, redirect_stdout(file):
            if self._path.is_file():  # not a device or a pipe
                file.truncate(self._bytes_done)
            yield
