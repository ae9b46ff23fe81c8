"""One text's way through an engine: its segments decode side by side, and stream in order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress
from typing import NamedTuple

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.engines.mailbox import Mailbox
from livebeam_server.pipelines.inputs.document import Document
from livebeam_server.pipelines.inputs.parts import Part, audio_part
from livebeam_server.pipelines.inputs.prompting import is_slow_to_read
from livebeam_server.pipelines.outputs.results import (
    Hypothesis,
    Result,
    awaited_result,
    copied_result,
)
from livebeam_server.pipelines.outputs.showing import Display, ShownStep
from livebeam_server.pipelines.pivot import English, FirstLeg
from livebeam_server.pipelines.request import Request
from livebeam_server.search.reports import Shown, StopReason
from livebeam_server.text.splitting import Span, is_blank
from livebeam_server.text.words import is_unspaced


class Update(NamedTuple):
    segment: int
    span: Span
    step: int
    settled: str
    beam: list[Shown]
    tails: list[str]
    trace: list[ShownStep]
    result: Result | None = None


class Decoding:
    def __init__(self, text: str, request: Request, lane: Lane) -> None:
        self._text, self._request, self._lane = text, request, lane
        self._first_leg = request.pivot and FirstLeg(text, request, request.pivot, lane)
        self._parts: Iterator[Part | None] = iter(())
        if request.audio:
            self._parts = iter([audio_part(request.audio, request)])
        elif not self._first_leg:
            self._parts = Document(text, request, lane.engine.ready, lane.engine.tokenizer).parts()
        self._next: Part | None = None  # with a pivot, it is still the first leg's
        self._window: deque[tuple[Part, Mailbox | None]] = deque()
        self._index = 0
        self._position = 0  # in the text: where the previous segment ended
        self._last_character = ""  # of the output

    async def updates(self) -> AsyncGenerator[Update, None]:
        """Closing it frees all that the text holds in the engine."""
        try:
            await self._read_first()
            if not self._next:
                if self._request.first_segment <= self._index:
                    yield self._blank()
                return
            await self._pass_delivered()
            while await self._fill_window():
                part, mailbox = self._window[0]
                gap, display = self._gap_before(part), None
                if mailbox:
                    display, span = Display(part, self._lane), part.sentence.in_source
                    while progress := await mailbox.next():
                        step, beam = progress.step, progress.beam
                        settled, tails = await display.advance(progress)
                        trace = await display.trace(mailbox, step) if self._request.traced else []
                        yield Update(self._index, span, step, gap + settled, beam, tails, trace)
                        gap = ""
                        if self._request.update_interval:
                            await self._let_merge(mailbox)
                yield (update := await self._conclude(gap, display))
                self._check_strictly(update)
                if self._window and (waiting := self._window[0][1]):
                    waiting.merge()  # what it did while the earlier segments were streaming
        finally:
            for _, mailbox in self._window:
                if mailbox:
                    self._lane.cancel(mailbox)
            if self._first_leg:
                self._first_leg.close()

    async def _read_first(self) -> None:
        """Up to the first segment that is wanted, if there is one."""
        request = self._request
        await self._lane.pause()
        if request.split or request.audio or not is_blank(self._text):
            if is_slow_to_read(self._text, request):
                self._next = await asyncio.to_thread(next, filter(None, self._parts))
            else:
                await self._read_on()
        if not request.audio:
            await self._pass_unwanted()

    async def _pass_unwanted(self) -> None:
        self._position = self._request.start_offset
        while self._next and self._next.sentence.in_source[1] <= self._position:
            self._index += 1
            await self._read_on()
        if self._next:
            self._position = min(self._position, self._next.sentence.in_source[0])

    async def _pass_delivered(self) -> None:
        """The last of those segments is searched again, as its end decides the gap after it."""
        while self._next and self._index < self._request.first_segment - 1:
            self._index += 1
            await self._read_on()
        if self._index < self._request.first_segment and await self._fill_window():
            part, mailbox = self._window[0]
            await self._conclude("", Display(part, self._lane) if mailbox else None)

    async def _read_on(self) -> None:
        self._next = await self._first_leg.next() if self._first_leg else None
        for part in self._parts:
            await self._lane.pause()
            if part:
                self._next = part
                return

    async def _fill_window(self) -> bool:
        """Returns whether any segment is left."""
        first_leg = self._first_leg
        while (part := self._next) and self._lane.has_room_after(len(self._window)):
            if first_leg:
                if self._window and not first_leg.is_ready:
                    break  # what can be streamed must not wait for it
                part = await first_leg.onward()
            segment = part.segment
            self._window.append((part, await self._lane.submit(segment) if segment else None))
            await self._read_on()
        return bool(self._window)

    async def _conclude(self, gap: str, display: Display | None) -> Update:
        part, mailbox = self._window.popleft()
        if mailbox and display:
            result = await awaited_result(part, mailbox, self._lane)
            rest = display.finish(result.hypotheses[0].text)
            trace = await display.trace(mailbox, result.steps)
        else:
            result = copied_result(part)
            rest, trace = result.hypotheses[0].text, []
        if isinstance(part.sentence.block, English):
            result = part.sentence.block.completed(result)
        span = part.sentence.in_source
        self._position, self._last_character = span[1], result.hypotheses[0].text[-1:]
        after = "" if self._window or self._next else self._text[self._position :]
        self._index += 1
        return _last_update(self._index - 1, span, gap + rest + after, trace, result)

    def _check_strictly(self, last: Update) -> None:
        if self._request.strict and last.result and last.result.warnings:
            message = f"segment {last.segment} has a warning: {last.result.warnings[0].message}"
            raise RequestError(Reason.STRICT, message, "strict")

    def _gap_before(self, part: Part) -> str:
        if part.gap is not None:
            return part.gap
        start = part.sentence.in_source[0]
        gap = part.sentence.block.copy((self._position, start))
        # A source without spaces may be translated into a language with them.
        needs_space = self._last_character and not is_unspaced(self._last_character)
        was_copied = part.is_protected and not part.segment
        return " " if needs_space and not gap and not was_copied else gap

    async def _let_merge(self, mailbox: Mailbox) -> None:
        """For the client's interval, or until the segment ends."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._request.update_interval):
                await mailbox.closed()
        mailbox.merge()

    def _blank(self) -> Update:
        steering = self._request.steering
        if not self._index and (steering.prefix.strip() or steering.required_phrases):
            message = "a blank text gives a blank output, which has no prefix or required phrase"
            raise RequestError(Reason.UNSATISFIABLE, message, "text")
        result = Result([Hypothesis("", 0.0, 0.0, False, [], [], [], [])], StopReason.BLANK_SOURCE)
        start, end = min(self._position, len(self._text)), len(self._text)
        settled = self._text[start:] * self._request.split
        return _last_update(self._index, (start, end), settled, [], result)


def _last_update(
    index: int, span: Span, settled: str, trace: list[ShownStep], result: Result
) -> Update:
    best = result.hypotheses[0]
    winner = Shown(best.score, best.log_prob, b"", finished=True)
    return Update(index, span, result.steps, settled, [winner], [""], trace, result)
