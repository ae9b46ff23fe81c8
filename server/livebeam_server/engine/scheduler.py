"""An engine step: admit what fits, run one model step over all searches' rows, and report."""

import logging
import time
from collections import defaultdict

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.source import AudioSource
from livebeam_server.engine.attention import AttentionTree
from livebeam_server.engine.encoding import Encoder
from livebeam_server.engine.findings import found_by
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import Activity, Outcome, Progress, StepReport, Submit
from livebeam_server.engine.preparation import task_for
from livebeam_server.engine.queue import Entry, Queue, Room
from livebeam_server.engine.sharing import PromptSharing
from livebeam_server.search.demand import demand_of
from livebeam_server.search.kinds import searches_for
from livebeam_server.search.protocol import Expansion, Rows, Search
from livebeam_server.search.task import Task

log = logging.getLogger(__name__)

_STEPS_BETWEEN_SWEEPS = 8  # of the cache, for the slots of hypotheses that were dropped


class Scheduler:
    def __init__(self, loaded: LoadedModel, max_rows: int) -> None:
        self._loaded, self._cache = loaded, loaded.cache
        self._queue = Queue(Room(max_rows, loaded.cache.capacity), self._prepare)
        self._sharing = PromptSharing(loaded.cache)
        self._entries: dict[int, Entry] = {}  # waiting or running
        self._running: dict[Task, Entry] = {}  # in a search, or with the encoder
        self._encoder = Encoder(loaded)
        self._searches: dict[type[Search], Search] = {}
        self._outcomes: dict[int, Outcome] = {}
        self._reserved_rows = self._steps = self._step_rows = 0
        self._step_seconds = 0.0

    @property
    def idle(self) -> bool:
        return not self._entries

    def submit(self, submit: Submit) -> None:
        self._entries[submit.id] = entry = Entry(*submit, arrived=time.monotonic())
        self._queue.add(entry)

    def cancel(self, segment_id: int) -> None:
        if not (entry := self._entries.get(segment_id)):
            return  # it ended as the cancellation was on its way
        if not entry.started:
            self._queue.remove(entry)
        elif entry not in self._encoder:
            self._searches[entry.searches[0]].leave(entry.task)
        self._release(entry)

    def step(self) -> StepReport:
        progress: list[Progress] = []
        started, rows = time.monotonic(), self._step_rows
        try:
            if self._queue:
                self._start(self._queue.admit(self._running.values(), self._cache.prompts.saved))
            if self._encoder:
                self._encode_some()
            if len(self._running) > len(self._encoder):
                self._advance()
                progress = self._progress()
            if self._step_rows != rows or self._running:
                self._step_seconds += time.monotonic() - started
        except Exception as error:
            # No one request can be blamed for a shared step. Those that wait are spared.
            failure = _for_client(error)
            self._searches.clear()
            for entry in [entry for entry in self._entries.values() if entry.started]:
                self._end(entry, failure)
        outcomes, self._outcomes = self._outcomes, {}
        return StepReport(progress, outcomes, self._activity())

    def _prepare(self, entry: Entry) -> bool:
        try:
            if entry.segment.deadline <= time.monotonic():
                raise RequestError(Reason.DEADLINE_EXCEEDED, "the deadline has passed")
            if not entry.searches:
                entry.task = task = task_for(entry.segment, self._loaded)
                demand = demand_of(task.options)
                slots = self._cache.price(entry.segment.source, task.uncounted_tokens, demand)
                entry.price, entry.searches = Room(demand.rows, slots), searches_for(task)
            entry.shared = self._sharing.in_use(entry)
        except Exception as error:
            self._end(entry, _for_client(error))
            return False
        return True

    def _start(self, entries: list[Entry]) -> None:
        for entry in entries:
            if isinstance(audio := entry.segment.source, AudioSource):
                allocation = self._cache.allocate([audio], [entry.price.slots])
                self._run(entry, *allocation.roots)
                self._encoder.add(entry, audio, allocation)
        if not (entries := [entry for entry in entries if entry not in self._encoder]):
            return
        sources = [entry.segment.source for entry in entries]
        prices, shared = [one.price.slots for one in entries], sum(one.shared for one in entries)
        allocation = self._cache.allocate(sources, prices, shared)
        try:
            if any(source.cost for source in sources):
                self._loaded.model.encode(sources, allocation.slots, allocation.context)
        except Exception as error:
            for root in allocation.roots:
                self._cache.free(root)
            if len(entries) == 1:
                self._end(entries[0], _for_client(error))
            else:
                for entry in entries:  # so that only the source to blame fails
                    self._start([entry])
            return
        for entry, root in zip(entries, allocation.roots, strict=True):
            self._run(entry, root)
        self._join(entries)

    def _run(self, entry: Entry, root: int) -> None:
        entry.root = entry.task.state = root
        if entry.segment.aligned:
            entry.attention = AttentionTree(root, entry.segment.aligned)
        self._sharing.join(entry)
        self._running[entry.task] = entry
        self._reserved_rows += entry.price.rows

    def _encode_some(self) -> None:
        match self._encoder.work():
            case entry, None:
                self._join([entry])
            case entry, Exception() as error:
                self._end(entry, _for_client(error))

    def _join(self, entries: list[Entry]) -> None:
        """Each joins the next search that it has to go through."""
        tasks = defaultdict(list)
        for entry in entries:
            tasks[entry.searches[0]].append(entry.task)
        for kind, joining in tasks.items():
            if kind not in self._searches:
                self._searches[kind] = kind(self._loaded.vocabulary)
            self._searches[kind].join(joining)

    def _advance(self) -> None:
        searches = [search for search in self._searches.values() if len(search)]
        self._sharing.before_step()
        parts = [search.rows() for search in searches]
        rows = Rows.joined(parts)
        if self._steps % _STEPS_BETWEEN_SWEEPS == 0:
            for search, part in zip(searches, parts, strict=True):
                if not search.backtracks:
                    self._cache.free_dead_branches(part.states)
        own, source = self._cache.extend(rows.states)
        query = rows.without(self._loaded.vocabulary.excluded).query()
        searched = (entry for entry in self._running.values() if entry not in self._encoder)
        trees = [entry.attention for entry in searched if entry.attention is not None]
        query.attention = bool(trees)
        prediction = self._loaded.model.step(rows.tokens, own, source, query)
        if prediction.attention is not None:
            for tree in trees:
                tree.add(rows.tokens, own, source, prediction.attention)
        self._steps += 1
        self._step_rows += len(rows.states)

        moving_on = []
        expansions = Expansion(own.last, prediction).split(parts)
        for search, expansion in zip(searches, expansions, strict=True):
            for task in search.advance(expansion):
                entry = self._running[task]
                if task.stop_reason:
                    self._end(entry, _outcome_of(entry))
                else:
                    del entry.searches[0]
                    moving_on.append(entry)
        self._sharing.after_step()
        self._join(moving_on)

    def _progress(self) -> list[Progress]:
        progress = []
        if any(entry.segment.watched for entry in self._running.values()):
            for search in filter(len, self._searches.values()):
                for task, step, beam in search.show():
                    if step and (entry := self._running[task]).segment.watched:
                        progress.append(Progress(entry.id, step, beam, search.settles, task.trace))
                        task.trace = []
        return progress

    def _activity(self) -> Activity:
        return Activity(
            queued_segments=len(self._entries) - len(self._running),
            running_segments=len(self._running),
            rows=self._reserved_rows,
            reserved_cache_bytes=self._cache.reserved * self._cache.slot_bytes,
            steps=self._steps,
            step_rows=self._step_rows,
            step_seconds=self._step_seconds,
        )

    def _end(self, entry: Entry, outcome: Outcome) -> None:
        self._release(entry)
        self._outcomes[entry.id] = outcome

    def _release(self, entry: Entry) -> None:
        del self._entries[entry.id]
        self._encoder.discard(entry)
        if entry.root >= 0:
            del self._running[entry.task]
            self._reserved_rows -= entry.price.rows
            self._sharing.leave(entry)
            self._cache.free(entry.root)


def _outcome_of(entry: Entry) -> Outcome:
    try:
        return found_by(entry)
    except Exception as error:
        return _for_client(error)


def _for_client(error: Exception) -> RequestError:
    if isinstance(error, RequestError):
        return error
    log.error("the engine failed", exc_info=error)
    return RequestError(Reason.INTERNAL, "the engine failed; see the server's log")
