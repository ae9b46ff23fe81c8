"""An engine step: start the segments that fit, run the model once for all of them, and report."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.engine.batch import Batch
from livebeam_server.engine.compiling import Compiler
from livebeam_server.engine.encoding import Encoder
from livebeam_server.engine.loading import LoadedModel
from livebeam_server.engine.messages import (
    Activity,
    ChoiceFile,
    Outcome,
    Progress,
    Segment,
    StepReport,
)
from livebeam_server.engine.queue import Entry, Queue, Resources
from livebeam_server.engine.tasks import found_by, prepare
from livebeam_server.search.protocol import Expansion, Search

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.01  # that a step with nothing to run waits for a list or a grammar


class Scheduler:
    def __init__(
        self, loaded: LoadedModel, max_rows: int, choice_lists: Sequence[ChoiceFile] = ()
    ) -> None:
        self._loaded, self._cache = loaded, loaded.cache
        self._queue = Queue(Resources(max_rows, loaded.cache.capacity), self._prepare)
        self._compiler = Compiler(loaded, choice_lists)
        self._encoder = Encoder(loaded)
        self._batch = Batch(loaded)
        self._entries: dict[int, Entry] = {}  # waiting or running
        self._compiling: dict[Entry, Future[Any]] = {}  # not yet in the queue
        self._running: dict[int, Entry] = {}  # with the encoder, or in the batch
        self._outcomes: dict[int, Outcome] = {}  # not yet reported
        self._reserved_rows = 0
        self._step_seconds = 0.0

    @property
    def idle(self) -> bool:
        return not (self._entries or self._outcomes)

    def submit(self, segment: Segment) -> None:
        self._entries[segment.id] = entry = Entry(segment, arrived=time.monotonic())
        if not segment.steering.restriction:
            self._queue.add(entry)
            return
        try:
            self._compiling[entry] = self._compiler.start(segment)
        except Exception as error:
            self._end(entry, _for_client(error))

    def cancel(self, segment_id: int) -> None:
        if not (entry := self._entries.get(segment_id)):
            return  # it ended as the cancellation was on its way
        if future := self._compiling.pop(entry, None):
            if future not in self._compiling.values():
                future.cancel()
        elif not entry.started:
            self._queue.remove(entry)
        self._release(entry)

    def step(self) -> StepReport:
        progress: list[Progress] = []
        started = time.monotonic()
        try:
            self._schedule()
            if self._batch:
                expansions = self._batch.run()
                progress = self._post_process(expansions)
        except Exception as error:
            self._fail_all_that_started(_for_client(error))
        if self._running or self._outcomes:
            self._step_seconds += time.monotonic() - started
        return self._report(progress)

    def _schedule(self) -> None:
        """Moves segments from the queue to the encoder, and from there to the batch."""
        if self._compiling:
            self._queue_the_compiled()
        if self._queue:
            admitted = self._queue.admit(self._running.values(), self._cache.prompts.saved)
            self._running |= {entry.segment.id: entry for entry in admitted}
            self._reserved_rows += sum(entry.need.rows for entry in admitted)
            self._encoder.add(admitted)
        if self._encoder:
            encoded, failures = self._encoder.work(is_alone=not self._batch)
            for entry, error in failures.items():
                self._end(entry, _for_client(error))
            self._batch.join(encoded)

    def _queue_the_compiled(self) -> None:
        seconds = _IDLE_SECONDS * (len(self._compiling) == len(self._entries))
        done, _ = wait(self._compiling.values(), seconds, FIRST_COMPLETED)
        for entry in [entry for entry, future in self._compiling.items() if future in done]:
            future = self._compiling.pop(entry)
            if error := future.exception():
                self._end(entry, _for_client(error))
            else:
                entry.compiled = future.result()
                self._queue.add(entry)

    def _post_process(self, expansions: dict[Search, Expansion]) -> list[Progress]:
        for entry in self._batch.advance(expansions):
            try:
                outcome: Outcome = found_by(entry)
            except Exception as error:
                outcome = _for_client(error)
            self._end(entry, outcome)
        return self._batch.progress()

    def _report(self, progress: list[Progress]) -> StepReport:
        outcomes, self._outcomes = self._outcomes, {}
        activity = Activity(
            queued_segments=len(self._entries) - len(self._running),
            running_segments=len(self._running),
            rows=self._reserved_rows,
            reserved_cache_bytes=self._cache.reserved * self._cache.slot_bytes,
            steps=self._batch.steps,
            step_rows=self._batch.rows,
            step_seconds=self._step_seconds,
        )
        return StepReport(progress, outcomes, activity)

    def _prepare(self, entry: Entry) -> bool:
        try:
            prepare(entry, self._loaded)
        except Exception as error:
            self._end(entry, _for_client(error))
            return False
        return True

    def _fail_all_that_started(self, failure: RequestError) -> None:
        """No one request can be blamed for a shared step. Those that wait are spared."""
        self._batch.clear()
        for entry in [entry for entry in self._entries.values() if entry.started]:
            self._end(entry, failure)

    def _end(self, entry: Entry, outcome: Outcome) -> None:
        self._release(entry)
        self._outcomes[entry.segment.id] = outcome

    def _release(self, entry: Entry) -> None:
        del self._entries[entry.segment.id]
        if self._running.pop(entry.segment.id, None):
            self._reserved_rows -= entry.need.rows
            self._encoder.discard(entry)
            self._batch.discard(entry)
        if entry.root >= 0:
            self._cache.free(entry.root)


def _for_client(error: BaseException) -> RequestError:
    if isinstance(error, RequestError):
        return error
    log.error("the engine failed", exc_info=error)
    return RequestError(Reason.INTERNAL, "the engine failed; see the server's log")
