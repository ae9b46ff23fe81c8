"""What a call asks for each of its inputs, whatever the task."""

import math
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.source import Source
from livebeam_server.engine.messages import Segment
from livebeam_server.models.card import Card, Pair
from livebeam_server.pipelines.declared_options import StreamOptions, TextOptions
from livebeam_server.search.options import SearchOptions, Steering
from livebeam_server.text.formats import InputFormat, Span
from livebeam_server.text.pairing import GivenTranslation
from livebeam_server.text.protection.glossary import Glossary, Term

NO_GLOSSARY = Glossary([])
NO_STEERING = Steering()
SETTLED, BEAM, TRACE = 1, 2, 3  # a stream's detail, as in the proto


@dataclass(frozen=True)
class Pivot:
    """A way through English. The request's own model, options and steering are the second leg's."""

    model: str  # the first leg's
    options: SearchOptions
    first: Pair
    second: Pair


@dataclass(frozen=True)
class Direction:
    """What a request has in place of its own for the sentences of one language."""

    text_options: TextOptions
    options: SearchOptions
    pivot: Pivot | None


@dataclass(frozen=True)
class Detection:
    """The languages are as the identifier names them."""

    readable: frozenset[str] | None  # None if any may be. It has the target too.
    likely: str
    directions: Mapping[str, Direction] = field(default_factory=dict)  # of the call's texts


@dataclass(frozen=True)
class Request:
    text_options: TextOptions  # as they are in effect
    options: SearchOptions
    steering: Steering = NO_STEERING  # its prefix and previous are of a whole text
    segment_prefixes: Mapping[Span, str] = field(default_factory=dict)
    glossary: Glossary = NO_GLOSSARY
    messages: Iterable[tuple[str, str]] = ()  # which text_options leaves out, as results repeat it
    counts: Mapping[str, int] = field(default_factory=dict)  # what placeholders stand for
    max_phrases: int = 64  # required ones, for one segment
    stream: StreamOptions | None = None  # without it, only each segment's end is reported
    given_output: str | tuple[int, ...] | None = None  # only its likelihood is wanted
    pivot: Pivot | None = None  # where no one model has the languages
    detection: Detection | None = None  # if so, only its directions name models to use
    deadline: float = math.inf  # on the monotonic clock
    cache_scope: bytes = field(default_factory=secrets.token_bytes)  # by default, its own

    @property
    def languages(self) -> Pair | None:
        """None unless it translates."""
        own = self.text_options
        return (own.source_language, own.target_language) if own.target_language else None

    @property
    def is_whole(self) -> bool:
        """Whether a text is one segment, as it stands."""
        own = self.text_options
        return not (own.split or own.paragraphs) and own.input_format == InputFormat.TEXT

    @property
    def traced(self) -> bool:
        return bool(self.stream and self.stream.detail == TRACE)

    @property
    def legs(self) -> dict[str, SearchOptions]:
        """By the name of each model that it uses."""
        legs: dict[str, SearchOptions] = {}
        ways: Iterable[Direction | Request]
        ways = self.detection.directions.values() if self.detection else [self]
        for way in ways:
            legs.setdefault(way.text_options.model, way.options)
            if way.pivot:
                legs.setdefault(way.pivot.model, way.pivot.options)
        return legs

    @property
    def least_lane_width(self) -> int:
        """Each segment carries its list, so those with a long one go to an engine few at a time."""
        return len(self.steering.restriction.content) >> 14 if self.steering.restriction else 0

    @cached_property
    def given(self) -> tuple[GivenTranslation, GivenTranslation]:
        """The prefix and the previous translation, which all of the call's texts share."""
        steering, language = self.steering, self.text_options.target_language
        prefix = GivenTranslation(steering.prefix, language)
        return prefix, GivenTranslation(steering.previous, language)

    def taking(self, direction: Direction) -> "Request":
        return replace(self, detection=None, **vars(direction))

    def between(self, languages: Pair) -> "Request":
        source, target = languages
        own = replace(self.text_options, source_language=source, target_language=target)
        return replace(self, text_options=own)

    def segment(
        self,
        source: Source,
        steering: Steering,
        prompt: tuple[int, ...],
        forced_start: tuple[int, ...] = (),
    ) -> Segment:
        return Segment(
            source=source,
            options=self.options,
            steering=steering,
            prompt=prompt,
            forced_start=forced_start,
            given_output=self.given_output,
            watched=bool(self.stream),
            traced=self.traced,
            deadline=self.deadline,
            cache_scope=self.cache_scope,
        )

    def check(self, segment: Segment, card: Card) -> None:
        if (cost := segment.input_tokens) > card.max_source_tokens and self.messages:
            message = (
                f"messages come to {cost} tokens, and the model takes from 1 to"
                f" {card.max_source_tokens}. Leave out the earliest."
            )
            raise RequestError(Reason.TOO_LARGE, message, "messages")
        if cost > card.max_source_tokens:
            advice = "" if self.text_options.generate else ", or let it be split"
            message = (
                f"text has {cost} tokens in one segment, and the model takes from 1 to"
                f" {card.max_source_tokens}. Shorten it{advice}."
            )
            raise RequestError(Reason.TOO_LARGE, message, "text")
        steering, most = segment.steering, self.max_phrases
        if len(steering.required_phrases) + len(steering.glossary_targets) > most:
            message = f"a segment may have from 0 to {most} required phrases, glossary included"
            raise RequestError(Reason.TOO_LARGE, message, "glossary")


def requiring(terms: Sequence[Term], steering: Steering) -> Steering:
    targets = (term.target for term in sorted(terms, key=lambda term: -len(term.source)))
    return replace(steering, glossary_targets=tuple(dict.fromkeys(targets)))


def check_tokens(tokens: tuple[int, ...], vocabulary_size: int) -> None:
    if not tokens or min(tokens) < 0 or max(tokens) >= vocabulary_size:
        message = f"text must make one or more tokens, with ids from 0 to {vocabulary_size - 1}"
        raise RequestError(Reason.INVALID_FIELD, message, "text")


def check_all_used(prefixed: set[Span]) -> None:
    """Given the spans of the segment prefixes that no segment took."""
    if prefixed:
        start, end = min(prefixed)
        message = f"segment_prefixes: the text has no segment from {start} to {end}"
        raise RequestError(Reason.INVALID_FIELD, message, "segment_prefixes")
