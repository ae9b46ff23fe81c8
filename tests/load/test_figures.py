"""Statistics, thresholds, tables and the plot, from recordings that can be worked out on paper."""

import math
from array import array
from collections import Counter

import pytest

from livebeam.load_testing.plot import draw
from livebeam.load_testing.recording import Failure, Recording
from livebeam.load_testing.report import as_tables
from livebeam.load_testing.statistics import Distribution, summarize
from livebeam.load_testing.thresholds import Threshold, misses
from livebeam.load_testing.workload import Concurrency, Rate


def summary(load=None, seconds=2.0, **recorded):
    for name, value in recorded.items():
        if isinstance(value, list):
            recorded[name] = array("d", value)
    return summarize(Recording(load or Concurrency(4), seconds, **recorded))


def test_percentiles_are_by_nearest_rank():
    assert Distribution.of(range(200, 0, -1)) == Distribution(
        count=200, mean=100_500, p50=100_000, p95=190_000, p99=198_000, max=200_000
    )
    assert Distribution.of([3, 1, 2]) == Distribution(3, 2000, 2000, 3000, 3000, 3000)
    assert Distribution.of([]) == Distribution(0, None, None, None, None, None)


@pytest.mark.parametrize(
    ("recorded", "limited"),
    [
        ({"cpu_seconds": 1.0, "lag": [0.001] * 20}, False),
        ({"cpu_seconds": 1.9}, True),
        ({"cpu_seconds": 0.1, "seconds": 0.1}, False),
        ({"lag": [0.001] * 99 + [0.5]}, False),
        ({"lag": [0.001] * 90 + [0.02] * 10}, True),
    ],
)
def test_a_busy_or_late_generator_is_limited(recorded, limited):
    assert summary(**recorded).generator_limited is limited


@pytest.mark.parametrize(
    ("text", "fails", "missed"),
    [
        ("end_ms.p95=500", "above", []),
        ("end_ms.p95=499", "above", ["end_ms.p95 is 500, above its threshold of 499"]),
        ("requests_per_second=1", "below", []),
        ("completed=3", "below", ["completed is 2, below its threshold of 3"]),
        (
            "first_settled_ms.p50=9",
            "above",
            ["first_settled_ms.p50 has no samples to hold to its threshold of 9"],
        ),
    ],
)
def test_thresholds(text, fails, missed):
    run = summary(completed=2, end=[0.25, 0.5])
    assert list(map(str, misses(run, [Threshold.parse(text, fails)]))) == missed


def test_a_percentile_needs_five_samples_above_it():
    run = summary(first_update=[1] * 9, first_settled=[1] * 500, end=[1] * 100)
    assert run.too_few_samples() == [
        *(f"first_update_ms.{each}" for each in ("p50", "p95", "p99")),
        "end_ms.p99",
    ]


def test_tables():
    run = summary(
        Rate(2.5),
        sent=6,
        completed=3,
        cancelled=1,
        errors=Counter({Failure("RESOURCE_EXHAUSTED", "BUSY"): 2}),
        tokens=30,
        updates=41,
        first_update=[0.01, 0.02, 0.03],
        between_updates=[0.0005],
        end=[1.5],
    )
    assert as_tables([run]).splitlines() == [
        "load   seconds  sent  completed  cancelled  failed  requests/s  tokens/s  updates/s",
        "2.5/s      2.0     6          3          1       2         1.5      15.0       20.5",
        "",
        "milliseconds           load      p50     p95     p99     max  samples",
        "to first update        2.5/s    20.0    30.0    30.0    30.0        3",
        "to first settled text  2.5/s       -       -       -       -        0",
        "between updates        2.5/s    0.50    0.50    0.50    0.50        1",
        "to the end             2.5/s  1500.0  1500.0  1500.0  1500.0        1",
        "",
        "reason  load   failed",
        "BUSY    2.5/s       2",
    ]


def test_the_plot_has_latency_against_load_in_order():
    runs = [summary(Rate(8), end=[1, 3], lag=[1]), summary(Rate(2), end=[0.5]), summary(Rate(16))]
    panel = next(axes for axes in draw(runs).axes if axes.get_title() == "Time to the end")
    lines = {line.get_label(): line for line in panel.lines}
    assert list(lines["p50"].get_xdata()) == [2, 8, 16]
    assert list(lines["p50"].get_ydata()) == pytest.approx([500, 1000, math.nan], nan_ok=True)
    assert list(lines["p99"].get_ydata()) == pytest.approx([500, 3000, math.nan], nan_ok=True)
    assert [label.get_text() for label in panel.get_xticklabels()] == ["2", "8*", "16"]
