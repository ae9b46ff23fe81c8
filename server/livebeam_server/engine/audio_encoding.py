"""Encodes audio a slice at a time between steps, since a whole source would stall every stream."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from livebeam_server.common.model import SpeechModel
from livebeam_server.common.source import AudioSource
from livebeam_server.engine.cache import Allocation
from livebeam_server.engine.entry import Entry
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.speech.features import log_mel

SECONDS_A_STEP = 0.02  # after which no further slice starts


@dataclass(slots=True)
class _Job:
    slices: Iterator[float]
    due: float  # on the clock of AudioEncoding


class AudioEncoding:
    """Weighted fair queueing (Demers et al., 1989): the source goes first that would end first if
    all calls had equal shares. So a long file's sources never keep a live speaker's waiting."""

    def __init__(self, loaded: LoadedModel) -> None:
        self._loaded = loaded
        self._jobs: dict[Entry, _Job] = {}
        self._calls = Counter[int]()  # their jobs
        self._clock = 0.0  # the rows that each call would have had encoded

    def __len__(self) -> int:
        return len(self._jobs)

    def add(self, entry: Entry, source: AudioSource, allocation: Allocation) -> None:
        own = (job.due for other, job in self._jobs.items() if other.call == entry.call)
        due = max([self._clock, *own]) + source.cost
        self._jobs[entry] = _Job(self._slices(source, allocation), due)
        self._calls[entry.call] += 1

    def discard(self, entry: Entry) -> None:
        if self._jobs.pop(entry, None):
            self._calls -= Counter([entry.call])

    def next_entry(self) -> Entry:
        return min(self._jobs, key=lambda entry: self._jobs[entry].due)

    def work_on(self, entry: Entry) -> bool:
        """For one step's time at most. Returns whether its source is encoded."""
        until = time.monotonic() + SECONDS_A_STEP
        for rows in self._jobs[entry].slices:
            self._clock += rows / len(self._calls)
            if time.monotonic() >= until:
                return False
        self.discard(entry)
        return True

    def _slices(self, source: AudioSource, allocation: Allocation) -> Iterator[float]:
        speech = self._loaded.card.speech
        assert speech
        features, model = log_mel(source, speech.mel_bins), cast(SpeechModel, self._loaded.model)
        yield 0
        yield from model.encode_audio(features, allocation.slots, allocation.context)
