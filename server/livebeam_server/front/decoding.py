"""One text's way through an engine: its segments decode side by side, and stream in order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.engine.messages import Answer, Divide, Job, Result, WarningKind
from livebeam_server.front.handle import Engine
from livebeam_server.front.mailbox import Mailbox
from livebeam_server.search.outcome import Shown, StopReason, Traced
from livebeam_server.text.aligning import Aligner
from livebeam_server.text.glossary import Glossary
from livebeam_server.text.holding import MOST_HELD_WORDS
from livebeam_server.text.settling import Settler, readable
from livebeam_server.text.splitting import Span, divide, is_blank, sentences
from livebeam_server.text.words import is_unspaced

# A text has about this many rows in the engine, or done and unread. That bounds its memory, and a
# client that stops reading stops only its own text.
_WINDOW_ROWS = 128
_MAX_WINDOW_SEGMENTS = 64
_MAX_PREVIOUS_LENGTH = 8192  # for one segment: longer than its output can be


@dataclass(slots=True)
class TextRequest:
    whole: Job  # the whole text, as if it were one segment
    glossary: Glossary
    update_interval: float = 0.0
    max_phrases: int = 64


class Update(NamedTuple):
    segment: int
    span: Span
    step: int
    settled: str
    beam: list[Shown]
    tails: list[str]
    trace: list[tuple[int, list[Traced]]]
    result: Result | None = None


@dataclass(slots=True)
class _Segment:
    span: Span
    job: Job
    mailbox: Mailbox
    divided: bool


class Decoding:
    def __init__(self, engine: Engine, call: int, request: TextRequest) -> None:
        self._engine = engine
        self._call = call
        self._request = request
        self._text = request.whole.source
        self._jobs = self._segment_jobs()
        self._window: deque[_Segment] = deque()
        self._gaps: dict[int, str] = {}  # the prefix's own spacing, by a segment's start
        self._index = 0
        self._position = 0  # in the text: where the previous segment ended
        self._last_character = ""  # of the output

    async def updates(self) -> AsyncGenerator[Update, None]:
        """Closing it frees all that the text holds in the engine."""
        whole = self._request.whole
        if is_blank(self._text):
            yield self._blank()
            return
        size = min(max(_WINDOW_ROWS // whole.options.beam_width, 2), _MAX_WINDOW_SEGMENTS)
        try:
            while True:
                while len(self._window) < size and (following := next(self._jobs, None)):
                    self._window.append(self._submit(*following, divided=False))
                if not self._window:
                    return
                segment = self._window[0]
                mailbox, job = segment.mailbox, segment.job
                mailbox.merge()  # what it did while an earlier segment was streaming
                gap = self._gap_before(segment)
                settler = Settler(MOST_HELD_WORDS if job.source_incomplete else 0)
                while progress := await mailbox.next():
                    _, step, beam, _ = progress
                    texts = [shown[2] for shown in beam]
                    if job.options.exhaustive:
                        settled, tails = "", list(map(readable, texts))
                    else:
                        settled, tails = settler.advance(texts)
                    trace = mailbox.traces_up_to(step) if job.traced else []
                    yield Update(self._index, segment.span, step, gap + settled, beam, tails, trace)
                    gap = ""
                    if self._request.update_interval:
                        await self._pause(mailbox)
                if update := self._conclude(segment, gap, settler):
                    yield update
        finally:
            for segment in self._window:
                self._engine.cancel(segment.mailbox)

    def _segment_jobs(self) -> Iterator[tuple[Span, Job]]:
        whole = self._request.whole
        if not whole.divisible:
            yield (0, len(self._text)), whole
            return
        source_language, target_language = whole.languages or ("", "")
        prefix = Aligner(whole.prefix, target_language)
        previous = Aligner(whole.previous, target_language)
        spans = sentences(self._text, source_language)
        span = next(spans, None)
        while span:
            following, length = next(spans, None), span[1] - span[0]
            start = prefix.take(length, last=not following)
            shown = previous.take(length, last=not following).text[:_MAX_PREVIOUS_LENGTH]
            job = replace(whole, prefix=start.text, prefix_is_whole=start.whole, previous=shown)
            job.source_incomplete &= not following
            job.divisible = not start.text  # or a later part would say the prefix's words again
            if start.gap is not None:
                self._gaps[span[0]] = start.gap
            yield span, job
            span = following

    def _submit(self, span: Span, job: Job, *, divided: bool) -> _Segment:
        source = self._text[span[0] : span[1]]
        targets = tuple(self._request.glossary.targets_for(source))
        if len(job.required_phrases) + len(targets) > (most := self._request.max_phrases):
            message = f"a segment may have from 0 to {most} required phrases, glossary included"
            raise RequestError(Reason.TOO_LARGE, message, "glossary")
        own = replace(job, source=source, glossary_targets=targets)
        return _Segment(span, job, self._engine.submit(self._call, own), divided)

    def _conclude(self, segment: _Segment, gap: str, settler: Settler) -> Update | None:
        outcome = self._window.popleft().mailbox.outcome
        if isinstance(outcome, Divide):
            self._divide(segment, outcome.parts)
            return None
        if not isinstance(outcome, Result):
            assert outcome
            raise outcome
        if segment.divided:
            message = "a sentence was too long for the model, and was translated in parts"
            outcome.warnings.append((WarningKind.DIVIDED, message))
        best = outcome.answers[0]
        self._position, self._last_character = segment.span[1], best.text[-1:]
        after = "" if self._window else self._text[self._position :]
        trace = segment.mailbox.traces_up_to(outcome.steps)
        trace += [(outcome.steps, outcome.trace)] if outcome.trace else []
        self._index += 1
        settled = gap + settler.finish(best.text) + after
        return _last_update(self._index - 1, segment.span, settled, trace, outcome)

    def _divide(self, segment: _Segment, parts: int) -> None:
        spans = divide(self._text, segment.span, parts)
        for number, span in enumerate(spans):
            job = replace(segment.job, previous="" if number else segment.job.previous)
            job.source_incomplete &= span is spans[-1]
            self._window.insert(number, self._submit(span, job, divided=True))

    def _gap_before(self, segment: _Segment) -> str:
        if segment.span[0] in self._gaps:
            return self._gaps[segment.span[0]]
        gap = self._text[self._position : segment.span[0]]
        # A source without spaces may be translated into a language with them.
        if not gap and self._last_character and not is_unspaced(self._last_character):
            return " "
        return gap

    async def _pause(self, mailbox: Mailbox) -> None:
        """Lets updates merge for the client's interval, or until the segment ends."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._request.update_interval):
                await mailbox.closed()
        mailbox.merge()

    def _blank(self) -> Update:
        whole = self._request.whole
        if whole.prefix.strip() or whole.required_phrases:
            message = "a blank text gives a blank output, which has no prefix or required phrase"
            raise RequestError(Reason.UNSATISFIABLE, message, "text")
        result = Result([Answer("", 0.0, 0.0, False, [], [], [], [])], StopReason.BLANK_SOURCE)
        return _last_update(0, (0, len(self._text)), self._text * whole.divisible, [], result)


def _last_update(
    index: int, span: Span, settled: str, trace: list[tuple[int, list[Traced]]], result: Result
) -> Update:
    best = result.answers[0]
    winner = (best.score, best.log_prob, b"", True)
    return Update(index, span, result.steps, settled, [winner], [""], trace, result)
