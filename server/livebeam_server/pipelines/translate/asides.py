"""Fits among a document's sentences its asides, such as images' descriptions, and its omissions.

Segments never overlap. So an aside within a sentence is translated first, and becomes part of it.
"""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator

from livebeam_server.common.errors import ResultWarning, WarningKind
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.output import Hypothesis, Result, SegmentOutput
from livebeam_server.search.reports import StopReason
from livebeam_server.text.formats import Reading, Span


def in_order(
    sentences: Iterator[SegmentOutput],
    asides: Iterable[SegmentOutput],
    reading: Reading,
    lane: Lane,
) -> Iterator[SegmentOutput]:
    omissions = (_Copy(reading, span, lane, warning) for span, warning in reading.omissions.items())
    waiting, end = deque(sorted([*asides, *omissions], key=_outermost_first)), 0
    for output in heapq.merge(sentences, list(waiting), key=_outermost_first):
        if output.span[0] < end:
            continue  # it lies within the last
        if waiting and waiting[0] is output:
            waiting.popleft()
        inner, end = [], output.span[1]
        while waiting and waiting[0].span[0] < end:
            inner.append(waiting.popleft())
        yield _Enclosing(output, inner, reading) if inner else output
    # A stream copies what follows its last segment as it stands.
    rest = end, len(reading.source)
    if reading.edits and reading.edits[-1].span[0] >= end:
        yield _Copy(reading, rest, lane)


def _outermost_first(output: SegmentOutput) -> Span:
    return output.span[0], -output.span[1]


class _Copy(SegmentOutput):
    """A part of the document that is not translated."""

    def __init__(self, reading: Reading, span: Span, lane: Lane, warning: str = "") -> None:
        super().__init__(None, span, lane)
        self._reading = reading
        self.warnings += [ResultWarning(WarningKind.UNTRANSLATED, warning)] * bool(warning)

    def gap_before(self, position: int, last_character: str) -> str:
        return self._reading.copy((position, self.span[0]))

    async def result(self) -> Result:
        text = self._reading.copy_inside(self.span)
        return Result([Hypothesis(text, 0.0, 0.0, False, [], [], [], [])], StopReason.COPIED)


class _Enclosing(SegmentOutput):
    """A sentence whose tags hold asides. Its search goes on beside theirs."""

    def __init__(self, outer: SegmentOutput, inner: list[SegmentOutput], reading: Reading) -> None:
        super().__init__(None, outer.span, outer.lane)
        self._outer, self._reading = outer, reading
        self._waiting = deque(sorted(inner, key=lambda one: (one.span[1], -one.span[0])))
        self._running: deque[SegmentOutput] = deque()

    async def submit(self) -> None:
        await self._outer.submit()
        await self._submit_inner()

    async def started(self) -> SegmentOutput:
        while self._running:
            inner = await self._running[0].started()
            result = await inner.result()
            self._reading.replace(self._running.popleft().span, result.hypotheses[0].text)
            self.warnings += result.warnings + inner.warnings
            await self._submit_inner()
        outer = await self._outer.started()
        outer.warnings += self.warnings
        if outer.mailbox:
            outer.mailbox.merge()  # what it did in the meantime
        return outer

    def cancel(self) -> None:
        for output in (self._outer, *self._running):
            output.cancel()

    async def _submit_inner(self) -> None:
        while self._waiting and self._waiting[0].lane.has_room_after(len(self._running)):
            await self._waiting[0].submit()
            self._running.append(self._waiting.popleft())
