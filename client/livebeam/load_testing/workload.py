"""What a load test sends, and when. The same seed gives the same requests at the same times."""

import math
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from enum import Enum, auto
from itertools import count, cycle, islice
from typing import NamedTuple, Self

from livebeam.sdk.options import LiveOptions, StreamOptions
from livebeam.sdk.sound import BYTES_PER_SECOND

# As a microphone delivers it.
_CHUNK_BYTES = BYTES_PER_SECOND // 10
# Speakers start within this time, so that they do not all ask for their searches at once.
_STAGGER_SECONDS = 2.0
# Where Chinese or Japanese has no spaces, two characters count as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\s*(?:[{_UNSPACED}]{{1,2}}[^\s\w]*|[^\s{_UNSPACED}]+)")


@dataclass(frozen=True)
class Concurrency:
    """A closed loop: each stream starts a request when its last one has ended."""

    streams: int

    def __str__(self) -> str:
        return f"{self.streams} stream{'' if self.streams == 1 else 's'}"


@dataclass(frozen=True)
class Rate:
    """An open loop: requests arrive as a Poisson process, however the server is faring."""

    per_second: float

    def __str__(self) -> str:
        return f"{self.per_second:g}/s"

    def arrivals(self, seed: int) -> Iterator[float]:
        """Seconds from the start of the run, without end."""
        chance, due = random.Random(seed), 0.0
        while True:
            yield (due := due + chance.expovariate(self.per_second))


@dataclass(frozen=True)
class Sessions:
    """Live sessions, each of which is fed at speaking pace, however the server is faring."""

    count: int

    def __str__(self) -> str:
        return f"{self.count} session{'' if self.count == 1 else 's'}"


Load = Concurrency | Rate | Sessions


def size_of(load: Load) -> float:
    size: float = astuple(load)[0]
    return size


def resized(load: Load, size: float) -> Load:
    return Rate(size) if isinstance(load, Rate) else type(load)(int(size))


class Reader(Enum):
    """How a request's client treats its stream."""

    PROMPT = auto()
    CANCELLING = auto()
    SLOW = auto()


class Request(NamedTuple):
    source: str
    options: StreamOptions
    reader: Reader


@dataclass(frozen=True)
class Workload:
    """A run starts requests until it reaches `requests` or `duration`, whichever is set."""

    sources: Sequence[str]
    options: StreamOptions
    beam_widths: Sequence[int] = ()
    requests: int | None = None
    duration: float | None = None
    warmup_requests: int = 0
    cancel_share: float = 0.0
    cancel_after_updates: int = 3
    slow_share: float = 0.0
    slow_pause_ms: float = 100.0
    seed: int = 0

    def settings(self) -> dict[str, object]:
        """For the JSON report."""
        return vars(self) | {"sources": len(self.sources)}

    def option_sets(self) -> list[StreamOptions]:
        """One for each width."""
        with_widths: list[StreamOptions] = [
            {**self.options, "beam_width": width} for width in self.beam_widths
        ]
        return with_widths or [self.options]

    def script(self) -> Iterator[Request]:
        """The run's requests, in order. Without a count, there is no end to them."""
        endless = map(Request, cycle(self.sources), self._dealt_options(), self._readers())
        return islice(endless, self.requests)

    def warmup(self) -> Self:
        # From the file's other end, so that a short run's sources are new to the server.
        return replace(
            self, sources=self.sources[::-1], requests=self.warmup_requests, duration=None
        )

    def _dealt_options(self) -> Iterator[StreamOptions]:
        # Each round has every width once, and shuffling keeps a width from sticking to a source.
        chance, deck = random.Random(self.seed), self.option_sets()
        while True:
            yield from chance.sample(deck, len(deck))

    def _readers(self) -> Iterator[Reader]:
        is_unusual = _evenly(self.cancel_share + self.slow_share)
        cancels = _evenly(self.cancel_share / ((self.cancel_share + self.slow_share) or 1))
        for unusual in is_unusual:
            if not unusual:
                yield Reader.PROMPT
            else:
                yield Reader.CANCELLING if next(cancels) else Reader.SLOW


def _evenly(share: float) -> Iterator[bool]:
    """True for this share of items. Unlike random draws, it gives a short run its share too."""
    for index in count():
        yield math.floor((index + 1) * share + 0.5) > math.floor(index * share + 0.5)


class Utterance(NamedTuple):
    """A word or a piece of sound, and the second of its session at which it has been said."""

    seconds: float
    content: str | bytes


@dataclass(frozen=True)
class Talk:
    """`material` is words or samples. Each speaker starts at another place, and goes round."""

    material: Sequence[str] | bytes
    options: LiveOptions
    duration: float
    words_per_minute: float = 150.0
    seed: int = 0

    def settings(self) -> dict[str, object]:
        """For the JSON report."""
        settings = vars(self) | {"audio": isinstance(self.material, bytes)}
        del settings["material"]
        return settings

    def starts(self, speakers: int) -> list[float]:
        chance, spread = random.Random(self.seed), min(_STAGGER_SECONDS, self.duration)
        return [spread * (speaker + chance.random()) / speakers for speaker in range(speakers)]

    def part(self, speaker: int, speakers: int) -> Iterator[Utterance]:
        material = self.material
        if isinstance(material, bytes):
            size, step = _CHUNK_BYTES, _CHUNK_BYTES / BYTES_PER_SECOND
        else:
            size, step = 1, 60 / self.words_per_minute
        count = len(material) // size
        for number in range(max(round(self.duration / step), 1)):
            at = (count * speaker // speakers + number) % count * size
            content = material[at : at + size] if isinstance(material, bytes) else material[at]
            yield Utterance((number + 1) * step, content)


def words_of(lines: Sequence[str]) -> list[str]:
    """Each with the space before it. Lines run on, as they would from a speech recogniser."""
    return [word for line in lines for word in _WORD.findall(" " + " ".join(line.split()))]


def whole_chunks(pcm: bytes) -> bytes:
    return pcm + bytes(-len(pcm) % _CHUNK_BYTES)
