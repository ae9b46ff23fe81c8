"""Translates through English: one model's sentences become another's segments, one for one."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.engines.mailbox import Mailbox
from livebeam_server.pipelines.inputs.document import Document
from livebeam_server.pipelines.inputs.parts import Part, PartMaker, Sentence
from livebeam_server.pipelines.outputs.results import Result, awaited_result, copied_result
from livebeam_server.pipelines.request import NO_STEERING, Pivot, Request
from livebeam_server.search.steering import Steering
from livebeam_server.text.formats import Laid, Link, Span
from livebeam_server.text.formats.plain import Cell
from livebeam_server.text.protection.glossary import Glossary
from livebeam_server.text.splitting import within
from livebeam_server.text.words import STOPS, ends_sentence


class FirstLeg:
    """Searches a text's parts into English, a window ahead of the one that its reader is at."""

    def __init__(self, text: str, request: Request, pivot: Pivot, lane: Lane) -> None:
        self._request, self._pivot, self._second = request, pivot, lane.engine
        self._lane = lane.beside(pivot.engine, pivot.options.beam_width)
        own = replace(
            request, languages=pivot.first, options=pivot.options, watched=False, traced=False
        )
        ready, tokenizer = pivot.engine.ready, pivot.engine.tokenizer
        maker = _UnsteeredMaker(own, ready, tokenizer)
        self._parts = Document(text, request, ready, tokenizer, maker).parts()
        self._window: deque[tuple[Part, Mailbox | None]] = deque()
        self._count = 0

    async def next(self) -> Part | None:
        """Moves on to the next part of the source, without waiting for its search."""
        if self._window and (passed := self._window.popleft()[1]):
            self._lane.cancel(passed)
        await self._fill_window()
        return self._window[0][0] if self._window else None

    @property
    def is_ready(self) -> bool:
        """Whether that part's search has ended."""
        mailbox = self._window[0][1]
        return not mailbox or mailbox.is_closed

    async def onward(self) -> Part:
        """That part in English, for the second model."""
        part, mailbox = self._window[0]
        if mailbox or (part.steering.prefix and not part.segment):
            return self._second_part(part, await self._english(part, mailbox))
        return part  # which is copied

    def close(self) -> None:
        for _, mailbox in self._window:
            if mailbox:
                self._lane.cancel(mailbox)

    async def _fill_window(self) -> None:
        request = self._request
        while self._lane.has_room_after(len(self._window)):
            for part in self._parts:
                await self._lane.pause()
                if part:
                    break
            else:
                return
            self._count += 1
            is_past = part.sentence.in_source[1] <= request.start_offset
            segment = None if is_past or self._count < request.first_segment else part.segment
            self._window.append((part, await self._lane.submit(segment) if segment else None))

    async def _english(self, part: Part, mailbox: Mailbox | None) -> Result:
        """Without markup. Where they are needed, its words have their places in the sentence."""
        span = (0, len(part.sentence.text))
        plain = replace(
            part,
            sentence=Sentence(Cell(part.sentence.text, span), span),
            steering=NO_STEERING,
            wants_sources=bool(part.token_spans),
        )
        if not mailbox:
            return copied_result(plain)
        return await awaited_result(plain, mailbox, self._lane)

    def _second_part(self, first: Part, english: Result) -> Part:
        block = English(first.sentence, english)
        if first.steering.source_incomplete and not ends_sentence(first.sentence.text):
            block.text = block.text.rstrip(STOPS) or block.text
        # The first model has put each term's translation into the English, for this one to keep.
        terms = Glossary((term.target, term.target) for term in first.protected.terms)
        request = replace(self._request, languages=self._pivot.second, glossary=terms)
        ready, tokenizer = self._second.ready, self._second.tokenizer
        maker, sentence = PartMaker(request, ready, tokenizer), Sentence(block, block.span)
        part = maker.part(sentence, first.steering)
        if not part.segment:  # a copy would be of the source, not of the English
            part = maker.unprotected(sentence, first.steering)
        checked = Document(block.text, request, ready, tokenizer, maker).checked(part)
        return replace(checked, gap=first.gap)


class _UnsteeredMaker(PartMaker):
    def part(self, sentence: Sentence, steering: Steering) -> Part:
        """The steering is about the final translation, so it is only carried along."""
        return replace(super().part(sentence, NO_STEERING), steering=steering)


class English:
    """A sentence in English, as a block that stands in the original's place in its document."""

    def __init__(self, original: Sentence, result: Result) -> None:
        self._block, self._span, self._result = original.block, original.span, result
        self.text = result.hypotheses[0].text
        kept = within(original.block.verbatim, original.span)
        self.verbatim = _places(self.text, [original.text[start:end] for start, end in kept])

    @property
    def span(self) -> Span:
        return 0, len(self.text)

    def completed(self, result: Result) -> Result:
        """The second model's result, with what the first one's has to say."""
        first = self._result
        warnings = [one._replace(message=f"into English, {one.message}") for one in first.warnings]
        return replace(
            result,
            english=self.text,
            warnings=sorted([*warnings, *result.warnings], key=lambda warning: warning.kind),
            glossary_terms=first.glossary_terms,
        )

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
