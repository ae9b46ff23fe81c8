"""What a search reports, in plain values that cross between processes."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

ANY_LANGUAGE_TOKEN = -1  # in a prompt: the language that is detected


class StopReason(IntEnum):
    """Numbered as in the proto."""

    STOP_RULE = 1
    MAX_TOKENS = 2
    BEAM_EMPTY = 3
    BLANK_SOURCE = 4
    PROVEN_BEST = 5
    BUDGET_SPENT = 6
    COPIED = 7
    STOP_STRING = 50


class Fate(IntEnum):
    """Numbered as in the proto."""

    KEPT = 1
    FINISHED = 2
    DROPPED = 3


class Finished(NamedTuple):
    score: float
    log_prob: float
    tokens: list[int]
    token_log_probs: list[float]
    length: int  # the tokens that count in its score
    text: bytes | None = None  # only under a grammar, where one text counts once
    frames: Sequence[range] = ()  # a transducer's: those that each token lasts


class Stopped(NamedTuple):
    """Where a stop string cuts a hypothesis."""

    length: int  # the bytes before it
    string: str


class Detected(NamedTuple):
    """What a speech model makes of its audio before it writes."""

    language: int | None  # its token
    probability: float  # among the languages
    no_speech_probability: float
    languages: Mapping[int, float] = {}  # the probability of each one's token


class Shown(NamedTuple):
    """One hypothesis of a beam on show."""

    score: float
    log_prob: float
    text: bytes
    finished: bool


class Traced(NamedTuple):
    parent: int  # among the previous step's
    token: int
    token_log_prob: float
    log_prob: float
    score: float
    fate: int
    piece: bytes
    is_end: bool = False


class TraceStep(NamedTuple):
    step: int
    candidates: list[Traced]
