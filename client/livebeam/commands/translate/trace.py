"""Draws a trace: each step's candidates, with their probabilities and their fates."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from rich.cells import cell_len, chop_cells
from rich.text import Text

from livebeam.commands.reporting import printable, write
from livebeam.commands.terminal import StdoutConsole
from livebeam.sdk.streams import Update
from livebeam.v1.decoding_pb2 import FATE_DROPPED, FATE_FINISHED, FATE_KEPT, TraceCandidate

_FATES = {
    FATE_KEPT: ("kept", ""),
    FATE_FINISHED: ("finished", "green"),
    FATE_DROPPED: ("dropped", "dim"),
}
_COLUMNS = "{:>4}  {:<8} {:>8} {:>8} {:>8}  "
_LEAST_ROOM = 12


class _TraceLine(NamedTuple):
    figures: str = ""
    before: str = ""  # the hypothesis that the token extends
    token: str = ""
    style: str = ""


class TraceDrawing:
    """Takes one stream's updates in order."""

    def __init__(self) -> None:
        self._texts: list[str] = []  # of the previous step's candidates

    def text(self, update: Update) -> str:
        """For a file or a pipe, with nothing cut."""
        return "".join(f"{''.join(line[:3])}\n" for line in self._lines(update))

    def draw(self, update: Update) -> None:
        """On a terminal, a long hypothesis loses its start, so that each takes one row."""
        console = StdoutConsole()
        if not console.is_terminal or console.is_dumb_terminal:
            write(self.text(update))
            return
        for figures, before, token, style in self._lines(update):
            room = max(console.width - len(figures), _LEAST_ROOM) - cell_len(token)
            if cell_len(before) > room:
                before = "…" + (chop_cells(before[::-1], room - 1)[0][::-1] if room > 2 else "")
            console.print(
                Text.assemble(figures, before, (token, "bold"), style=style), soft_wrap=True
            )

    def _lines(self, update: Update) -> Iterator[_TraceLine]:
        for step in update.trace:
            if step.step == 1:
                heading = _COLUMNS.format("step", "fate", "p(token)", "p(all)", "score")
                yield _TraceLine(heading, "hypothesis", style="cyan")
            texts: list[str] = []
            for one in step.candidates:
                before = self._texts[one.parent] if one.parent >= 0 else ""
                yield _line("" if texts else step.step, before, one)
                texts.append(before + one.token.text)
            self._texts = texts
        if update.result is not None and update.result.step_count:
            yield _TraceLine()


def _line(step: int | str, before: str, candidate: TraceCandidate) -> _TraceLine:
    fate, style = _FATES[candidate.fate]
    chances = (math.exp(one.log_probability) for one in (candidate.token, candidate))
    figures = _COLUMNS.format(step, fate, *(f"{p:.3g}" for p in chances), f"{candidate.score:.3f}")
    added = candidate.token.text
    if candidate.is_end:  # it may bring text that was held back, such as a link
        return _TraceLine(figures, _shown(f"{before}{added} ".lstrip()), "[<end>]", style)
    if added.startswith(" ") and added.strip():
        before, added = before + " ", added[1:]
    # A token shows no text while a character, or a protected word, is incomplete.
    return _TraceLine(figures, _shown(before), f"[{_shown(added) or '…'}]", style)


def _shown(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")
