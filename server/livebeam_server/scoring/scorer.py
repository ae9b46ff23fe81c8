"""One scoring job from start to finish: count, sum, resample, and report on segments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.scoring import bootstrap
from livebeam_server.scoring.corpus import Corpus, References, Texts
from livebeam_server.scoring.doubts import Doubt, find_doubts
from livebeam_server.scoring.explanation import Explanation, explain
from livebeam_server.scoring.job import Job
from livebeam_server.scoring.metrics import METRICS
from livebeam_server.scoring.metrics.base import Figures, Metric
from livebeam_server.scoring.ngrams import Ints

# An explanation has an entry for each n-gram, so its size follows the text's times the order.
MAX_EXPLAINED_SIZE = 20_000_000


@dataclass
class Score:
    """Mirrors livebeam.v1.MetricScore. `figures` holds its numbers, by field."""

    metric: str
    signature: str
    figures: dict[str, Any]
    interval: bootstrap.Interval | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class SegmentReport:
    index: int
    scores: list[Score]
    explanation: Explanation | None


@dataclass(frozen=True)
class Report:
    """One system's results. Its segments are computed as they are read."""

    scores: list[Score]
    segments: Iterator[SegmentReport]
    doubts: list[Doubt]


def score(job: Job) -> list[Report]:
    """A report for each system."""
    settings = job.settings
    metrics = {name: METRICS[name](settings) for name in job.metrics}
    references = References(job.references, settings.normalize)
    job.check_size(len(references.texts), sum(metric.width for metric in metrics.values()))
    corpora = [Corpus(Texts(system, settings.normalize), references) for system in job.systems]
    # For each system and metric: [segments, width].
    tables = [
        {name: metric.statistics(corpus) for name, metric in metrics.items()} for corpus in corpora
    ]

    resamples = settings.resamples_for(len(corpora))
    counts = set(references.counts)
    context: dict[str, object] = {"nrefs": counts.pop() if len(counts) == 1 else "var"}
    if resamples:
        context |= {"bs": resamples, "seed": settings.seed}
    reports = []
    for corpus, candidates, table in zip(corpora, job.systems, tables, strict=True):
        figures = {
            name: metric.figures(table[name].sum(axis=0, keepdims=True))
            for name, metric in metrics.items()
        }
        scores = [
            Score(name, _signature(metric, context), _row(figures[name], 0))
            for name, metric in metrics.items()
        ]
        doubts = list(find_doubts(corpus, settings, figures, resampled=resamples > 0))
        reports.append(Report(scores, _report_segments(job, candidates, corpus, table), doubts))
    if resamples:
        _add_uncertainty(reports, metrics, tables, resamples, settings.seed)
    return reports


def _add_uncertainty(
    reports: list[Report],
    metrics: dict[str, Metric],
    tables: list[dict[str, Ints]],
    resamples: int,
    seed: int,
) -> None:
    ordered = [table[name] for name in metrics for table in tables]
    sums = iter(bootstrap.resample(ordered, resamples, seed))
    for position, metric in enumerate(metrics.values()):
        scores = [report.scores[position] for report in reports]
        samples = [metric.figures(next(sums))["score"].astype(float) for _ in reports]
        for system, (result, sample) in enumerate(zip(scores, samples, strict=True)):
            result.interval = bootstrap.confidence_interval(sample)
            if system > 0:
                difference = result.figures["score"] - scores[0].figures["score"]
                result.p_value = bootstrap.p_value(sample, samples[0], difference)


def _report_segments(
    job: Job, candidates: list[str], corpus: Corpus, table: dict[str, Ints]
) -> Iterator[SegmentReport]:
    indices = job.chosen_segments
    if not indices:
        return
    settings = job.settings
    if settings.effective_order is None:
        settings = replace(settings, effective_order=True)
    names = dict.fromkeys([*job.metrics, *(METRICS if job.explain else ())])
    metrics = {name: METRICS[name](settings) for name in names}
    if job.worst:
        first = job.metrics[0]
        indices = _weakest(indices, metrics[first], table[first], corpus)[: job.worst]

    rows = {name: table[name][indices] for name in table}
    if job.explain:
        rows = _rows_for_explaining(job, candidates, indices, metrics)
    figures = {name: metric.figures(rows[name]) for name, metric in metrics.items()}
    signature = cache(lambda name, count: _signature(metrics[name], {"nrefs": count}))
    for row, index in enumerate(indices):
        count = corpus.references.counts[index]
        scores = {
            name: Score(name, signature(name, count), _row(figures[name], row)) for name in metrics
        }
        explanation = None
        if job.explain:
            bleu = scores["bleu"].figures
            outcome = bleu["score"], bleu["brevity_penalty"], bleu["reference_length"]
            explanation = explain(candidates[index], job.references[index], settings, *outcome)
        yield SegmentReport(index, list(scores.values()), explanation)


def _weakest(indices: Sequence[int], metric: Metric, table: Ints, corpus: Corpus) -> list[int]:
    """Lowest score first. A segment with no reference cannot be judged, and is left out."""
    judged = [index for index in indices if corpus.references.of(index) != [""]]
    scores = metric.figures(table[judged])["score"]
    return [judged[position] for position in np.argsort(scores, kind="stable")]


def _rows_for_explaining(
    job: Job, candidates: list[str], indices: Sequence[int], metrics: dict[str, Metric]
) -> dict[str, Ints]:
    """Every metric's statistics, for just these segments."""
    form = job.settings.normalize
    corpus = Corpus(
        Texts([candidates[index] for index in indices], form),
        References([job.references[index] for index in indices], form),
    )
    characters = sum(map(len, (*corpus.candidates.texts, *corpus.references.texts)))
    limit = MAX_EXPLAINED_SIZE // (job.settings.max_order * len(job.systems))
    if characters > limit:
        raise RequestError(
            Reason.TOO_LARGE,
            f"the segments to explain have {characters:,} characters, and the limit is {limit:,} "
            "for each system; choose fewer",
            "explain",
        )
    return {name: metric.statistics(corpus) for name, metric in metrics.items()}


def _row(figures: Figures, row: int) -> dict[str, Any]:
    return {field: values[row].tolist() for field, values in figures.items()}


def _signature(metric: Metric, context: dict[str, object]) -> str:
    parts = context | metric.signature()
    if metric.settings.normalize:
        parts["norm"] = metric.settings.normalize
    parts["livebeam"] = _version()
    return "|".join(
        f"{key}:{('no', 'yes')[value] if isinstance(value, bool) else value}"
        for key, value in parts.items()
    )


@cache
def _version() -> str:
    return version("livebeam")
