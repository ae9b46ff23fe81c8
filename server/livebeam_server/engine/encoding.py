"""Gives admitted segments their slots in the cache, and has the model encode their sources."""

import time
from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple, cast

from livebeam_server.common.model import SpeechModel
from livebeam_server.common.source import AudioSource
from livebeam_server.engine.cache import Allocation
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.queue import Entry
from livebeam_server.speech.features import log_mel, normalized_log_mel

SECONDS_A_STEP = 0.02  # after which no further slice starts
# A transducer's search takes many short steps, which would each wait for that long.
_TRANSDUCER_STEPS = 16  # between two turns of the encoder


class _AudioJob(NamedTuple):
    slices: Iterator[float]
    due: float  # on the encoder's clock


class Encoder:
    """Texts are encoded together, in the step that admits them. Audio is encoded a slice at a time
    between steps, since a whole source would stall every stream.

    Audio is in a weighted fair queue (Demers et al., 1989): the source goes first that would end
    first if all calls had equal shares. So a long file never keeps a live speaker waiting.
    """

    def __init__(self, loaded: LoadedModel) -> None:
        self._model, self._cache, self._speech = loaded.model, loaded.cache, loaded.card.speech
        self._texts: list[Entry] = []
        self._audio: dict[Entry, _AudioJob] = {}
        self._clock = 0.0  # the rows of audio that each call would have had encoded
        is_transducer = self._speech and self._speech.is_transducer
        self._has_turn = cycle([True, *[False] * (_TRANSDUCER_STEPS - 1 if is_transducer else 0)])

    def __len__(self) -> int:
        return len(self._texts) + len(self._audio)

    def add(self, entries: list[Entry]) -> None:
        for entry in entries:
            source, call = entry.segment.source, entry.segment.call
            if isinstance(source, AudioSource):
                own = (job.due for other, job in self._audio.items() if other.segment.call == call)
                due = max([self._clock, *own]) + source.cost
                self._audio[entry] = _AudioJob(self._slices(source, self._allocate([entry])), due)
            else:
                self._texts.append(entry)

    def discard(self, entry: Entry) -> None:
        self._audio.pop(entry, None)
        if entry in self._texts:
            self._texts.remove(entry)

    def work(self, *, is_alone: bool) -> tuple[list[Entry], dict[Entry, Exception]]:
        """For one step. Returns the segments that are encoded now, and those that have failed.

        is_alone: no search is running.
        """
        done, self._texts = self._texts, []
        failures = self._encode_texts(done) if done else {}
        if self._audio and (is_alone or next(self._has_turn)):
            entry = min(self._audio, key=lambda entry: self._audio[entry].due)
            try:
                if self._encode_audio(entry):
                    done.append(entry)
            except Exception as error:
                failures[entry] = error
        return [entry for entry in done if entry not in failures], failures

    def _encode_audio(self, entry: Entry) -> bool:
        """For one step's time at most. Returns whether its source is encoded."""
        until = time.monotonic() + SECONDS_A_STEP
        calls = len({one.segment.call for one in self._audio})
        for rows in self._audio[entry].slices:
            self._clock += rows / calls
            if time.monotonic() >= until:
                return False
        del self._audio[entry]
        return True

    def _slices(self, source: AudioSource, allocation: Allocation) -> Iterator[float]:
        assert self._speech
        spectrogram = normalized_log_mel if self._speech.is_transducer else log_mel
        features, model = spectrogram(source, self._speech.mel_bins), cast(SpeechModel, self._model)
        yield 0
        yield from model.encode_audio(features, allocation.slots, allocation.context)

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
