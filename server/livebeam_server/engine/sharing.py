"""Lets a language model's segments skip the part of their prompts that another has read."""

from collections.abc import Sequence

from livebeam_server.engine.cache import CacheManager
from livebeam_server.engine.entry import Entry
from livebeam_server.engine.messages import Segment

# A prompt's last token starts its search. The one before it keeps every prefill from being empty.
_UNSHARED = 2


class PromptSharing:
    """Follows each such segment through its prefill. Behind an encoder, what a prompt leaves in
    the cache depends on the source, so it is never shared."""

    def __init__(self, cache: CacheManager) -> None:
        self._cache = cache
        self._reading: dict[Entry, Sequence[int]] = {}  # each with the tokens that it may share
        self._starts: dict[Entry, int] = {}  # where each that reads in this step starts

    def join(self, entry: Entry) -> None:
        if tokens := shareable(entry.segment):
            self._reading[entry] = tokens

    def leave(self, entry: Entry) -> None:
        self._reading.pop(entry, None)

    def skip_what_is_cached(self) -> None:
        """Before a step. Of the segments that would then read the same token in the same place,
        only the first does, and the others wait for it."""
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

    def share_what_was_read(self) -> None:
        """After a step."""
        for entry, start in self._starts.items():
            task, tokens = entry.task, self._reading[entry]
            self._cache.share(entry.root, tokens[start : task.read], task.state)
            if task.read > len(tokens):
                del self._reading[entry]


def shareable(segment: Segment) -> Sequence[int]:
    return () if segment.source.cost else segment.prompt[:-_UNSHARED]
