"""Gives admitted segments their slots in the cache, and has the model encode their sources."""

from livebeam_server.common.source import AudioSource
from livebeam_server.engine.audio_encoding import AudioEncoding
from livebeam_server.engine.cache import Allocation
from livebeam_server.engine.entry import Entry
from livebeam_server.engine.loading import LoadedModel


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
            [entry.price.slots for entry in entries],
            shared=sum(entry.shared for entry in entries),
        )
        for entry, root in zip(entries, allocation.roots, strict=True):
            entry.root = root
        return allocation
