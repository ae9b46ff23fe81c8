"""What to score, checked before any work is done. scoring.proto says what each field means.

Each option has a range, but the cost is a product of several, so the products are limited too.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.scoring.corpus import Corpus
from livebeam_server.scoring.metrics import METRICS
from livebeam_server.scoring.metrics.base import Metric
from livebeam_server.scoring.options import ScoreOptions, check_choice, invalid

MAX_SYSTEMS = 100
MAX_STATISTICS = 100_000_000  # at 8 bytes each
MAX_COUNTED_CHARACTERS = 5_000_000_000
MAX_DRAWS = 1_000_000_000
MAX_RESAMPLED_STATISTICS = 100_000_000_000
MAX_REPORTED_SCORES = 5_000_000  # more would not fit in a response
MAX_EXPLANATIONS = 10_000
MAX_EXPLAINED_NGRAMS = 5_000_000
MAX_EXPLAINED_NGRAMS_A_SEGMENT = 400_000


@dataclass(frozen=True)
class ScoringRequest:
    systems: Sequence[list[str]]  # [systems][segments] candidates
    references: Sequence[Sequence[str]]  # [segments][any number]
    metrics: Sequence[str] = ("bleu",)
    options: ScoreOptions = field(default_factory=ScoreOptions)
    per_segment: bool = False
    segment_indices: Sequence[int] = ()
    worst: int = 0
    explain: bool = False

    def __post_init__(self) -> None:
        self._check_texts()
        for metric in self.metrics:
            check_choice("metrics", metric, METRICS)
        self._check_selection()

    @cached_property
    def chosen_segments(self) -> list[int]:
        """The segments to report, or from which `worst` picks."""
        if self.segment_indices:
            return list(dict.fromkeys(self.segment_indices))
        if self.per_segment or self.worst or self.explain:
            return list(range(len(self.references)))
        return []

    @property
    def reported_count(self) -> int:
        """The segments that each system's scores come with, at most."""
        return min(len(self.chosen_segments), self.worst or len(self.references))

    def _check_texts(self) -> None:
        if not 1 <= len(self.systems) <= MAX_SYSTEMS:
            raise RequestError(
                Reason.TOO_LARGE if self.systems else Reason.INVALID_FIELD,
                f"systems must number from 1 to {MAX_SYSTEMS}, not {len(self.systems)}",
                "systems",
            )
        segments = len(self.references)
        for number, candidates in enumerate(self.systems, 1):
            if len(candidates) == segments:
                continue
            whose = f"system {number} has" if len(self.systems) > 1 else "there are"
            message = (
                f"{whose} {len(candidates)} candidates, but {segments} lists of references; each "
                "segment needs one of each"
            )
            if segments and all(len(texts) == len(candidates) for texts in self.references):
                message += ". These look like one list for each file: pass zip(*references)"
            raise invalid("references", message)
        if not segments:
            raise invalid("references", "there is nothing to score: the corpus has no segments")

    def _check_selection(self) -> None:
        segments = len(self.references)
        for index in self.segment_indices:
            if not 0 <= index < segments:
                message = f"segment_indices must be from 0 to {segments - 1}, not {index}"
                raise invalid("segment_indices", message)
        if self.worst < 0:
            raise invalid("worst", f"worst must be at least 0, not {self.worst}")


def check_corpora(
    request: ScoringRequest, corpora: Sequence[Corpus], metrics: Collection[Metric]
) -> None:
    systems, segments = len(corpora), len(request.references)
    resamples, width = request.options.resamples_for(systems), sum(m.width for m in metrics)
    reported = systems * request.reported_count
    if request.explain:
        check("explain", reported, MAX_EXPLANATIONS, "segments over all systems", "choose fewer")
    fewer = "ask for fewer segments, systems or metrics"
    check("per_segment", reported * len(metrics), MAX_REPORTED_SCORES, "scores", fewer)

    rows = systems * (segments + resamples) + len(corpora[0].references.texts)
    fewer = "ask for fewer systems, metrics or resamples, or a lower order"
    check("", rows * width, MAX_STATISTICS, "counts in memory", fewer)
    draws = segments * resamples
    check("resamples", draws, MAX_DRAWS, "draws (segments times resamples)", "ask for fewer")
    check("resamples", draws * systems * width, MAX_RESAMPLED_STATISTICS, "additions", fewer)
    check_counting(corpora, metrics)


def check_counting(corpora: Sequence[Corpus], metrics: Collection[Metric]) -> None:
    """Each system reads all the references again, once for each order of each metric."""
    # An empty text has a cost too.
    sides = [side for corpus in corpora for side in (corpus.candidates, corpus.references)]
    size = sum(side.characters + len(side.texts) for side in sides) * sum(m.orders for m in metrics)
    advice = "send fewer systems or references, or ask for a lower order"
    check("", size, MAX_COUNTED_CHARACTERS, "steps (characters times n-gram orders)", advice)


def check_explaining(
    request: ScoringRequest, corpora: Sequence[Corpus], indices: Sequence[Sequence[int]]
) -> None:
    """For each system, a corpus of just its segments to explain, and their indices."""
    options, total = request.options, 0
    unit, advice = "n-grams (words times max_order)", "choose fewer segments, or a lower order"
    for corpus, chosen in zip(corpora, indices, strict=True):
        matches = corpus.matches(options.words, order=0)
        lengths = matches.candidate_lengths
        words = lengths + np.bincount(matches.segment_of, matches.reference_lengths, len(chosen))
        # Blank references are listed too.
        words = np.add(words, [len(request.references[index]) for index in chosen])
        ngrams = words * np.clip(lengths, 1, options.max_order)
        most = int(ngrams.max(initial=0))
        check("explain", most, MAX_EXPLAINED_NGRAMS_A_SEGMENT, f"{unit} in a segment", advice)
        total += int(ngrams.sum())
    check("explain", total, MAX_EXPLAINED_NGRAMS, unit, advice)


def check(field: str, size: int, most: int, unit: str, advice: str) -> None:
    if size > most:
        message = f"needs {size:,} {unit}, and the limit is {most:,}; {advice}"
        raise RequestError(Reason.TOO_LARGE, f"{field or 'the request'} {message}", field)
