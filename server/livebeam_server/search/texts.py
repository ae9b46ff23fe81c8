"""Observes beam search, and keeps the text of each row."""

import numpy as np
from numpy.typing import NDArray

from livebeam_server.search.constraint import Bools
from livebeam_server.search.protocol import View
from livebeam_server.search.reports import Shown
from livebeam_server.search.state import Beams, Decision, Hypotheses
from livebeam_server.search.task import Task
from livebeam_server.search.vocabulary import Vocabulary, is_visible


class Texts:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.of_row: NDArray[np.object_] = np.empty(0, object)  # [rows]: bytes
        self.suffices: Bools = np.empty(0, bool)  # [rows]: it has text to see, or needs none

    def join(self, tasks: list[Task]) -> None:
        texts = [self._vocabulary.text(task.opening) for task in tasks]
        empty_will_do = np.array([task.options.allow_empty for task in tasks])
        self.of_row = np.concatenate((self.of_row, np.array(texts, object)))
        self.suffices = np.concatenate(
            (self.suffices, empty_will_do | list(map(is_visible, texts)))
        )

    def keep(self, rows: Bools) -> None:
        self.of_row, self.suffices = self.of_row[rows], self.suffices[rows]

    def follow(self, decision: Decision) -> None:
        candidates, kept = decision.candidates, decision.kept
        parents, tokens = candidates.row[kept], candidates.token[kept]
        self.of_row = self.of_row[parents] + self._vocabulary.pieces[tokens]
        self.suffices = self.suffices[parents] | self._vocabulary.is_visible[tokens]
        if not self.suffices.all():  # a character may span several tokens
            self.suffices[~self.suffices] = list(map(is_visible, self.of_row[~self.suffices]))

    def show(self, tasks: list[Task], beams: Beams, live: Hypotheses) -> list[View]:
        shown: list[list[Shown]] = [[] for _ in tasks]
        columns = (live.beam, live.sum / beams.divisors()[live.beam], live.log_prob, self.of_row)
        for beam, score, log_prob, text in zip(*[c.tolist() for c in columns], strict=True):
            shown[beam].append(Shown(score, log_prob, text, False))
        entries = zip(tasks, beams.steps.tolist(), shown, strict=True)
        return [View(task, step, task.show(beam)) for task, step, beam in entries]
