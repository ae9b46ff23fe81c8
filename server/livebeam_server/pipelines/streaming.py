"""The loop that all pipelines share: a text's segments decode side by side, and stream in order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.pipelines.declared_options import StreamOptions
from livebeam_server.pipelines.engines.lane import Lanes
from livebeam_server.pipelines.engines.mailbox import Mailbox
from livebeam_server.pipelines.output import Hypothesis, Result, SegmentOutput, ShownStep
from livebeam_server.pipelines.request import Request
from livebeam_server.search.reports import Shown, StopReason
from livebeam_server.text.formats import Span

# Gives a text's segments in order, and lazily. A blank text has none.
Pipeline = Callable[[str, Request, Lanes], Iterator[SegmentOutput]]


class Update(NamedTuple):
    segment: int
    span: Span
    step: int
    settled: str
    beam: list[Shown]
    tails: list[str]
    trace: list[ShownStep]
    result: Result | None = None


async def stream(
    pipeline: Pipeline, text: str, request: Request, lanes: Lanes
) -> AsyncGenerator[Update, None]:
    """Closing it frees all that the text holds in the engines."""
    view, outputs = request.stream or StreamOptions(), pipeline(text, request, lanes)
    index, position = 0, view.start_offset  # in the text: where the previous segment ended
    upcoming = await _next(outputs)
    while upcoming and 0 < upcoming.span[1] <= position:
        index, upcoming = index + 1, await _next(outputs)
    if not upcoming:
        if view.first_segment <= index:
            yield _blank(text, request, index, position)
        return
    position, last_character = min(position, upcoming.span[0]), ""
    # The last segment that was delivered is searched again, as its end decides the gap after it.
    while upcoming and index < view.first_segment - 1:
        index, upcoming = index + 1, await _next(outputs)

    window: deque[SegmentOutput] = deque()
    try:
        while window or upcoming:
            while upcoming and upcoming.lane.has_room_after(len(window)):
                await upcoming.submit()
                window.append(upcoming)
                upcoming = await _next(outputs)
            output, is_wanted = await window[0].started(), index >= view.first_segment
            span, gap = output.span, output.gap_before(position, last_character)
            while is_wanted and output.mailbox and (progress := await output.mailbox.next()):
                step, (settled, tails) = progress.step, output.advance(progress)
                trace = output.trace(step) if request.traced else []
                yield Update(index, span, step, gap + settled, progress.beam, tails, trace)
                gap = ""
                if view.update_interval_ms:
                    await _let_merge(output.mailbox, view.update_interval_ms / 1000)
            result = await output.result()
            result.warnings += output.warnings
            window.popleft()
            best = result.hypotheses[0].text
            position, last_character = span[1], best[-1:]
            if is_wanted:
                rest = gap + best[output.shown_length :]
                rest += "" if window or upcoming else text[position:]
                yield _last_update(index, span, rest, output.trace(result.steps), result)
                if request.text_options.strict and result.warnings:
                    message = f"segment {index} has a warning: {result.warnings[0].message}"
                    raise RequestError(Reason.STRICT, message, "strict")
                if window and window[0].mailbox:
                    window[0].mailbox.merge()  # what it did while the earlier ones were streaming
            index += 1
    finally:
        for output in window:
            output.cancel()


async def _next(outputs: Iterator[SegmentOutput]) -> SegmentOutput | None:
    """Other calls get a turn between any two segments."""
    await asyncio.sleep(0)
    return next(outputs, None)


async def _let_merge(mailbox: Mailbox, seconds: float) -> None:
    """For the client's interval, or until the segment ends."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await mailbox.closed()
    mailbox.merge()


def _blank(text: str, request: Request, index: int, position: int) -> Update:
    steering = request.steering
    if not index and (steering.prefix.strip() or steering.required_phrases):
        message = "a blank text gives a blank output, which has no prefix or required phrase"
        raise RequestError(Reason.UNSATISFIABLE, message, "text")
    if not index and (restriction := steering.restriction):
        message = f"a blank text gives a blank output, which cannot meet {restriction.field}"
        raise RequestError(Reason.UNSATISFIABLE, message, "text")
    result = Result([Hypothesis("", 0.0, 0.0, False, [], [], [], [])], StopReason.BLANK_SOURCE)
    start = min(position, len(text))
    settled = "" if request.is_whole else text[start:]
    return _last_update(index, (start, len(text)), settled, [], result)


def _last_update(
    index: int, span: Span, settled: str, trace: list[ShownStep], result: Result
) -> Update:
    best = result.hypotheses[0]
    winner = Shown(best.score, best.log_prob, b"", finished=True)
    return Update(index, span, result.steps, settled, [winner], [""], trace, result)
