"""The file that --output names, and the lines that an earlier run has left in it."""

from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from livebeam.files import FileError, display_name


class Destination:
    """With no path, it is stdout. The file is not touched until `writing` is entered."""

    def __init__(
        self, path: str | None, *, source: str, resume: bool, by_paragraph: bool = False
    ) -> None:
        """by_paragraph: only blank lines match the source's, so it goes on after the last one."""
        self._path = None if path in (None, "-") else Path(str(path))
        self._source = source
        self._counted = "blank lines" if by_paragraph else "lines"
        self.lines_done = self._bytes_done = 0
        if self._path is None or not self._path.is_file():
            return
        if source != "-" and Path(source).exists() and self._path.samefile(source):
            raise FileError(f"{display_name(source)} cannot be both the input and the output")
        if resume:
            with self._path.open("rb") as file:
                for line in file:
                    is_counted = not (by_paragraph and line.decode(errors="replace").strip())
                    # A last line without its end was cut short, and is done again.
                    if is_counted and line.endswith(b"\n"):
                        self.lines_done, self._bytes_done = self.lines_done + 1, file.tell()

    def check_fits(self, total: int) -> None:
        """total: how many of the lines that `lines_done` counts the source has."""
        if self.lines_done > total:
            raise FileError(
                f"{display_name(str(self._path))} has {self.lines_done} {self._counted}, but "
                f"{display_name(self._source)} has only {total}, so --resume cannot go on from it"
            )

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
