"""Lets a language model's segments skip the part of their prompts that another has read."""

from collections.abc import Sequence

from livebeam_server.engine.cache import CacheManager
from livebeam_server.engine.queue import Entry

# A prompt's last token starts its search. The one before it keeps every prefill from being empty.
_UNSHARED = 2


class PromptSharing:
    """Follows each such segment through its prefill. Behind an encoder, what a prompt leaves in
    the cache depends on the source, so it is never shared."""

    def __init__(self, cache: CacheManager) -> None:
        self._cache = cache
        self._reading: dict[Entry, Sequence[int]] = {}  # each with the tokens that it may share
        self._starts: dict[Entry, int] = {}  # where each that reads in this step starts

    def in_use(self, entry: Entry) -> int:
        return self._cache.prompts.in_use(_shareable(entry))

    def join(self, entry: Entry) -> None:
        if tokens := _shareable(entry):
            self._reading[entry] = tokens

    def leave(self, entry: Entry) -> None:
        self._share(entry)
        self._reading.pop(entry, None)

    def before_step(self) -> None:
        """Of the segments that would read the same token in the same place, only the first does."""
        self._starts, claimed = {}, set()
        for entry, tokens in list(self._reading.items()):
            task = entry.task
            task.state, task.read = entry.root, self._cache.catch_up(entry.root, tokens)
            if task.read == len(tokens):
                task.waits = False
                del self._reading[entry]
                continue
            key = self._cache.prompts.next_key(entry.root, tokens[task.read])
            task.waits = key in claimed
            claimed.add(key)
            if not task.waits:
                self._starts[entry] = task.read

    def after_step(self) -> None:
        for entry in list(self._starts):
            self._share(entry)

    def _share(self, entry: Entry) -> None:
        """What it has read in this step, if anything."""
        if (start := self._starts.pop(entry, None)) is None or entry.task.read == start:
            return
        task, tokens = entry.task, self._reading[entry]
        self._cache.share(entry.root, tokens[start : task.read], task.state)
        if task.read > len(tokens):
            del self._reading[entry]


def _shareable(entry: Entry) -> Sequence[int]:
    return () if entry.segment.source.cost else entry.segment.prompt[:-_UNSHARED]
