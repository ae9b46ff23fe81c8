"""A speech model's first step: which language it hears, and whether it hears speech at all."""

import numpy as np

from livebeam_server.search.protocol import Expansion, Rows, View
from livebeam_server.search.reports import ANY_LANGUAGE_TOKEN, Detected
from livebeam_server.search.task import Probe, Task
from livebeam_server.search.vocabulary import Vocabulary


class LanguageDetection:
    """Reads the start token on a branch of its own, so that no earlier text sways the answer."""

    settles = False
    share = 1.0
    backtracks = False

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._probes: dict[Task, Probe] = {}

    def __len__(self) -> int:
        return len(self._probes)

    def join(self, tasks: list[Task]) -> None:
        self._probes |= {task: task.probe for task in tasks if task.probe}

    def leave(self, task: Task) -> None:
        del self._probes[task]

    def rows(self) -> Rows:
        probes = self._probes.values()
        asked = (np.array([one.no_speech, *one.languages], np.int32) for one in probes)
        return Rows(
            states=np.array([task.state for task in self._probes], np.int32),
            tokens=np.array([one.start for one in probes], np.int32),
            counts=np.ones(len(probes), np.int32),
            extra=dict(enumerate(asked)),
        )

    def advance(self, expansion: Expansion) -> list[Task]:
        log_probs, probes, self._probes = expansion.prediction.extra_log_probs, self._probes, {}
        for task, probe in probes.items():
            (no_speech,), own, log_probs = np.split(log_probs, [1, 1 + len(probe.languages)])
            task.rows += 1
            task.detected = Detected(probe.language, 1.0, min(float(np.exp(no_speech)), 1.0))
            if not probe.languages:
                continue
            language = probe.language
            if language == ANY_LANGUAGE_TOKEN:
                language = probe.languages[int(own.argmax())]
                task.prompt = [language if t == ANY_LANGUAGE_TOKEN else t for t in task.prompt]
            odds = np.exp(own - own.max(), dtype=np.float64)
            assert language is not None
            shares = dict(zip(probe.languages, (odds / odds.sum()).tolist(), strict=True))
            task.detected = task.detected._replace(
                language=language, probability=shares[language], languages=shares
            )
        return list(probes)

    def show(self) -> list[View]:
        return []
