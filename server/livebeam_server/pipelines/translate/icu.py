"""An ICU message is one segment to its caller, though each of its variants is searched."""

from collections.abc import Iterator
from contextlib import aclosing, suppress
from dataclasses import replace

from livebeam_server.common.errors import ResultWarning, WarningKind, quoted
from livebeam_server.pipelines.engines.lane import Lanes
from livebeam_server.pipelines.output import Hypothesis, Result, SegmentOutput
from livebeam_server.pipelines.request import Detection, Request
from livebeam_server.pipelines.streaming import Pipeline, stream
from livebeam_server.search.reports import StopReason
from livebeam_server.text.annotation import Word
from livebeam_server.text.formats import InputFormat, Span
from livebeam_server.text.icu import Message, MessageError, Variant, find_messages
from livebeam_server.text.languages.identification import Guess, text_language
from livebeam_server.text.protection.verbatim import find_verbatim, masked
from livebeam_server.text.words import WORD


def with_icu_messages(
    pipeline: Pipeline, text: str, request: Request, lanes: Lanes
) -> Iterator[SegmentOutput]:
    """The pipeline gets a dash for each message, and the message takes that segment's place."""
    dashed, ends = without_messages(text, request)
    for output in pipeline(dashed, request, lanes):
        if (start := output.span[0]) in ends:
            yield _MessageOutput(output, text, (start, ends[start]), pipeline, request, lanes)
        else:
            yield output


def without_messages(text: str, request: Request) -> tuple[str, dict[int, int]]:
    """Also gives where each message ends, by its start."""
    options, ends = request.text_options, {}
    is_plain = options.input_format == InputFormat.TEXT and options.protect and options.split
    if is_plain and not request.steering.prefix and request.given_output is None:
        ends = dict(find_messages(text))
    pieces, position = [], 0
    for start, end in ends.items():
        pieces += [text[position:start], "-".ljust(end - start)]
        position = end
    return "".join(pieces) + text[position:], ends


def message_language(message: str, detection: Detection) -> Guess:
    """One for all of its variants."""
    words = ""
    with suppress(MessageError):
        pieces = Message(message, ("", "")).pieces
        words = " ".join(one.text for one in pieces if not isinstance(one, str))
    prose = masked(words, find_verbatim(words, []), " ")
    return text_language(prose, detection.readable, detection.likely)


class _MessageOutput(SegmentOutput):
    def __init__(
        self,
        dash: SegmentOutput,
        text: str,
        span: Span,
        pipeline: Pipeline,
        request: Request,
        lanes: Lanes,
    ) -> None:
        super().__init__(None, span, dash.lane)
        self._dash, self._text = dash, text[span[0] : span[1]]
        self._pipeline, self._lanes, self._detected = pipeline, lanes, None
        if detection := request.detection:
            self._detected = message_language(self._text, detection)
            if direction := detection.directions.get(self._detected.language):
                request = request.taking(direction)
        self._request = replace(
            request,
            text_options=replace(request.text_options, strict=False, alignments=False),
            steering=replace(request.steering, previous="", source_incomplete=False),
            segment_prefixes={},
            stream=None,
        )
        self._results: list[Result] = []

    def gap_before(self, position: int, last_character: str) -> str:
        return self._dash.gap_before(position, last_character)

    async def result(self) -> Result:
        try:
            pieces = Message(self._text, self._request.languages or ("", "")).pieces
        except MessageError as error:
            message = f"the ICU message {quoted(self._text, 30)} was copied, since {error}"
            warning = ResultWarning(WarningKind.UNTRANSLATED, message)
            return Result([self._joined(self._text)], StopReason.COPIED, warnings=[warning])
        texts = [one if isinstance(one, str) else await self._translated(one) for one in pieces]
        results = self._results
        searched = (one.stop_reason for one in results if one.steps)
        return Result(
            hypotheses=[self._joined("".join(texts))],
            stop_reason=next(searched, StopReason.COPIED),
            source_tokens=sum(one.source_tokens for one in results),
            steps=sum(one.steps for one in results),
            rows=sum(one.rows for one in results),
            queue_seconds=sum(one.queue_seconds for one in results),
            search_seconds=sum(one.search_seconds for one in results),
            warnings=list(dict.fromkeys(each for one in results for each in one.warnings)),
            detected=(*self._detected, 0.0) if self._detected else None,
            glossary_terms=list(dict.fromkeys(t for one in results for t in one.glossary_terms)),
        )

    async def _translated(self, variant: Variant) -> str:
        if not variant.text.strip():
            return variant.text
        request = replace(self._request, counts=variant.counts)
        async with aclosing(stream(self._pipeline, variant.text, request, self._lanes)) as updates:
            ended = [update async for update in updates]
        self._results += [update.result for update in ended if update.result]
        return variant.written("".join(update.settled for update in ended))

    def _joined(self, text: str) -> Hypothesis:
        """It has the lowest score of its variants, and no tokens."""
        bests = [result.hypotheses[0] for result in self._results]
        score = min((best.score for best in bests), default=0.0)
        log_prob, truncated = sum(b.log_prob for b in bests), any(b.truncated for b in bests)
        words = [Word(*found.span(), 1.0) for found in WORD.finditer(text)]
        return Hypothesis(text, score, log_prob, truncated, [], [], [], words)
