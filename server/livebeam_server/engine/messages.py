"""What passes between the front and an engine. Nothing here imports NumPy."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from livebeam_server.common.errors import RequestError
from livebeam_server.common.source import Source, TokenTimes
from livebeam_server.models.card import Card
from livebeam_server.search.options import CHOICE_SEPARATOR, SearchOptions, Steering, check_choices
from livebeam_server.search.reports import Detected, Finished, Shown, Stopped, StopReason, TraceStep
from livebeam_server.text.alignment import Attention
from livebeam_server.tokenizers import Tokenizer


class ChoiceFile(NamedTuple):
    """A list of the operator's, with a choice on each line."""

    name: str
    path: Path
    size: int = 0  # its choices

    def read(self) -> bytes:
        """As a Restriction holds them. Raises ValueError."""
        try:
            lines = self.path.read_text("utf-8-sig").split("\n")
            while len(lines) > 1 and not lines[-1].strip():
                lines.pop()
            check_choices(lines)
        except (OSError, ValueError) as error:
            raise ValueError(f"--choice-list {self.name}={self.path}: {error}") from None
        return CHOICE_SEPARATOR.join(map(str.encode, lines))


@dataclass(frozen=True)
class EngineSettings:
    location: str  # a hub id, a folder, or package.module:factory
    precision: str
    threads: int
    cache_bytes: int
    max_rows: int
    device: str = "cpu"
    kernels: str = ""  # an instruction set for int8; the fastest if empty
    screens: bool = True  # whether int8 may screen the output layer
    choice_lists: tuple[ChoiceFile, ...] = ()
    catalog: str = ""  # the URL of Firefox's, if not the default
    card_only: bool = False  # the engine says what it would serve, and ends


def memory_needed(parameters: int, settings: EngineSettings) -> int:
    """About what a model takes with its tokenizers, before its cache holds anything."""
    # int8 keeps its embeddings in float16 too, and they are much of a small model.
    return parameters * (4 if settings.precision == "float32" else 2) + (24 << 20)


class TokenizerRead(NamedTuple):
    """Comes before Ready, so that the front builds its tokenizer while the weights load."""

    tokenizer: Tokenizer


@dataclass(frozen=True)
class Ready:
    card: Card
    revision: str
    backend: str
    precision: str
    cache_slots: int
    source_vocabulary_size: int
    memory_bytes: int = 0  # an estimate, if only the card was read


@dataclass(frozen=True, slots=True)
class Segment:
    """One search, as the engine gets it."""

    source: Source
    options: SearchOptions
    steering: Steering
    prompt: tuple[int, ...]  # what the decoder reads before the output: at least a start token
    forced_start: tuple[int, ...] = ()  # the output's first tokens
    given_output: str | tuple[int, ...] | None = None  # only its likelihood is wanted
    watched: bool = False  # each step is reported
    traced: bool = False
    aligned: range | None = None  # the source's tokens that its outputs are to be aligned to
    deadline: float = math.inf  # on the monotonic clock, which a machine's processes share
    cache_scope: bytes = b""  # its prompt is shared only with segments that have the same
    # These two are set as it is sent to an engine.
    id: int = 0
    call: int = 0  # calls take turns in the queue

    @property
    def input_tokens(self) -> int:
        """Its source's, or else its prompt's."""
        return self.source.cost or len(self.prompt)

    @property
    def shareable_prompt(self) -> Sequence[Hashable]:
        """Empty behind an encoder, where what a prompt leaves in the cache varies by source."""
        # The last token starts the search. The one before it keeps every prefill from being empty.
        tokens = () if self.source.cost else self.prompt[:-2]
        # Each scope so has a tree of its own.
        return [(self.cache_scope, tokens[0]), *tokens[1:]] if tokens else ()


class Cancel(NamedTuple):
    id: int


class Progress(NamedTuple):
    """A watched segment after a step."""

    id: int
    step: int
    beam: list[Shown]
    settles: bool  # the text that the beam shares is final
    trace: Sequence[TraceStep]


class Found(NamedTuple):
    """What a segment's search found."""

    hypotheses: list[Finished]  # the n best, best first
    # For an incomplete source: how many characters of each one's text its constraints ask for.
    required_lengths: list[int]
    stop_reason: StopReason
    steps: int
    rows: int
    queue_seconds: float
    search_seconds: float
    trace: Sequence[TraceStep]  # since the last progress
    attention: Sequence[Attention] = ()  # for each hypothesis, if aligned and the model has any
    choices: Sequence[tuple[int, str]] = ()  # with a list: each hypothesis's index, and its text
    # For audio.
    times: Sequence[TokenTimes] = ()  # for each hypothesis
    detected: Detected | None = None
    stops: Sequence[Stopped | None] = ()  # for each hypothesis, if there are stop strings


Outcome = Found | RequestError


class Activity(NamedTuple):
    queued_segments: int = 0
    running_segments: int = 0
    rows: int = 0
    reserved_cache_bytes: int = 0
    steps: int = 0
    step_rows: int = 0  # in all steps
    step_seconds: float = 0.0


class StepReport(NamedTuple):
    """All that came of one step."""

    progress: list[Progress]
    outcomes: dict[int, Outcome]  # by the segment's id
    activity: Activity
