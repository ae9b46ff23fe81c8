"""Says what an ended task found."""

import time
from bisect import bisect_left

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.source import AudioSource
from livebeam_server.engine.entry import Entry
from livebeam_server.engine.messages import Found
from livebeam_server.search.constraint import Constraints
from livebeam_server.search.reports import Finished
from livebeam_server.search.task import Task
from livebeam_server.speech.word_times import Timer
from livebeam_server.text.words import STOPS, WORD


def found_by(entry: Entry) -> Found:
    task = entry.task
    if not (task.finished and task.stop_reason):
        raise _nothing_finished(task)
    best = task.finished[: task.options.n_best]
    holds_back = entry.segment.steering.source_incomplete
    tree, times = entry.attention, []
    if tree and isinstance(entry.segment.source, AudioSource):
        timer, is_end = Timer(entry.segment.source), task.constraints.vocabulary.is_end
        for one in best:
            weights = tree.weights(task.prompt, one.tokens)
            times.append(timer.times(weights, ended=is_end[one.tokens[-1]]))
        tree = None
    return Found(
        hypotheses=best,
        required_lengths=[_required_length(one, task.constraints) for one in best if holds_back],
        stop_reason=task.stop_reason,
        steps=task.steps,
        rows=task.rows,
        queue_seconds=entry.started - entry.arrived,
        search_seconds=time.monotonic() - entry.started,
        trace=task.trace,
        attention=[tree.of(task.prompt, one.tokens) for one in best] if tree else (),
        times=times,
        detected=task.detected,
    )


def _required_length(hypothesis: Finished, constraints: Constraints) -> int:
    """The shortest start of its text, in whole words, that still meets the constraints."""
    text = constraints.vocabulary.text(hypothesis.tokens).decode(errors="ignore").strip()
    ends = [0]
    for word in WORD.finditer(text):
        ends += [word.start() + len(word[0].rstrip(STOPS)), word.end()]
    place = bisect_left(ends, True, key=lambda end: constraints.accepts(text[:end].encode()))
    return ends[min(place, len(ends) - 1)]


def _nothing_finished(task: Task) -> RequestError:
    named = [demand for constraint in task.constraints.members for demand in constraint.demands]
    for name in ("min_tokens", "max_tokens"):
        named += [f"{name} {value}"] if (value := getattr(task.options, name)) else []
    message = f"the search found no output that meets all of these: {', '.join(named)}"
    return RequestError(Reason.UNSATISFIABLE, message)
