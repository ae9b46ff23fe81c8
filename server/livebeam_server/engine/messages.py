"""What passes between the server's process and an engine's. Nothing here imports NumPy."""

import math
import pickle
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from livebeam_server.common.errors import RequestError
from livebeam_server.models.card import Card
from livebeam_server.search.options import SearchOptions
from livebeam_server.search.outcome import Shown, StopReason, Traced
from livebeam_server.text.annotation import Word


@dataclass(frozen=True)
class EngineSettings:
    location: str  # a hub id, a folder, or package.module:factory
    precision: str
    threads: int
    cache_bytes: int
    max_rows: int
    device: str = "cpu"
    max_source_tokens: int | None = None  # where it is to be below the model's own


@dataclass(frozen=True)
class Ready:
    card: Card
    revision: str
    backend: str
    precision: str
    cache_slots: int = 1


@dataclass(slots=True)
class Job:
    """One segment to search."""

    source: str
    languages: tuple[str, str] | None  # None for raw text
    options: SearchOptions
    divisible: bool = False
    watched: bool = False
    traced: bool = False
    prefix: str = ""
    prefix_is_whole: bool = False  # nothing may follow it
    previous: str = ""
    source_incomplete: bool = False
    required_phrases: tuple[str, ...] = ()
    glossary_targets: tuple[str, ...] = ()  # required too
    banned_phrases: tuple[str, ...] = ()
    dictation: str | tuple[int, ...] | None = None  # the whole output, whose likelihood is wanted
    deadline: float = math.inf  # on the monotonic clock, which a machine's processes share


class Submit(NamedTuple):
    id: int
    call: int  # calls take turns in the queue
    job: Job


class Cancel(NamedTuple):
    id: int


class WarningKind(IntEnum):
    """Numbered as in the proto."""

    TRUNCATED = 1
    UNREADABLE_CHARACTERS = 2
    DIVIDED = 3
    UNKNOWN_OUTPUT = 4


class Answer(NamedTuple):
    """A finished hypothesis, ready to be read."""

    text: str
    score: float
    log_prob: float
    truncated: bool
    tokens: list[int]
    token_texts: list[str]
    token_log_probs: list[float]
    words: list[Word]


@dataclass(slots=True)
class Result:
    answers: list[Answer]  # best first
    stop_reason: StopReason
    source_tokens: int = 0
    steps: int = 0
    rows: int = 0
    queue_seconds: float = 0.0
    search_seconds: float = 0.0
    warnings: list[tuple[WarningKind, str]] = field(default_factory=list)
    trace: list[Traced] = field(default_factory=list)  # of the last step


class Divide(NamedTuple):
    """The segment is too long, and should be cut into this many parts."""

    parts: int


Outcome = Result | Divide | RequestError
# A watched job after a step: its id, its number of steps, its beam, and that step's trace.
Progress = tuple[int, int, list[Shown], list[Traced]]


class Activity(NamedTuple):
    queued_segments: int = 0
    running_segments: int = 0
    rows: int = 0
    reserved_cache_bytes: int = 0
    steps: int = 0
    step_rows: int = 0  # in all steps, counted as each segment leaves
    step_seconds: float = 0.0


class Report(NamedTuple):
    """All that came of one step."""

    progress: list[Progress]
    outcomes: list[tuple[int, Outcome]]
    activity: Activity


_SIZE = struct.Struct("=I")


def frame(message: object) -> bytes:
    """Pickle is safe here: only the server and its own child hold the two ends of the socket."""
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return _SIZE.pack(len(body)) + body


class Unframer:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Any]:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _SIZE.size:
            end = _SIZE.size + _SIZE.unpack_from(buffer)[0]
            if len(buffer) < end:
                return
            message = pickle.loads(buffer[_SIZE.size : end])
            del buffer[:end]
            yield message
