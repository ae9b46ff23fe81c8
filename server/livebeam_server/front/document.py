"""Cuts a text into the segments that an engine searches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.source import TokenSource
from livebeam_server.engine.messages import Ready, Segment
from livebeam_server.front.request import Request
from livebeam_server.search.steering import Steering
from livebeam_server.text.aligning import Aligner
from livebeam_server.text.splitting import Span, divide, sentences
from livebeam_server.text.tokenizer import Tokenizer

_MAX_PREVIOUS_LENGTH = 8192  # for one segment: longer than its output can be


@dataclass(frozen=True, slots=True)
class Part:
    """A segment, and what only the front needs to know of it."""

    segment: Segment
    span: Span  # in the user's text
    text: str  # that its source stands for
    unreadable: str  # the characters of that which no token stands for
    gap: str | None = None  # the prefix's own spacing before it
    divided: bool = False  # it is one piece of a sentence


class Document:
    def __init__(self, text: str, request: Request, model: Ready, tokenizer: Tokenizer) -> None:
        self.text, self.request = text, request
        self._card, self._source_size = model.card, model.source_vocabulary_size
        self._prompt = model.card.prompt(request.languages)
        self._tokenizer = tokenizer

    def parts(self) -> Iterator[Part]:
        """In order, and lazily: each takes little work."""
        if not self.request.split:
            yield self._checked(self._part((0, len(self.text)), self.request.steering))
            return
        whole = self.request.steering
        source_language, target_language = self.request.languages or ("", "")
        prefix = Aligner(whole.prefix, target_language)
        previous = Aligner(whole.previous, target_language)
        spans = sentences(self.text, source_language)
        span = next(spans, None)
        while span:
            following, length = next(spans, None), span[1] - span[0]
            start = prefix.take(length, last=not following)
            steering = replace(
                whole,
                prefix=start.text,
                prefix_is_whole=start.whole,
                previous=previous.take(length, last=not following).text[:_MAX_PREVIOUS_LENGTH],
                source_incomplete=whole.source_incomplete and not following,
            )
            yield from self._fitting(self._part(span, steering, start.gap))
            span = following

    def with_output(self, output: str | tuple[int, ...]) -> Part:
        """The whole text, for the likelihood of this output."""
        part = self._checked(self._part((0, len(self.text)), self.request.steering))
        return replace(part, segment=replace(part.segment, given_output=output))

    def _fitting(self, part: Part) -> Iterator[Part]:
        """The part itself, or the pieces of a sentence that is too long."""
        cost, steering = part.segment.source.cost, part.segment.steering
        most = min(self._card.comfortable_source_tokens, self._card.max_source_tokens)
        # With a prefix, a later piece would say the prefix's words again.
        if cost <= most or len(part.text) == 1 or steering.prefix:
            yield self._checked(part)
            return
        spans = divide(self.text, part.span, math.ceil(1.25 * cost / most))
        for span in spans:
            own = replace(
                steering,
                previous=steering.previous if span is spans[0] else "",
                source_incomplete=steering.source_incomplete and span is spans[-1],
            )
            yield from self._fitting(replace(self._part(span, own), divided=True))

    def _part(self, span: Span, steering: Steering, gap: str | None = None) -> Part:
        request, prompt, text = self.request, self._prompt, self.text[span[0] : span[1]]
        tokens, unreadable = self._tokenizer.encode_source(prompt.text + text)
        source = (*prompt.tokens_before, *tokens, *prompt.tokens_after)
        if not source or min(source) < 0 or max(source) >= self._source_size:
            message = (
                f"text must make one or more tokens, with ids from 0 to {self._source_size - 1}"
            )
            raise RequestError(Reason.INVALID_FIELD, message, "text")
        segment = Segment(
            source=TokenSource(source),
            options=request.options,
            steering=replace(steering, glossary_targets=tuple(request.glossary.targets_for(text))),
            prompt=(self._card.start_token,),
            forced_start=prompt.forced_start,
            watched=request.watched,
            traced=request.traced,
            deadline=request.deadline,
        )
        return Part(segment, span, text, unreadable, gap)

    def _checked(self, part: Part) -> Part:
        cost, steering = part.segment.source.cost, part.segment.steering
        if cost > self._card.max_source_tokens:
            message = (
                f"text has {cost} tokens in one segment, and the model takes from 1 to"
                f" {self._card.max_source_tokens}. Shorten it, or let it be split."
            )
            raise RequestError(Reason.TOO_LARGE, message, "text")
        most = self.request.max_phrases
        if len(steering.required_phrases) + len(steering.glossary_targets) > most:
            message = f"a segment may have from 0 to {most} required phrases, glossary included"
            raise RequestError(Reason.TOO_LARGE, message, "glossary")
        return part
