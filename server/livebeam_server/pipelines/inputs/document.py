"""Cuts a text into the segments that an engine searches."""

import math
from collections.abc import Iterator
from dataclasses import replace

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.engine.messages import Ready
from livebeam_server.pipelines.inputs.parts import Part, PartMaker, Sentence
from livebeam_server.pipelines.request import Request
from livebeam_server.search.steering import Steering
from livebeam_server.text.formats import Block, InputFormat, read_blocks, without_markup
from livebeam_server.text.formats.plain import Cell
from livebeam_server.text.pairing import Pairing
from livebeam_server.text.splitting import BREAK, divide, sentences
from livebeam_server.tokenizers import Tokenizer


class Document:
    def __init__(
        self,
        text: str,
        request: Request,
        model: Ready,
        tokenizer: Tokenizer,
        maker: PartMaker | None = None,
    ) -> None:
        self.text, self.request = text, request
        self._card = model.card
        self._maker = maker or PartMaker(request, model, tokenizer)
        self._unused_prefixes = set(request.segment_prefixes)

    def parts(self) -> Iterator[Part]:
        """In order, and lazily."""
        if self.request.split:
            yield from self._split()
        else:
            yield self.checked(self._part(self._whole(), self.request.steering))
        if self._unused_prefixes:
            start, end = min(self._unused_prefixes)
            message = f"segment_prefixes: the text has no segment from {start} to {end}"
            raise RequestError(Reason.INVALID_FIELD, message, "segment_prefixes")

    def with_output(self, output: str | tuple[int, ...]) -> Part:
        """The whole text, for the likelihood of this output."""
        part = self.checked(self._maker.part(self._whole(), self.request.steering))
        if not part.segment:  # it would be copied, so no result has tokens for it
            part = self.checked(self._maker.unprotected(part.sentence, part.steering))
        assert part.segment
        return replace(part, segment=replace(part.segment, given_output=output))

    def _whole(self) -> Sentence:
        return Sentence(Cell(self.text, (0, len(self.text))), (0, len(self.text)))

    def _sentences(self) -> Iterator[Sentence]:
        language, protect = (self.request.languages or ("", ""))[0], self.request.protect
        blocks: Iterator[Block] = iter([self._whole().block])
        input_format, paragraphs = self.request.input_format, self.request.paragraphs
        if protect or paragraphs or input_format is not InputFormat.TEXT:
            blocks = read_blocks(self.text, input_format, paragraphs=paragraphs)
        for block in blocks:
            for span in sentences(block.text, language, protect=protect, verbatim=block.verbatim):
                yield Sentence(block, span)

    def _split(self) -> Iterator[Part]:
        whole, position = self.request.steering, 0
        prefix, previous = map(Pairing, self.request.given)
        unread = self._sentences()
        sentence = next(unread, None)
        while sentence:
            following, (start, end) = next(unread, None), sentence.in_source
            steering, gap = whole, None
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
            part = self._part(sentence, steering)
            yield from self._fitting(replace(part, gap=gap))
            sentence, position = following, end

    def _fitting(self, part: Part) -> Iterator[Part]:
        """The part itself, or the pieces of a sentence that is too long."""
        cost, steering = part.segment.input_tokens if part.segment else 0, part.steering
        most = min(self._card.comfortable_source_tokens, self._card.max_source_tokens)
        block, span = part.sentence
        spans = [span]
        # With a prefix, a later piece would say the prefix's words again.
        if cost > most and span[1] - span[0] > 1 and not steering.prefix:
            pieces, protect = math.ceil(1.25 * cost / most), self.request.protect
            spans = divide(block.text, span, pieces, protect=protect, verbatim=block.verbatim)
        if spans == [span]:
            yield self.checked(part)
            return
        for piece in spans:
            own = replace(
                steering,
                previous=steering.previous if piece is spans[0] else "",
                source_incomplete=steering.source_incomplete and piece is spans[-1],
            )
            smaller = self._part(Sentence(block, piece), own)
            yield from self._fitting(replace(smaller, divided=True))

    def _part(self, sentence: Sentence, steering: Steering) -> Part:
        if self._unused_prefixes and (span := sentence.in_source) in self._unused_prefixes:
            self._unused_prefixes.remove(span)
            steering = replace(steering, prefix=self.request.segment_prefixes[span])
        if (steering.prefix or steering.previous) and not isinstance(sentence.block, Cell):
            # They are written as the output is, but the model's words have no markup.
            prefix = without_markup(steering.prefix, self.request.input_format)
            previous = without_markup(steering.previous, self.request.input_format)
            steering = replace(steering, prefix=prefix, previous=previous)
        return self._maker.part(sentence, steering)

    def checked(self, part: Part) -> Part:
        if not part.segment:
            return part
        cost, steering = part.segment.input_tokens, part.segment.steering
        if cost > self._card.max_source_tokens:
            advice = "" if self.request.generates else ", or let it be split"
            message = (
                f"text has {cost} tokens in one segment, and the model takes from 1 to"
                f" {self._card.max_source_tokens}. Shorten it{advice}."
            )
            raise RequestError(Reason.TOO_LARGE, message, "text")
        most = self.request.max_phrases
        if len(steering.required_phrases) + len(steering.glossary_targets) > most:
            message = f"a segment may have from 0 to {most} required phrases, glossary included"
            raise RequestError(Reason.TOO_LARGE, message, "glossary")
        return part
