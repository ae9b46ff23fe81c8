"""One text's way through an engine: its segments decode side by side, and stream in order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import NamedTuple

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.engine.messages import Progress
from livebeam_server.front.document import Document, Part
from livebeam_server.front.lane import Lane
from livebeam_server.front.mailbox import Mailbox
from livebeam_server.front.request import Request
from livebeam_server.front.results import Hypothesis, Result, result_of
from livebeam_server.search.reports import Shown, StopReason, TraceStep
from livebeam_server.text.holding import MOST_HELD_WORDS
from livebeam_server.text.settling import Settler, readable
from livebeam_server.text.splitting import Span, is_blank
from livebeam_server.text.words import is_unspaced

# A text has about this many rows in the engine, or done and unread. That bounds its memory, and a
# client that stops reading stops only its own text.
_WINDOW_ROWS = 128


class Update(NamedTuple):
    segment: int
    span: Span
    step: int
    settled: str
    beam: list[Shown]
    tails: list[str]
    trace: list[TraceStep]
    result: Result | None = None


class Decoding:
    def __init__(self, text: str, request: Request, lane: Lane) -> None:
        self._text, self._request, self._lane = text, request, lane
        self._parts = Document(text, request, lane.engine.ready, lane.engine.tokenizer).parts()
        self._next: Part | None = None
        self._window: deque[tuple[Part, Mailbox]] = deque()
        self._index = 0
        self._position = 0  # in the text: where the previous segment ended
        self._last_character = ""  # of the output

    async def updates(self) -> AsyncGenerator[Update, None]:
        """Closing it frees all that the text holds in the engine."""
        await self._lane.pause()
        if is_blank(self._text):
            yield self._blank()
            return
        self._next = next(self._parts, None)
        try:
            while await self._fill_window():
                part, mailbox = self._window[0]
                mailbox.merge()  # what it did while an earlier segment was streaming
                gap = self._gap_before(part)
                settler = Settler(MOST_HELD_WORDS if part.segment.steering.source_incomplete else 0)
                while progress := await mailbox.next():
                    yield self._step_update(progress, gap, settler)
                    gap = ""
                    if self._request.update_interval:
                        await self._let_merge(mailbox)
                yield await self._conclude(gap, settler)
        finally:
            for _, mailbox in self._window:
                self._lane.cancel(mailbox)

    async def _fill_window(self) -> bool:
        """Returns whether any segment is left."""
        size = max(_WINDOW_ROWS // self._request.options.beam_width, 2)
        while self._next and (
            not self._window or (len(self._window) < size and self._lane.has_room())
        ):
            self._window.append((self._next, await self._lane.submit(self._next.segment)))
            await self._lane.pause()
            self._next = next(self._parts, None)
        return bool(self._window)

    def _step_update(self, progress: Progress, gap: str, settler: Settler) -> Update:
        part, mailbox = self._window[0]
        texts = [shown.text for shown in progress.beam]
        settled, tails = (
            settler.advance(texts) if progress.settles else ("", [*map(readable, texts)])
        )
        return Update(
            segment=self._index,
            span=part.span,
            step=progress.step,
            settled=gap + settled,
            beam=progress.beam,
            tails=tails,
            trace=mailbox.trace_up_to(progress.step),
        )

    async def _conclude(self, gap: str, settler: Settler) -> Update:
        part, mailbox = self._window.popleft()
        result = await result_of(part, await mailbox.found(), self._lane)
        best = result.hypotheses[0].text
        self._position, self._last_character = part.span[1], best[-1:]
        after = "" if self._window or self._next else self._text[self._position :]
        settled, trace = gap + settler.finish(best) + after, mailbox.trace_up_to(result.steps)
        self._index += 1
        return _last_update(self._index - 1, part.span, settled, trace, result)

    def _gap_before(self, part: Part) -> str:
        if part.gap is not None:
            return part.gap
        gap = self._text[self._position : part.span[0]]
        # A source without spaces may be translated into a language with them.
        if not gap and self._last_character and not is_unspaced(self._last_character):
            return " "
        return gap

    async def _let_merge(self, mailbox: Mailbox) -> None:
        """For the client's interval, or until the segment ends."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._request.update_interval):
                await mailbox.closed()
        mailbox.merge()

    def _blank(self) -> Update:
        steering = self._request.steering
        if steering.prefix.strip() or steering.required_phrases:
            message = "a blank text gives a blank output, which has no prefix or required phrase"
            raise RequestError(Reason.UNSATISFIABLE, message, "text")
        result = Result([Hypothesis("", 0.0, 0.0, False, [], [], [], [])], StopReason.BLANK_SOURCE)
        return _last_update(0, (0, len(self._text)), self._text * self._request.split, [], result)


def _last_update(
    index: int, span: Span, settled: str, trace: list[TraceStep], result: Result
) -> Update:
    best = result.hypotheses[0]
    winner = Shown(best.score, best.log_prob, b"", finished=True)
    return Update(index, span, result.steps, settled, [winner], [""], trace, result)
