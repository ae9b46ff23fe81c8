"""The live display: settled text plain, the best tail dim, and the other beams under it.

A row of settled text is printed for good as soon as it is full. Only what can still change is
redrawn, so a frame fits the window, and costs the same, however long the text is.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.cells import cell_len, chop_cells
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from livebeam.commands.reporting import one_line, printable
from livebeam.commands.terminal import StdoutConsole, no_echo
from livebeam.sdk.streams import Update
from livebeam.v1.decoding_pb2 import Hypothesis, Result

_FRAMES_PER_SECOND = 30
_TAB_SIZE = 4
_MIN_WIDTH_FOR_SCORES = 24


def show_search(updates: Iterable[Update]) -> None:
    """However the stream ends, the settled text stays on the screen and the rest is erased."""
    display = _Display(StdoutConsole())
    try:
        with no_echo(), display.live, display.redrawing():
            for update in updates:
                display.add(update)
        if not display.has_text:
            display.console.line()
    finally:
        display.finish()


def show_n_best(results: Iterable[Result]) -> None:
    console = StdoutConsole()
    for result in results:
        console.line()
        for rank, hypothesis in enumerate(result.hypotheses, 1):
            label = Text(f"{rank:>2} {hypothesis.score:7.3f}  ", style="cyan")
            text = Text(_shown(one_line(hypothesis.text)))
            for row in text.wrap(console, max(console.width - len(label), 2)):
                console.print(Text.assemble(label, row))
                label = Text(" " * len(label))


def show_alignments(results: Iterable[Result], source: str) -> None:
    """Each word of the best translation, beside the source's words that it came from."""
    console = StdoutConsole()
    for result in results:
        console.line()
        table = Table.grid(padding=(0, 1))
        for word in result.hypotheses[0].words:
            origin = _shown(one_line(source[word.source.start : word.source.end]))
            table.add_row(Text(_shown(word.text)), Text("←", "dim"), Text(origin, "cyan"))
        console.print(table)


class _Display:
    def __init__(self, console: Console) -> None:
        self.console = console
        self.has_text = False
        # The unfinished row of settled text, and the beam.
        self._state: tuple[str, Sequence[Hypothesis]] = ("", ())
        # Each write first erases the frame before it, so nothing may come between rendering and
        # writing it. Rich's own refresh thread can.
        self._drawing = threading.Lock()
        self.live = Live(
            console=console,
            get_renderable=self._frame,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def add(self, update: Update) -> None:
        self.has_text |= bool(update.settled)
        full_rows, open_row = self._split(self._state[0] + _shown(update.settled))
        with self._drawing:
            self._state = (open_row, update.hypotheses)
            if full_rows:
                with self.console:  # one write, so that the rows never show twice, or not at all
                    self.live.refresh()
                    self.console.print(Group(*full_rows))

    def redraw(self) -> None:
        with self._drawing:
            self.live.refresh()

    @contextmanager
    def redrawing(self) -> Iterator[None]:
        """Redraws at a steady rate, from another thread."""
        done = threading.Event()

        def run() -> None:
            with suppress(OSError):  # the main thread meets the same fault, and reports it
                while not done.wait(1 / _FRAMES_PER_SECOND):
                    self.redraw()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def finish(self) -> None:
        if open_row := self._state[0]:
            self.console.print(Text(open_row))

    def _split(self, text: str) -> tuple[list[Text], str]:
        width = self.console.width
        if "\n" not in text and cell_len(text) <= width:
            return [], text
        *full_rows, last = Text(text).wrap(self.console, width)
        # Wrapping may trim a space at the end, which the next word needs.
        line = text.rpartition("\n")[2]
        return full_rows, line[line.rindex(last.plain.rstrip()) :]

    def _frame(self) -> Group:
        open_row, hypotheses = self._state
        width, height = self.console.size
        best = Text.assemble(open_row, (_shown(hypotheses[0].tail) if hypotheses else "", "dim"))
        room = max(height - 1, 1)  # what scrolls off the top cannot be erased
        rows = list(best.wrap(self.console, width))
        others = hypotheses[1 : 1 + max(room - len(rows), room // 2)]
        return Group(*rows[len(others) - room :], *(_beam_row(other, width) for other in others))


def _beam_row(hypothesis: Hypothesis, width: int) -> Text:
    label = f"{hypothesis.score:7.3f} {'✓' if hypothesis.finished else ' '} "
    if width < _MIN_WIDTH_FOR_SCORES:
        label = "  "
    tail = _elided(_shown(one_line(hypothesis.tail)).strip(), width - len(label))
    return Text.assemble((label, "cyan"), (tail, "dim"), no_wrap=True, overflow="crop")


def _elided(text: str, width: int) -> str:
    """Cuts the middle out: beams differ where they parted, and grow at the end."""
    if cell_len(text) <= width:
        return text
    half = max((width - 1) // 2, 2)
    return f"{chop_cells(text, half)[0]}…{chop_cells(text[::-1], half)[0][::-1]}"


def _shown(text: str) -> str:
    return printable(text).replace("\t", " " * _TAB_SIZE)
