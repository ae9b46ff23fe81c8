"""What to score, checked before any work is done. scoring.proto says what each field means."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.scoring.metrics import METRICS
from livebeam_server.scoring.options import ScoreOptions, check_choice, invalid

MAX_SYSTEMS = 100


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
