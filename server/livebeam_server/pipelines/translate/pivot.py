"""Translates through English: one model's sentences become another's segments, one for one."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from livebeam_server.pipelines.engines.lane import Lane, Lanes
from livebeam_server.pipelines.output import Result, SegmentOutput
from livebeam_server.pipelines.request import NO_STEERING, Pivot, Request
from livebeam_server.pipelines.translate.document import Translating
from livebeam_server.pipelines.translate.output import SentenceOutput
from livebeam_server.pipelines.translate.sentence import Sentence, SentenceMaker
from livebeam_server.text.formats import Laid, Link, Span
from livebeam_server.text.formats.plain import Cell
from livebeam_server.text.protection.glossary import Glossary
from livebeam_server.text.splitting import within
from livebeam_server.text.words import STOPS, ends_sentence


def through_english(request: Request, pivot: Pivot, lanes: Lanes) -> Translating:
    first_lane, second_lane = lanes[pivot.model], lanes[request.text_options.model]
    first = replace(request.between(pivot.first), options=pivot.options, stream=None)
    second = request.between(pivot.second)

    def output_for(sentence: Sentence) -> SegmentOutput:
        if sentence.segment or sentence.steering.prefix or sentence.other_language == "en":
            return _FirstLeg(sentence, first_lane, second, second_lane)
        return SentenceOutput(sentence, second_lane)  # which is copied

    return _UnsteeredMaker(first, first_lane.engine), output_for


class _UnsteeredMaker(SentenceMaker):
    def made(self, sentence: Sentence) -> Sentence:
        """The steering is about the final translation, so it is only carried along."""
        made = super().made(replace(sentence, steering=NO_STEERING))
        return replace(made, steering=sentence.steering)


class _FirstLeg(SentenceOutput):
    """Into English without markup. Its second leg starts as soon as it ends, read or not."""

    def __init__(self, sentence: Sentence, lane: Lane, onward: Request, second: Lane) -> None:
        span = (0, len(sentence.text))
        plain = replace(
            sentence,
            block=Cell(sentence.text, span),
            span=span,
            steering=NO_STEERING,
            wants_sources=bool(sentence.token_spans),
        )
        super().__init__(plain, lane)
        self.span, self._original = sentence.in_source, sentence
        self._onward, self._second_lane = onward, second
        self._second: SegmentOutput | None = None

    async def submit(self) -> None:
        await super().submit()
        self._going_on = asyncio.create_task(self._go_on())

    async def started(self) -> SegmentOutput:
        output = await self._going_on
        if output.mailbox:
            output.mailbox.merge()  # what it did while the earlier ones were streaming
        return output

    def cancel(self) -> None:
        super().cancel()
        self._going_on.cancel()
        if self._second:
            self._second.cancel()

    async def _go_on(self) -> SegmentOutput:
        original, english = self._original, await self.result()
        block = _English(original, english)
        if original.steering.source_incomplete and not ends_sentence(original.text):
            block.text = block.text.rstrip(STOPS) or block.text
        # The first model has put each term's translation into the English, for this one to keep.
        terms = Glossary((term.target, term.target) for term in original.protected.terms)
        maker = SentenceMaker(replace(self._onward, glossary=terms), self._second_lane.engine)
        unmade = Sentence(block, block.span, original.steering, original.gap)
        if not (sentence := maker.made(unmade)).segment:
            sentence = maker.unprotected(unmade)  # a copy would be of the source, not the English
        self._second = _SecondLeg(maker.checked(sentence), self._second_lane, english)
        await self._second.submit()
        return self._second


class _SecondLeg(SentenceOutput):
    def __init__(self, sentence: Sentence, lane: Lane, english: Result) -> None:
        super().__init__(sentence, lane)
        self._english = english

    async def result(self) -> Result:
        """With what the first model's result has to say."""
        first, result = self._english, await super().result()
        warnings = [one._replace(message=f"into English, {one.message}") for one in first.warnings]
        return replace(
            result,
            english=self._sentence.block.text,
            warnings=sorted([*warnings, *result.warnings], key=lambda warning: warning.kind),
            glossary_terms=first.glossary_terms,
            detected=first.detected,
        )


class _English:
    """A sentence in English, as a block that stands in the original's place in its document."""

    def __init__(self, original: Sentence, result: Result) -> None:
        self._block, self._span, self._result = original.block, original.span, result
        self.text = result.hypotheses[0].text
        kept = within(original.block.verbatim, original.span)
        self.verbatim = _places(self.text, [original.text[start:end] for start, end in kept])

    @property
    def span(self) -> Span:
        return 0, len(self.text)

    def locate(self, span: Span) -> Span:
        sources = self._sources(span) or [self._span]
        return self._block.locate((min(sources)[0], max(end for _, end in sources)))

    def span_in_source(self, sentence: Span) -> Span:
        return self._block.span_in_source(self._span)

    def copy(self, gap: Span) -> str:
        return self._block.copy(gap)

    def streams(self, sentence: Span) -> bool:
        return self._block.streams(self._span)

    def needs_links(self, sentence: Span) -> bool:
        return self._block.needs_links(self._span)

    def lay_back(self, sentence: Span, translation: str, links: Sequence[Link] = ()) -> Laid:
        joined = [
            Link(link.target, source, link.weight / len(sources))
            for link in links
            for sources in [self._sources(link.source)]
            for source in sources
        ]
        return self._block.lay_back(self._span, translation, joined)

    def _sources(self, span: Span) -> list[Span]:
        """Where in the original's block the English words in this span came from."""
        offset = self._span[0]
        return [
            (offset + word.source[0], offset + word.source[1])
            for word in self._result.hypotheses[0].words
            if word.source and word.start < span[1] and span[0] < word.end
        ]


def _places(text: str, pieces: list[str]) -> list[Span]:
    """In order, and without overlaps."""
    places = []
    for piece in sorted(pieces, key=len, reverse=True):
        if piece and (at := text.find(piece)) >= 0:
            places.append((at, at + len(piece)))
            text = text.replace(piece, "\0" * len(piece), 1)
    return sorted(places)
