"""Prefill: tokens that are known beforehand go through the model in chunks, not one a step."""

import numpy as np

from livebeam_server.common.model import Ints
from livebeam_server.search.protocol import CHAINED, Expansion, Rows, Search, View
from livebeam_server.search.reports import Finished, Shown, StopReason
from livebeam_server.search.task import Task
from livebeam_server.search.tracing import trace_prefilled
from livebeam_server.search.vocabulary import Vocabulary

# For all tasks together, since a step's rows hold up every stream.
_ROWS_A_STEP = 128


class Prefill(Search):
    """Reads a task's prompt and prefilled tokens, but for the last, where its search starts."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._tokens: dict[Task, Ints] = {}  # the prompt's, and then the output's
        self._chunks: dict[Task, int] = {}  # each task's rows in this step

    def __len__(self) -> int:
        return len(self._tokens)

    def join(self, tasks: list[Task]) -> None:
        for task in tasks:
            self._tokens[task] = np.array([*task.prompt, *task.prefilled], np.int32)

    def leave(self, task: Task) -> None:
        del self._tokens[task]

    def rows(self) -> Rows:
        """Tasks get equal shares, and the longer ones also what the shorter ones leave."""
        room, self._chunks = _ROWS_A_STEP, {}
        parts: list[Rows] = []
        reading = {task: own[task.read :] for task, own in self._tokens.items() if not task.waits}
        for task, unread in sorted(reading.items(), key=lambda item: len(item[1])):
            size = min(len(unread) - 1, max(room // (len(reading) - len(parts)), 1))
            self._chunks[task], room = size, room - size
            states = np.full(size, CHAINED, np.int32)
            states[0] = task.state
            # Nothing is asked of a row that the prompt goes on from.
            first = min(max(len(task.prompt) - 1 - task.read, 0), size)
            counts = (np.arange(size) >= first).astype(np.int32)
            following = dict(enumerate(unread[first + 1 : size + 1, None], first))
            parts.append(Rows(states, unread[:size], counts, extra=following))
        return Rows.joined(parts)

    def advance(self, expansion: Expansion) -> list[Task]:
        done, end, scored_end = [], 0, 0
        for task, size in self._chunks.items():
            end += size
            task.state = int(expansion.states[end - 1])
            task.read += size
            unread = self._tokens[task][task.read :]
            # Only the prefilled tokens are output. Any others in the chunk are the prompt's.
            scored = max(len(task.prefilled) - (len(unread) - 1) - task.steps, 0)
            task.rows, scored_end = task.rows + scored, scored_end + scored
            log_probs = expansion.prediction.extra_log_probs[scored_end - scored : scored_end]
            for log_prob in log_probs.tolist():
                task.prefilled_log_probs.append(log_prob)
                task.prefilled_log_prob += log_prob
                task.steps += 1
                if task.traced:
                    trace_prefilled(task)
            if task.prefilled_log_prob == -np.inf:
                task.stop_reason = StopReason.BEAM_EMPTY
            elif len(unread) > 1:
                continue
            elif task.prefilled_is_whole:
                _finish(task)
            self.leave(task)
            done.append(task)
        return done

    def show(self) -> list[View]:
        views = []
        for task in self._tokens:
            text = task.vocabulary.text(task.prefilled[: task.steps])
            views.append(View(task, task.steps, [Shown(0.0, task.prefilled_log_prob, text, False)]))
        return views


def _finish(task: Task) -> None:
    task.stop_reason = StopReason.STOP_RULE
    whole = Finished(
        score=task.prefilled_log_prob / task.steps,
        log_prob=task.prefilled_log_prob,
        tokens=list(task.prefilled),
        token_log_probs=task.prefilled_log_probs,
        length=task.steps,
    )
    task.finish(whole)
