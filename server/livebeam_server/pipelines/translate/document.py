"""Cuts a text into sentences that the model can take, each with its share of the steering."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.output import SegmentOutput
from livebeam_server.pipelines.request import Request, check_all_used
from livebeam_server.pipelines.translate.asides import in_order
from livebeam_server.pipelines.translate.sentence import Sentence, SentenceMaker
from livebeam_server.text.formats import Block, InputFormat, Reading, read, without_markup
from livebeam_server.text.formats.plain import Cell
from livebeam_server.text.pairing import Pairing
from livebeam_server.text.splitting import BREAK, divide, is_blank, sentences

# What makes a request's sentences, and what gives each of them its output.
Translating = tuple[SentenceMaker, Callable[[Sentence], SegmentOutput]]


class Document:
    def __init__(self, text: str, request: Request, maker: SentenceMaker) -> None:
        self._text, self._request, self._maker = text, request, maker
        self._options = request.text_options
        self._format = InputFormat(self._options.input_format)
        self._unused_prefixes = set(request.segment_prefixes)

    def outputs(
        self, output_for: Callable[[Sentence], SegmentOutput], lane: Lane
    ) -> Iterator[SegmentOutput]:
        """In order, and lazily."""
        reading = self._read()
        sentences, asides = self._sentences(reading.blocks), self._asides(reading.asides)
        yield from in_order(map(output_for, sentences), map(output_for, asides), reading, lane)
        if not (self._request.is_whole and is_blank(self._text)):
            check_all_used(self._unused_prefixes)

    def plain_sentences(self) -> Iterator[Sentence]:
        """Those of the running text and then of its asides, before anything is made of them."""
        if self._request.is_whole:
            span = 0, len(self._text)
            return iter([Sentence(Cell(self._text, span), span)])
        reading = self._read()
        return self._unsteered(chain(reading.blocks, reading.asides))

    def _read(self) -> Reading:
        text, options = self._text, self._options
        is_bare = self._format is InputFormat.TEXT and not (options.protect or options.paragraphs)
        if is_bare or self._request.is_whole:
            return Reading(text, blocks=[Cell(text, (0, len(text)))])
        languages = self._request.languages or ("", "")
        return read(text, self._format, paragraphs=bool(options.paragraphs), languages=languages)

    def _sentences(self, blocks: Iterable[Block]) -> Iterator[Sentence]:
        request, span = self._request, (0, len(self._text))
        if not request.is_whole:
            yield from self._steered(blocks)
        elif request.given_output is not None or not is_blank(self._text):
            whole = Sentence(Cell(self._text, span), span, request.steering)
            yield self._maker.checked(self._made(whole))

    def _asides(self, blocks: Iterable[Block]) -> Iterator[Sentence]:
        """A prefix or a previous translation is of the running text alone."""
        steering = replace(self._request.steering, prefix="", previous="", source_incomplete=False)
        for sentence in self._unsteered(blocks):
            yield from self._fitting(self._made(replace(sentence, steering=steering)))

    def _unsteered(self, blocks: Iterable[Block]) -> Iterator[Sentence]:
        options = self._options
        for block in blocks:
            # Inline code is never cut.
            protect = options.protect or bool(block.verbatim)
            spans = sentences(
                block.text, options.source_language, protect=protect, verbatim=block.verbatim
            )
            if options.split:
                yield from (Sentence(block, span) for span in spans)
            elif every := list(spans):
                yield Sentence(block, (every[0][0], every[-1][1]))

    def _steered(self, blocks: Iterable[Block]) -> Iterator[Sentence]:
        whole, position = self._request.steering, 0
        prefix, previous = map(Pairing, self._request.given)
        for sentence, following in pairwise(chain(self._unsteered(blocks), [None])):
            assert sentence
            steering, gap, (start, end) = whole, None, sentence.in_source
            if whole.prefix or whole.previous:
                after = following.block.copy((end, following.in_source[0])) if following else ""
                place = {"ends_line": bool(BREAK.search(after)), "last": not following}
                given = prefix.take(sentence.text, **place)
                shown = previous.take(sentence.text, **place)
                before = sentence.block.copy((position, start))
                given, gap = given.after(before)
                steering = replace(
                    whole,
                    prefix=given.text,
                    prefix_is_whole=given.whole,
                    previous=shown.after(before)[0].text,
                )
            if following and whole.source_incomplete:
                steering = replace(steering, source_incomplete=False)
            yield from self._fitting(self._made(replace(sentence, steering=steering, gap=gap)))
            position = end

    def _fitting(self, sentence: Sentence) -> Iterator[Sentence]:
        """The sentence itself, or the pieces of one that is too long."""
        block, span, steering = sentence.block, sentence.span, sentence.steering
        cost, card = sentence.segment.input_tokens if sentence.segment else 0, self._maker.card
        most, spans = min(card.comfortable_source_tokens, card.max_source_tokens), [span]
        # With a prefix, a later piece would say the prefix's words again.
        if cost > most and span[1] - span[0] > 1 and self._options.split and not steering.prefix:
            pieces = math.ceil(1.25 * cost / most)
            protect = self._options.protect or bool(block.verbatim)
            spans = divide(block.text, span, pieces, protect=protect, verbatim=block.verbatim)
        if spans == [span]:
            yield self._maker.checked(sentence)
            return
        for piece in spans:
            own = replace(
                steering,
                previous=steering.previous if piece is spans[0] else "",
                source_incomplete=steering.source_incomplete and piece is spans[-1],
            )
            yield from self._fitting(self._made(Sentence(block, piece, own, divided=True)))

    def _made(self, sentence: Sentence) -> Sentence:
        steering = sentence.steering
        if self._unused_prefixes and (span := sentence.in_source) in self._unused_prefixes:
            self._unused_prefixes.remove(span)
            steering = replace(steering, prefix=self._request.segment_prefixes[span])
        if (steering.prefix or steering.previous) and not isinstance(sentence.block, Cell):
            # They are written as the output is, but the model's words have no markup.
            prefix = without_markup(steering.prefix, self._format)
            previous = without_markup(steering.previous, self._format)
            steering = replace(steering, prefix=prefix, previous=previous)
        return self._maker.made(replace(sentence, steering=steering))
