"""What a terminal shows: live captions, a microphone's level, or a recording's progress.

A sentence that has ended is printed for good. Only each track's open sentence is redrawn, so a
frame costs the same however long the talk has been.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich import progress
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from livebeam.commands.reporting import one_line, printable
from livebeam.commands.terminal import StdoutConsole, no_echo

if TYPE_CHECKING:
    from livebeam import LiveUpdate
    from livebeam.commands.caption.microphone import Microphone

Show = Callable[["LiveUpdate"], None]

# Decibels below full scale.
_FAINTEST, _CLIPPING, _FALL = -60, -0.5, 1.5
_METER_CELLS = 20


@contextmanager
def live_captions(languages: list[str], microphone: Microphone | None = None) -> Iterator[Show]:
    """However it ends, the settled text stays on the screen, and the tails are erased."""
    captions = _Captions(StdoutConsole(), languages)
    if microphone:
        microphone.on_level = captions.show_level
    try:
        with no_echo(), captions.live:
            yield captions.add
    finally:
        captions.finish()


@contextmanager
def level_meter(microphone: Microphone) -> Iterator[Show]:
    """For when the captions go elsewhere."""
    meter = _Meter()
    microphone.on_level = meter.take
    how: dict[str, Any] = {"transient": True, "redirect_stdout": False, "refresh_per_second": 10}
    with Live(console=Console(stderr=True), get_renderable=lambda: meter.row, **how):
        yield lambda _: None


@contextmanager
def progress_bar(seconds: float | None) -> Iterator[Show]:
    """It follows the transcript, which is most of the work."""
    clock = progress.TimeElapsedColumn if seconds is None else progress.TimeRemainingColumn
    bar = progress.Progress(
        progress.BarColumn(),
        "{task.description}",
        clock(),
        console=Console(stderr=True, soft_wrap=True, markup=False, emoji=False, highlight=False),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),
    )
    whole = "" if seconds is None else f" of {timedelta(seconds=round(seconds))}"
    task = bar.add_task(f"0:00:00{whole}", total=seconds)

    def show(update: LiveUpdate) -> None:
        if update.transcript:
            done = timedelta(seconds=round(update.covered))
            bar.update(task, completed=update.covered, description=f"{done}{whole}")

    with bar:
        yield show


class _Meter:
    def __init__(self) -> None:
        self.row, self._level = Text(), float(_FAINTEST)

    def take(self, level: float) -> None:
        """It falls slowly, so that a peak can be read."""
        self._level = level = max(level, self._level - _FALL, _FAINTEST)
        cells, is_loud = round(_METER_CELLS * (1 - level / _FAINTEST)), level > _CLIPPING
        bar = ("#" * cells).ljust(_METER_CELLS, "."), "red" if is_loud else "green"
        reading = f" {level:3.0f} dB" + " too loud" * is_loud
        self.row = Text.assemble("level ", bar, reading, no_wrap=True, overflow="crop")


class _Track:
    def __init__(self, language: str) -> None:
        self.language = language
        self.settled = self.tail = ""


class _Captions:
    def __init__(self, console: Console, languages: list[str]) -> None:
        self._console = console
        self._label_width = max(map(len, languages), default=-2) + 2
        self._tracks = {(True, ""): _Track("")} | {(False, one): _Track(one) for one in languages}
        self._meter, self._drawing = _Meter(), threading.Lock()
        self.live = Live(
            console=console,
            get_renderable=self._frame,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=sys.stderr.isatty(),  # warnings go above the frame
        )

    def add(self, update: LiveUpdate) -> None:
        track = self._tracks.setdefault(_track_of(update), _Track(""))
        track.language = update.language
        track.settled += update.settled
        track.tail = update.tail
        ended = self._rows(track, with_tail=False) if update.sentence_ended else []
        if update.sentence_ended:
            track.settled = ""
        # One write, so that a sentence never shows twice, or not at all.
        with self._drawing, self._console:
            self.live.refresh()
            if ended:
                self._console.print(Group(*ended))

    def show_level(self, level: float) -> None:
        with self._drawing:
            before = self._meter.row
            self._meter.take(level)
            if self._meter.row != before and self.live.is_started:
                self.live.refresh()

    def finish(self) -> None:
        for track in self._tracks.values():
            for row in self._rows(track, with_tail=False):
                self._console.print(row)

    def _frame(self) -> Group:
        # What scrolls off the top cannot be erased.
        room = max(self._console.height - 1, 1)
        each = max(room // len(self._tracks), 1)
        rows = [row for track in self._tracks.values() for row in self._rows(track, limit=each)]
        rows += [self._meter.row] * bool(self._meter.row)
        return Group(*rows[-room:])

    def _rows(self, track: _Track, *, with_tail: bool = True, limit: int = 0) -> list[Text]:
        settled, tail = _shown(track.settled).lstrip(), _shown(track.tail) * with_tail
        text = Text.assemble(settled, (tail if settled else tail.lstrip(), "dim"))
        if not text:
            return []
        width = self._label_width and max(self._label_width, len(track.language) + 1)
        rows = text.wrap(self._console, max(self._console.width - width, 2))[-limit:]
        labels = [_shown(track.language)[:width].ljust(width), *[" " * width] * len(rows)]
        return [
            Text.assemble((label, "cyan"), row) for label, row in zip(labels, rows, strict=False)
        ]


def _track_of(update: LiveUpdate) -> tuple[bool, str]:
    """A transcript's language is unknown at first."""
    return update.transcript, "" if update.transcript else update.language


def _shown(text: str) -> str:
    return printable(one_line(text)).replace("\t", " ")
