"""A load test's summaries as tables for people, and as JSON for programs."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from livebeam.load.statistics import LATENCIES, PERCENTILES, Summary
from livebeam.load.thresholds import Threshold, misses
from livebeam.load.workload import Workload

_COUNTS = ("sent", "completed", "cancelled", "failed")
_RATES = {
    "requests_per_second": "requests/s",
    "tokens_per_second": "tokens/s",
    "updates_per_second": "updates/s",
}
_COLUMNS = (*PERCENTILES, "max")


def as_json(workload: Workload, summaries: Sequence[Summary], thresholds: list[Threshold]) -> str:
    runs = [
        asdict(summary) | {"missed_thresholds": list(map(asdict, misses(summary, thresholds)))}
        for summary in summaries
    ]
    settings = vars(workload) | {"sources": len(workload.sources)}
    settings["options"] = {
        name: value for name, value in sorted(workload.options.items()) if value is not None
    }
    return json.dumps({"workload": settings, "runs": runs}, indent=2) + "\n"


def as_tables(summaries: Sequence[Summary]) -> str:
    tables = [_throughput(summaries), _latencies(summaries)]
    if any(summary.errors for summary in summaries):
        tables.append(_errors(summaries))
    return "\n".join(tables)


def _throughput(summaries: Sequence[Summary]) -> str:
    rows = [["load", "seconds", *_COUNTS, *_RATES.values()]]
    for summary in summaries:
        counts = [str(getattr(summary, name)) for name in _COUNTS]
        rates = [_number(getattr(summary, name)) for name in _RATES]
        rows.append([str(summary.load), _number(summary.seconds), *counts, *rates])
    return _aligned(rows, labels=1)


def _latencies(summaries: Sequence[Summary]) -> str:
    rows = [["milliseconds", "load", *_COLUMNS, "samples"]]
    for key, title in LATENCIES.items():
        for index, summary in enumerate(summaries):
            times = getattr(summary, key)
            cells = [_number(getattr(times, column)) for column in _COLUMNS]
            rows.append(["" if index else title, str(summary.load), *cells, str(times.count)])
    return _aligned(rows, labels=2)


def _errors(summaries: Sequence[Summary]) -> str:
    rows = [
        [status, str(summary.load), str(count)]
        for summary in summaries
        for status, count in summary.errors.items()
    ]
    return _aligned([["status", "load", "failed"], *rows], labels=2)


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2f}" if 0 < value < 1 else f"{value:.1f}"


def _aligned(rows: list[list[str]], labels: int) -> str:
    """The first `labels` columns are set left, and the numbers after them right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    line = "  ".join(f"{{:{'<' if i < labels else '>'}{width}}}" for i, width in enumerate(widths))
    return "".join(line.format(*row) + "\n" for row in rows)
