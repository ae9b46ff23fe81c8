"""What TER and WER share: they count edits for each pair of a candidate and a reference."""

from abc import abstractmethod
from collections.abc import Iterator

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.scoring.corpus import Corpus, Reading
from livebeam_server.scoring.metrics.base import Metric
from livebeam_server.scoring.options import ScoreOptions

MAX_WORDS = 50_000
# For one metric, over all systems. A step is about one cell of an edit distance's table.
MAX_STEPS = 20_000_000_000
_STEPS_A_PAIR = 2000


class ErrorRate(Metric):
    lower_is_better = True

    def __init__(self, options: ScoreOptions) -> None:
        super().__init__(options)
        self._steps = 0

    @abstractmethod
    def least_steps(self, length: int, reference_length: int) -> int:
        """What a pair costs whatever its words are."""

    def segments(
        self, corpus: Corpus, candidates_reading: Reading, references_reading: Reading
    ) -> Iterator[tuple[list[str], list[list[str]]]]:
        """Each one's candidate and references, from readings that put one space between words."""
        candidates = corpus.candidates.through(candidates_reading)
        references = corpus.references.through(references_reading)
        for segment, candidate in enumerate(candidates):
            length = _length(candidate, segment)
            for index in corpus.references.indices_of(segment):
                reference_length = _length(references[index], segment)
                self.spend(_STEPS_A_PAIR + self.least_steps(length, reference_length))
        for segment, candidate in enumerate(candidates):
            indices = corpus.references.indices_of(segment)
            yield _split(candidate), [_split(references[index]) for index in indices]

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise RequestError(
                Reason.TOO_LARGE,
                f"counting the edits needs more than the limit of {MAX_STEPS:,} steps; send fewer "
                "systems or references, or shorter segments",
                "metrics",
            )


def _split(text: str) -> list[str]:
    return text.split(" ") if text else []


def _length(text: str, segment: int) -> int:
    if (words := text.count(" ") + 1) > MAX_WORDS:
        raise RequestError(
            Reason.TOO_LARGE,
            f"segment {segment + 1} has a text of {words:,} words, and the limit for ter and wer "
            f"is {MAX_WORDS:,}; divide it",
            "metrics",
        )
    return words
