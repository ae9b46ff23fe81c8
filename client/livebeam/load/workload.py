"""What a load test sends, and when. The same seed gives the same requests at the same times."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from enum import Enum, auto
from itertools import count, cycle, islice
from typing import NamedTuple, Self

from livebeam.sdk.options import StreamOptions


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
