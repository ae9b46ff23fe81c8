"""Keeps count as a command works through a file, with a progress bar on a terminal."""

import sys
from contextlib import ExitStack
from typing import Any, Self

from livebeam.commands.reporting import ExitCode, report, report_error
from livebeam.sdk.errors import AuthenticationError, BusyError, LivebeamError, UnavailableError


class LineTally:
    """`line` is the number of the line whose output is due. `total` is None where unknown."""

    def __init__(
        self, total: int | None, *, done: int = 0, show_progress: bool = True, noun: str = "lines"
    ) -> None:
        self._noun = noun
        self.line = done + 1
        self._total = total
        self._failures = 0
        self._show_progress = show_progress and sys.stderr.isatty()
        self._stack = ExitStack()
        self._bar: Any = None

    def __enter__(self) -> Self:
        if self._show_progress:
            self._bar = self._stack.enter_context(
                _progress_bar(self._total, self.line - 1, self._noun)
            )
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()
        if self._failures:
            report(f"error: {self._failures} of {self.line - 1} lines failed")

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.FAILED if self._failures else ExitCode.OK

    def advance(self) -> None:
        self.line += 1
        if self._bar is not None:
            self._bar.advance(self._bar.task_ids[0])

    def fail(self, error: LivebeamError) -> None:
        """Reports this line's error, or raises it where every later line would fail too."""
        if isinstance(error, UnavailableError | BusyError | AuthenticationError):
            report(f"stopped at line {self.line}; the output is complete up to the line before")
            raise error
        self._failures += 1
        report_error(error, self.line)


def _progress_bar(total: int | None, done: int, noun: str) -> Any:
    from rich import progress
    from rich.console import Console

    clock = progress.TimeElapsedColumn if total is None else progress.TimeRemainingColumn
    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        noun,
        clock(),
        console=Console(stderr=True, soft_wrap=True, markup=False, emoji=False, highlight=False),
        transient=True,
        refresh_per_second=4,
        # Lines for the same terminal must go above the bar. Those for a file must still go there.
        redirect_stdout=sys.stdout.isatty(),
    )
    bar.add_task("", total=total, completed=done)
    return bar
