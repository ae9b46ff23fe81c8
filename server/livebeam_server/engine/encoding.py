"""Gives admitted segments their slots in the cache, and has the model encode their sources."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from livebeam_server.common.model import SpeechModel
from livebeam_server.common.source import AudioSource
from livebeam_server.engine.cache import Allocation
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.queue import Entry
from livebeam_server.speech.features import log_mel

SECONDS_A_STEP = 0.02  # after which no further slice starts


class Encoder:
    """Texts are encoded together, in the step that admits them. Audio takes several steps."""

    def __init__(self, loaded: LoadedModel) -> None:
        self._model, self._cache = loaded.model, loaded.cache
        self._texts: list[Entry] = []
        self._audio = AudioEncoding(loaded)

    def __len__(self) -> int:
        return len(self._texts) + len(self._audio)

    def add(self, entries: list[Entry]) -> None:
        for entry in entries:
            if isinstance(source := entry.segment.source, AudioSource):
                self._audio.add(entry, source, self._allocate([entry]))
            else:
                self._texts.append(entry)

    def discard(self, entry: Entry) -> None:
        self._audio.discard(entry)
        if entry in self._texts:
            self._texts.remove(entry)

    def work(self) -> tuple[list[Entry], dict[Entry, Exception]]:
        """For one step. Returns the segments that are encoded now, and those that have failed."""
        done, self._texts = self._texts, []
        failures = self._encode_texts(done) if done else {}
        if self._audio:
            entry = self._audio.next_entry()
            try:
                if self._audio.work_on(entry):
                    done.append(entry)
            except Exception as error:
                failures[entry] = error
        return [entry for entry in done if entry not in failures], failures

    def _encode_texts(self, entries: list[Entry]) -> dict[Entry, Exception]:
        sources, allocation = [entry.segment.source for entry in entries], self._allocate(entries)
        try:
            if any(source.cost for source in sources):  # a language model's are empty
                self._model.encode(sources, allocation.slots, allocation.context)
        except Exception as error:
            if len(entries) == 1:
                return {entries[0]: error}
            # Again, one by one, so that only the source to blame fails.
            failures: dict[Entry, Exception] = {}
            for entry in entries:
                self._cache.free(entry.root)
                entry.root = -1
                failures |= self._encode_texts([entry])
            return failures
        return {}

    def _allocate(self, entries: list[Entry]) -> Allocation:
        allocation = self._cache.allocate(
            [entry.segment.source for entry in entries],
            [entry.need.slots for entry in entries],
            shared=sum(entry.shared for entry in entries),
        )
        for entry, root in zip(entries, allocation.roots, strict=True):
            entry.root = root
        return allocation


@dataclass(slots=True)
class _Job:
    slices: Iterator[float]
    due: float  # on the clock of AudioEncoding


class AudioEncoding:
    """Encodes audio a slice at a time between steps, since a whole source would stall every stream.

    Weighted fair queueing (Demers et al., 1989): the source goes first that would end first if
    all calls had equal shares. So a long file's sources never keep a live speaker's waiting."""

    def __init__(self, loaded: LoadedModel) -> None:
        self._loaded = loaded
        self._jobs: dict[Entry, _Job] = {}
        self._calls = Counter[int]()  # their jobs
        self._clock = 0.0  # the rows that each call would have had encoded

    def __len__(self) -> int:
        return len(self._jobs)

    def add(self, entry: Entry, source: AudioSource, allocation: Allocation) -> None:
        own = (
            job.due for other, job in self._jobs.items() if other.segment.call == entry.segment.call
        )
        due = max([self._clock, *own]) + source.cost
        self._jobs[entry] = _Job(self._slices(source, allocation), due)
        self._calls[entry.segment.call] += 1

    def discard(self, entry: Entry) -> None:
        if self._jobs.pop(entry, None):
            self._calls -= Counter([entry.segment.call])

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
