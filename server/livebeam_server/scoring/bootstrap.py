"""Bootstrap resampling of segments: confidence intervals, and paired tests between systems."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from livebeam_server.scoring.ngrams import Floats, Ints

_WEIGHTS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    mean: float


def resample(statistics: Sequence[Ints], resamples: int, seed: int) -> list[Ints]:
    """For each [segments, width] array, its [resamples, width] sums over the same random draws."""
    segments = len(statistics[0])
    generator = np.random.default_rng(seed)
    # Floats multiply fast, and hold counts exactly.
    columns = np.concatenate(statistics, axis=1, dtype=float)
    sums = np.empty((resamples, columns.shape[1]), np.int64)
    step = max(1, _WEIGHTS_AT_ONCE // segments)
    for first in range(0, resamples, step):
        weights = np.empty((min(step, resamples - first), segments))
        for row in weights:
            row[:] = np.bincount(generator.integers(segments, size=segments), minlength=segments)
        sums[first : first + step] = weights @ columns
    return np.hsplit(sums, np.cumsum([each.shape[1] for each in statistics[:-1]], dtype=int))


def confidence_interval(scores: Floats) -> Interval:
    """Where the middle 95% of the resampled scores lie."""
    ordered, tail = np.sort(scores), len(scores) // 40
    return Interval(float(ordered[tail]), float(ordered[-1 - tail]), float(scores.mean()))


def p_value(scores: Floats, baseline_scores: Floats, observed_difference: float) -> float:
    """How often the resampled differences, centred on 0, reach the observed one."""
    differences = np.abs(scores - baseline_scores)
    # A tie counts, so a system is never found to differ from itself.
    reached = np.count_nonzero(differences - differences.mean() >= abs(observed_difference))
    return (int(reached) + 1) / (len(scores) + 1)
