"""A load test's summaries as tables for people, and as JSON for programs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from livebeam.load_testing.statistics import PERCENTILES, BaseSummary, SessionSummary
from livebeam.load_testing.thresholds import Threshold, misses

_COLUMNS = (*PERCENTILES, "max")


def as_json(
    settings: Mapping[str, Any],
    summaries: Sequence[BaseSummary],
    thresholds: list[Threshold],
    **findings: object,
) -> str:
    runs = [
        asdict(summary)
        | {
            "missed_thresholds": list(map(asdict, misses(summary, thresholds))),
            "too_few_samples": summary.too_few_samples(),
        }
        for summary in summaries
    ]
    given = {name: value for name, value in settings["options"].items() if value is not None}
    workload = {**settings, "options": dict(sorted(given.items()))}
    return json.dumps({"workload": workload, "runs": runs, **findings}, indent=2) + "\n"


def as_tables(summaries: Sequence[BaseSummary]) -> str:
    tables = [_throughput(summaries), _latencies(summaries)]
    if any(summary.errors for summary in summaries):
        tables.append(_errors(summaries))
    return "\n".join(tables)


def _throughput(summaries: Sequence[BaseSummary]) -> str:
    rows = [["load", "seconds", *summaries[0].COUNTS, *summaries[0].RATES.values()]]
    for summary in summaries:
        counts = [str(getattr(summary, name)) for name in summary.COUNTS]
        rates = [_number(getattr(summary, name)) for name in summary.RATES]
        rows.append([str(summary.load), _number(summary.seconds), *counts, *rates])
    return _aligned(rows, labels=1)


def _latencies(summaries: Sequence[BaseSummary]) -> str:
    rows = [["milliseconds", "load", *_COLUMNS, "samples"]]
    for key, title in summaries[0].LATENCIES.items():
        is_sampled = any(getattr(summary, key).count for summary in summaries)
        if isinstance(summaries[0], SessionSummary) and not is_sampled:
            continue  # the sessions had no such track
        for index, summary in enumerate(summaries):
            times = getattr(summary, key)
            cells = [_number(getattr(times, column)) for column in _COLUMNS]
            rows.append(["" if index else title, str(summary.load), *cells, str(times.count)])
    return _aligned(rows, labels=2)


def _errors(summaries: Sequence[BaseSummary]) -> str:
    rows = [
        [reason, str(summary.load), str(count)]
        for summary in summaries
        for reason, count in summary.errors_by_reason.items()
    ]
    return _aligned([["reason", "load", "failed"], *rows], labels=2)


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2f}" if 0 < value < 1 else f"{value:.1f}"


def _aligned(rows: list[list[str]], labels: int) -> str:
    """The first `labels` columns are set left, and the numbers after them right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    line = "  ".join(f"{{:{'<' if i < labels else '>'}{width}}}" for i, width in enumerate(widths))
    return "".join(line.format(*row) + "\n" for row in rows)
