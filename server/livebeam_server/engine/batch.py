"""The segments that are being searched. Each step of the model extends the rows of them all."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from livebeam_server.engine.attention import AttentionTree
from livebeam_server.engine.cache import CacheManager
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import Progress
from livebeam_server.engine.queue import Entry
from livebeam_server.engine.solo import Solos, goes_solo
from livebeam_server.search.protocol import Expansion, Rows, Search
from livebeam_server.search.task import Task

_STEPS_BETWEEN_SWEEPS = 8  # of the cache, for the slots of hypotheses that were dropped


class Batch:
    def __init__(self, loaded: LoadedModel) -> None:
        self._loaded, self._cache = loaded, loaded.cache
        self._entries: dict[Task, Entry] = {}
        self._searches: dict[type[Search], Search] = {}  # each runs all the tasks of its kind
        self._solos = Solos(loaded.cache)
        self._sharing = _PromptSharing(loaded.cache)
        self.steps = self.rows = 0  # that the model has run

    def __len__(self) -> int:
        return len(self._entries)

    def join(self, entries: list[Entry]) -> None:
        """Their sources have been encoded."""
        for entry in entries:
            self._entries[entry.task] = entry
            entry.task.state = entry.root
            if entry.segment.aligned:
                entry.attention = AttentionTree(entry.root, entry.segment.aligned)
            self._sharing.join(entry)
        self._join_next_searches(entries)

    def discard(self, entry: Entry) -> None:
        if self._entries.pop(entry.task, None):
            if not self._solos.leave(entry.task):
                self._searches[entry.searches[0]].leave(entry.task)
            self._sharing.leave(entry)

    def clear(self) -> None:
        """Safe even if a step has failed halfway."""
        self._entries, self._searches, self._sharing = {}, {}, _PromptSharing(self._cache)
        self._solos = Solos(self._cache)

    def run(self) -> dict[Search, Expansion]:
        """One step of the model. Returns what it made of each search's rows."""
        self._sharing.skip_what_is_cached()
        asked = {search: search.rows() for search in self._searches.values() if len(search)}
        if sweeps := self.steps % _STEPS_BETWEEN_SWEEPS == 0:
            for search, part in asked.items():
                if not search.backtracks:
                    self._cache.free_dead_branches(part.states)
        if self._solos:
            asked |= self._solos.rows(sweeps=sweeps)
        if not asked:
            return {}
        parts = list(asked.values())
        expansion = self._expand(Rows.joined(parts))
        return dict(zip(asked, expansion.split(parts), strict=True))

    def advance(self, expansions: dict[Search, Expansion]) -> list[Entry]:
        """Returns the segments that have ended, which have left the batch."""
        done = self._solos.advance(expansions) if self._solos else []
        done += [task for search, own in expansions.items() for task in search.advance(own)]
        self._sharing.share_what_was_read()
        ended, moving_on = [], []
        for task in done:
            entry = self._entries[task]
            if task.stop_reason:
                del self._entries[task]
                self._solos.leave(task)
                self._sharing.leave(entry)
                self._sharing.share_the_answer(entry)
                ended.append(entry)
            else:
                del entry.searches[0]
                moving_on.append(entry)
        if moving_on:
            self._join_next_searches(moving_on)
        return ended

    def progress(self) -> list[Progress]:
        """Of the segments that are watched."""
        progress = []
        if any(entry.segment.watched for entry in self._entries.values()):
            for search in (*filter(len, self._searches.values()), *self._solos.between_tokens()):
                for task, step, beam in search.show():
                    if (entry := self._entries[task]).segment.watched and step > entry.shown_step:
                        beam = list(map(entry.stops.certain, beam)) if entry.stops else beam
                        # A choice comes out as it was given, which its tokens may not spell.
                        settles = search.settles and not task.choices
                        progress.append(Progress(entry.segment.id, step, beam, settles, task.trace))
                        task.trace, entry.shown_step = [], step
        return progress

    def _expand(self, rows: Rows) -> Expansion:
        trees = [one.attention for one in self._entries.values() if one.attention is not None]
        query = rows.without(self._loaded.vocabulary.excluded).query()
        query.attention = bool(trees)
        own, source = self._cache.extend(rows.states)
        self._cache.tokens[own.last] = rows.tokens
        prediction = self._loaded.model.step(rows.tokens, own, source, query)
        if prediction.attention is not None:
            for tree in trees:
                tree.add(rows.tokens, own, source, prediction.attention)
        self.steps += 1
        self.rows += len(rows.states)
        return Expansion(own.last, prediction)

    def _join_next_searches(self, entries: list[Entry]) -> None:
        tasks = defaultdict(list)
        for entry in entries:
            task, (kind, *later) = entry.task, entry.searches
            if goes_solo(task) and not later:
                self._solos.join(task, kind(self._loaded.vocabulary))
            else:
                tasks[kind].append(task)
        for kind, joining in tasks.items():
            if kind not in self._searches:
                self._searches[kind] = kind(self._loaded.vocabulary)
            self._searches[kind].join(joining)


class _PromptSharing:
    """Follows each segment that may share its prompt through its prefill."""

    def __init__(self, cache: CacheManager) -> None:
        self._cache = cache
        self._reading: dict[Entry, Sequence[Hashable]] = {}  # with the tokens that each may share
        self._starts: dict[Entry, int] = {}  # where each that reads in this step starts

    def join(self, entry: Entry) -> None:
        if tokens := entry.segment.shareable_prompt:
            self._reading[entry] = tokens

    def leave(self, entry: Entry) -> None:
        self._reading.pop(entry, None)

    def share_the_answer(self, entry: Entry) -> None:
        """Of generated text that has ended, since a chat's next prompt holds it."""
        segment, task = entry.segment, entry.task
        if segment.steering.verbatim and task.finished and (prompt := segment.shareable_prompt):
            rest = [*segment.prompt[len(prompt) :], *task.finished[0].tokens]
            self._cache.keep(entry.root, prompt, rest)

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
