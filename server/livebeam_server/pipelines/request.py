"""What a call asks for each of its texts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from livebeam_server.engine.messages import Segment
from livebeam_server.models.card import Pair
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.search.options import SearchOptions
from livebeam_server.search.steering import Steering
from livebeam_server.text.formats import InputFormat
from livebeam_server.text.pairing import GivenTranslation
from livebeam_server.text.protection.glossary import Glossary
from livebeam_server.text.splitting import Span

NO_GLOSSARY = Glossary([])
NO_STEERING = Steering()


@dataclass(frozen=True)
class Pivot:
    """A way through English. The request's own model, options and steering are the second leg's."""

    model: str  # the first leg's, by name
    engine: Engine
    options: SearchOptions
    first: Pair
    second: Pair


@dataclass(frozen=True)
class Request:
    languages: Pair | None  # None for raw text
    options: SearchOptions
    generates: bool = False  # a language model answers or continues the text
    chat: bool = False  # and reads it in its chat template
    system: str = ""
    split: bool = False
    protect: bool = False
    input_format: InputFormat = InputFormat.TEXT
    paragraphs: bool = False
    alignments: bool = False
    strict: bool = False
    steering: Steering = NO_STEERING  # its prefix and previous are of a whole text
    segment_prefixes: Mapping[Span, str] = field(default_factory=dict)
    glossary: Glossary = NO_GLOSSARY
    max_phrases: int = 64  # required ones, for one segment
    watched: bool = False  # there is an update for each step
    traced: bool = False
    update_interval: float = 0.0
    first_segment: int = 0  # those before it were delivered by a stream that broke
    start_offset: int = 0  # the segments that end by it are not wanted
    deadline: float = math.inf  # on the monotonic clock
    audio: Segment | None = None  # in place of a text
    pivot: Pivot | None = None  # where no one model has the languages

    @cached_property
    def given(self) -> tuple[GivenTranslation, GivenTranslation]:
        """The prefix and the previous translation, which all of the call's texts share."""
        steering, language = self.steering, self.languages[1] if self.languages else ""
        prefix = GivenTranslation(steering.prefix, language)
        return prefix, GivenTranslation(steering.previous, language)
