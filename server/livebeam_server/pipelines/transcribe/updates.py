"""What passes between a session and its transcriber. Times are seconds from the audio's start."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from livebeam_server.common.errors import ResultWarning
from livebeam_server.common.source import SAMPLE_RATE as SAMPLE_RATE
from livebeam_server.search.options import SearchOptions
from livebeam_server.speech.spoken_words import SpokenWord as SpokenWord


@dataclass(frozen=True)
class SpeechOptions:
    language: str  # empty: detect it
    search: SearchOptions
    caution: float
    realtime: bool
    likely_words: tuple[str, ...] = ()
    banned_phrases: tuple[str, ...] = ()


class SpeechMark(NamedTuple):
    """All that a new transcriber needs to go on from an update."""

    sample: int  # the audio is sent again from here
    settled: str  # what had settled from there on
    language: str
    covered: int = 0  # the samples that had been heard when it settled
    settled_end: int = 0  # the sample at which `settled` ends


@dataclass(frozen=True)
class TranscriptUpdate:
    language: str
    settled: list[SpokenWord]
    tail: list[SpokenWord]
    other_tails: list[str]
    covered: float
    paused: bool  # for long, or by a flush: nothing is provisional, so the sentence ends
    mark: SpeechMark
    warnings: Sequence[ResultWarning] = ()
