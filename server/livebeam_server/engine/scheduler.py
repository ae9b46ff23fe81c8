"""An engine step: admit what fits, run one model step over all rows, and report."""

import logging
import time
from collections import deque
from dataclasses import dataclass

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import Activity, Divide, Outcome, Progress, Report, Submit
from livebeam_server.engine.preparation import Prepared, prepare
from livebeam_server.engine.results import result_of
from livebeam_server.search.beam import BeamSearch
from livebeam_server.search.exhaustive import ExhaustiveSearch
from livebeam_server.search.task import Search, Task, step_all

log = logging.getLogger(__name__)

# Preparing and encoding hold up every running stream, so a step takes on only so much of them.
_SOURCE_TOKENS_A_STEP = 512
_PREPARING_SECONDS_A_STEP = 0.02
# Exhaustive searches run long, so together they may take only this share of the rows and the cache.
_EXHAUSTIVE_SHARE = 0.25


@dataclass(slots=True, eq=False)
class _Entry:
    submit: Submit
    arrived: float
    prepared: Prepared | None = None
    started: float = 0.0


class Scheduler:
    def __init__(self, loaded: LoadedModel, max_rows: int) -> None:
        self._loaded = loaded
        self._max_rows = max_rows
        self._entries: dict[int, _Entry] = {}
        self._queues: dict[int, deque[_Entry]] = {}  # by call, in the order of their turns
        self._running: dict[Task, tuple[_Entry, Prepared]] = {}
        self._beams = BeamSearch(loaded.vocabulary)
        self._exhaustive: dict[Task, ExhaustiveSearch] = {}
        self._rows = self._slots = self._steps = 0  # rows and slots are those set aside
        self._step_rows, self._step_seconds = 0, 0.0
        self._outcomes: list[tuple[int, Outcome]] = []

    @property
    def idle(self) -> bool:
        return not self._entries

    def submit(self, submit: Submit) -> None:
        self._entries[submit.id] = entry = _Entry(submit, time.monotonic())
        self._queues.setdefault(submit.call, deque()).append(entry)

    def cancel(self, job_id: int) -> None:
        if not (entry := self._entries.pop(job_id, None)):
            return  # it ended as the cancellation was on its way
        if entry.prepared and entry.prepared.task in self._running:
            if entry.prepared.task not in self._exhaustive:
                self._beams.leave(entry.prepared.task)
            self._release(entry.prepared.task)
        else:
            self._dequeue(entry)

    def step(self) -> Report:
        progress: list[Progress] = []
        started = time.monotonic()
        try:
            self._start(self._admit())
            if self._running:
                self._advance()
                progress = self._progress()
                self._step_seconds += time.monotonic() - started
        except Exception:
            # No one request can be blamed for a shared step. Those that wait are spared.
            log.exception("a step failed")
            self._beams = BeamSearch(self._loaded.vocabulary)
            for task in list(self._running):
                self._end(self._release(task)[0], _internal_error())
        outcomes, self._outcomes = self._outcomes, []
        running = len(self._running)
        reserved = self._slots * self._loaded.slot_bytes
        totals = self._steps, self._step_rows, self._step_seconds
        activity = Activity(len(self._entries) - running, running, self._rows, reserved, *totals)
        return Report(progress, outcomes, activity)

    def _admit(self) -> list[Prepared]:
        """Calls take turns. Nothing overtakes a job that waits for room, so none starves."""
        admitted: list[Prepared] = []
        tokens, until = 0, time.thread_time() + _PREPARING_SECONDS_A_STEP
        turns = deque(self._queues) if self._rows < self._max_rows else deque()
        while turns and tokens < _SOURCE_TOKENS_A_STEP:
            call = turns.popleft()
            entry = self._queues[call][0]
            if entry.submit.job.deadline <= time.monotonic():
                self._dequeue(entry)
                self._end(entry, RequestError(Reason.DEADLINE_EXCEEDED, "the deadline has passed"))
            elif prepared := entry.prepared or self._prepare(entry):
                if prepared.task.options.exhaustive and not self._has_share(prepared):
                    continue
                if self._running and not self._fits(prepared):
                    break
                self._dequeue(entry)
                entry.started = time.monotonic()
                self._running[prepared.task] = entry, prepared
                self._rows += prepared.rows
                self._slots += prepared.slots
                tokens += len(prepared.source)
                admitted.append(prepared)
            if call in self._queues:
                self._queues[call] = self._queues.pop(call)
                turns.append(call)
            if time.thread_time() > until:
                break
        return admitted

    def _prepare(self, entry: _Entry) -> Prepared | None:
        outcome: Prepared | Divide | RequestError
        try:
            outcome = prepare(entry.submit.job, self._loaded)
        except Exception as error:
            outcome = _for_client(error)
        if isinstance(outcome, Prepared):
            entry.prepared = outcome
            return outcome
        self._dequeue(entry)
        self._end(entry, outcome)
        return None

    def _fits(self, prepared: Prepared) -> bool:
        return (
            self._rows + prepared.rows <= self._max_rows
            and self._slots + prepared.slots <= self._loaded.slots
        )

    def _has_share(self, prepared: Prepared) -> bool:
        others = [other for _, other in self._running.values() if other.task.options.exhaustive]
        rows = sum(other.rows for other in (*others, prepared)) / self._max_rows
        slots = sum(other.slots for other in (*others, prepared)) / self._loaded.slots
        return not others or max(rows, slots) <= _EXHAUSTIVE_SHARE

    def _start(self, admitted: list[Prepared]) -> None:
        if not admitted:
            return
        roots = self._loaded.model.encode([prepared.source for prepared in admitted])
        tasks = [prepared.task for prepared in admitted]
        for task, root in zip(tasks, roots.tolist(), strict=True):
            task.root = root
            if task.options.exhaustive:
                self._exhaustive[task] = ExhaustiveSearch(self._loaded.vocabulary, task)
        if beams := [task for task in tasks if not task.options.exhaustive]:
            self._beams.join(beams)

    def _advance(self) -> None:
        searches: list[Search] = [self._beams] if self._beams.tasks else []
        self._steps += 1
        for task in step_all(self._loaded.model, [*searches, *self._exhaustive.values()]):
            entry, prepared = self._release(task)
            try:
                result = result_of(entry.submit.job, prepared, self._loaded)
            except Exception as error:
                self._end(entry, _for_client(error))
                continue
            result.queue_seconds = entry.started - entry.arrived
            result.search_seconds = time.monotonic() - entry.started
            self._end(entry, result)

    def _progress(self) -> list[Progress]:
        watched = {
            task: entry.submit.id
            for task, (entry, _) in self._running.items()
            if entry.submit.job.watched
        }
        if not watched:
            return []
        shown = self._beams.show() if self._beams.tasks else []
        shown += [(task, task.steps, search.show()) for task, search in self._exhaustive.items()]
        return [(watched[t], steps, beam, t.trace) for t, steps, beam in shown if t in watched]

    def _dequeue(self, entry: _Entry) -> None:
        queue = self._queues[entry.submit.call]
        queue.remove(entry)
        if not queue:
            del self._queues[entry.submit.call]

    def _release(self, task: Task) -> tuple[_Entry, Prepared]:
        entry, prepared = self._running.pop(task)
        self._exhaustive.pop(task, None)
        self._rows -= prepared.rows
        self._step_rows += task.rows
        self._slots -= prepared.slots
        if task.root >= 0:
            self._loaded.model.release(task.root)
        return entry, prepared

    def _end(self, entry: _Entry, outcome: Outcome) -> None:
        del self._entries[entry.submit.id]
        self._outcomes.append((entry.submit.id, outcome))


def _internal_error() -> RequestError:
    return RequestError(Reason.INTERNAL, "the engine failed; see the server's log")


def _for_client(error: Exception) -> RequestError:
    if isinstance(error, RequestError):
        return error
    log.error("a request failed", exc_info=error)
    return _internal_error()
