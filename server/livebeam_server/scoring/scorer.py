"""One scoring request from start to finish: count, sum, resample, and report on segments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from livebeam_server.scoring import bootstrap
from livebeam_server.scoring.corpus import Corpus, References, Texts
from livebeam_server.scoring.explanation import Explanation, explain
from livebeam_server.scoring.metrics import EXPLAINED_METRICS, METRICS
from livebeam_server.scoring.metrics.base import Figures, Metric
from livebeam_server.scoring.ngrams import Ints
from livebeam_server.scoring.request import (
    ScoringRequest,
    check_corpora,
    check_counting,
    check_explaining,
)
from livebeam_server.scoring.warnings import ScoreWarning, find_warnings

# By a metric's name: [segments, width].
Statistics = dict[str, Ints]


@dataclass
class MetricScore:
    """Mirrors the contract's message, as the next two do. `figures` holds its numbers, by field."""

    metric: str
    signature: str
    figures: dict[str, Any]
    interval: bootstrap.Interval | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class SegmentScores:
    index: int
    scores: list[MetricScore]
    explanation: Explanation | None


@dataclass(frozen=True)
class SystemScores:
    scores: list[MetricScore]
    segments: Iterator[SegmentScores]  # computed as they are read
    warnings: list[ScoreWarning]


def score(request: ScoringRequest) -> list[SystemScores]:
    options = request.options
    metrics = {name: METRICS[name](options) for name in request.metrics}
    references = References(request.references, options.normalize)
    corpora = [Corpus(Texts(system, options.normalize), references) for system in request.systems]
    check_corpora(request, corpora, metrics.values())
    statistics = [_count(corpus, metrics) for corpus in corpora]
    segments = _segments_of_all(request, references, statistics)

    resamples = options.resamples_for(len(corpora))
    counts = set(references.counts)
    shared: dict[str, object] = {"nrefs": counts.pop() if len(counts) == 1 else "var"}
    if resamples:
        shared |= {"bs": resamples, "seed": options.seed}
    systems = []
    for corpus, counted, own_segments in zip(corpora, statistics, segments, strict=True):
        figures = {
            name: metric.figures(counted[name].sum(axis=0, keepdims=True))
            for name, metric in metrics.items()
        }
        scores = [
            MetricScore(name, _signature(metric, shared), _row(figures[name], 0))
            for name, metric in metrics.items()
        ]
        warnings = list(find_warnings(corpus, options, figures, resampled=resamples > 0))
        systems.append(SystemScores(scores, own_segments, warnings))
    if resamples:
        _add_uncertainty(systems, metrics, statistics, resamples, options.seed)
    return systems


def _count(corpus: Corpus, metrics: dict[str, Metric]) -> Statistics:
    return {name: metric.statistics(corpus) for name, metric in metrics.items()}


def _add_uncertainty(
    systems: list[SystemScores],
    metrics: dict[str, Metric],
    statistics: list[Statistics],
    resamples: int,
    seed: int,
) -> None:
    ordered = [counted[name] for name in metrics for counted in statistics]
    sums = iter(bootstrap.resample(ordered, resamples, seed))
    for position, metric in enumerate(metrics.values()):
        scores = [system.scores[position] for system in systems]
        samples = [metric.figures(next(sums))["score"].astype(float) for _ in systems]
        for system, (result, sample) in enumerate(zip(scores, samples, strict=True)):
            result.interval = bootstrap.confidence_interval(sample)
            if system > 0:
                difference = result.figures["score"] - scores[0].figures["score"]
                result.p_value = bootstrap.p_value(sample, samples[0], difference)


def _segments_of_all(
    request: ScoringRequest, references: References, statistics: list[Statistics]
) -> list[Iterator[SegmentScores]]:
    """For each system. Their limits are checked at once, and the rest waits until they are read."""
    options = request.options
    if options.effective_order is None:
        options = replace(options, effective_order=True)
    names = [*request.metrics, *(EXPLAINED_METRICS if request.explain else ())]
    metrics = {name: METRICS[name](options) for name in names}
    indices = [request.chosen_segments] * len(statistics)
    if request.worst:
        first = request.metrics[0]
        # A segment with no reference cannot be judged.
        judged = [index for index in request.chosen_segments if references.of(index) != [""]]
        indices = [_weakest(judged, metrics[first], s[first])[: request.worst] for s in statistics]

    rows = ({n: s[n][own] for n in s} for s, own in zip(statistics, indices, strict=True))
    if request.explain:
        parts = [_part(request, *each) for each in zip(request.systems, indices, strict=True)]
        check_counting(parts, metrics.values())
        check_explaining(request, parts, indices)
        rows = (_count(part, metrics) for part in parts)
    return [
        _segments(request, references, metrics, *each)
        for each in zip(request.systems, indices, rows, strict=True)
    ]


def _weakest(indices: Sequence[int], metric: Metric, statistics: Ints) -> list[int]:
    """Worst first."""
    scores = metric.figures(statistics[indices])["score"] * (-1 if metric.lower_is_better else 1)
    return [indices[position] for position in np.argsort(scores, kind="stable")]


def _part(request: ScoringRequest, candidates: list[str], indices: Sequence[int]) -> Corpus:
    form = request.options.normalize
    return Corpus(
        Texts([candidates[index] for index in indices], form),
        References([request.references[index] for index in indices], form),
    )


def _segments(
    request: ScoringRequest,
    references: References,
    metrics: dict[str, Metric],
    candidates: list[str],
    indices: Sequence[int],
    rows: Statistics,
) -> Iterator[SegmentScores]:
    """`rows` are those of `indices` alone."""
    figures = {name: metric.figures(rows[name]) for name, metric in metrics.items()}
    signature = cache(lambda name, count: _signature(metrics[name], {"nrefs": count}))
    for row, index in enumerate(indices):
        count = references.counts[index]
        scores = {
            name: MetricScore(name, signature(name, count), _row(figures[name], row))
            for name in metrics
        }
        explanation = None
        if request.explain:
            bleu = scores["bleu"].figures
            outcome = bleu["score"], bleu["brevity_penalty"], bleu["reference_length"]
            texts = candidates[index], request.references[index]
            explanation = explain(*texts, request.options, *outcome)
        yield SegmentScores(index, list(scores.values()), explanation)


def _row(figures: Figures, row: int) -> dict[str, Any]:
    return {field: values[row].tolist() for field, values in figures.items()}


def _signature(metric: Metric, shared: dict[str, object]) -> str:
    parts = shared | metric.signature()
    if metric.options.normalize:
        parts["form" if "norm" in parts else "norm"] = metric.options.normalize
    parts["livebeam"] = _version()
    return "|".join(
        f"{key}:{('no', 'yes')[value] if isinstance(value, bool) else value}"
        for key, value in parts.items()
    )


@cache
def _version() -> str:
    return version("livebeam")
