"""Draws latency against load, beside the throughput and the failures that explain it."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Sequence
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from livebeam.files import FileError, display_name
from livebeam.load_testing.statistics import PERCENTILES, BaseSummary
from livebeam.load_testing.workload import Concurrency, Rate, Sessions, size_of
from livebeam.sdk.errors import InvalidRequestError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg", ".pdf")
# Loads that span this factor, such as 1 2 4 8 16, would crowd a linear axis's left end.
_LOG_SPAN = 10
_AXES = {Concurrency: "streams", Rate: "arrivals a second", Sessions: "sessions"}


def check_plottable(path: str) -> None:
    """Fails before the runs, which may be long, where saving the plot would fail after them."""
    file, name = Path(path), display_name(path)
    if file.suffix.lower() not in _SUFFIXES:
        raise InvalidRequestError(f"--plot must end in {' or '.join(_SUFFIXES)}, unlike {name}")
    if not file.parent.is_dir():
        raise FileError(f"cannot write {name}: its folder does not exist")
    if file.is_dir():
        raise FileError(f"cannot write {name}: it is a folder")
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        raise FileError(f"cannot write {name}: permission denied")
    if find_spec("matplotlib") is None:
        raise InvalidRequestError("--plot needs matplotlib: run `pip install matplotlib`")


def render_plot(summaries: Sequence[BaseSummary], path: str) -> bytes:
    """In the format that the path's extension names."""
    image = io.BytesIO()
    draw(summaries).savefig(image, format=Path(path).suffix[1:].lower(), dpi=120)
    return image.getvalue()


def draw(summaries: Sequence[BaseSummary]) -> Figure:
    # A bare Figure, unlike pyplot, looks for no display.
    from matplotlib.figure import Figure

    runs = sorted(summaries, key=_load)
    loads = [_load(run) for run in runs]

    def series(figure: str, scale: float = 1) -> list[float]:
        values = map(attrgetter(figure), runs)
        return [math.nan if value is None else scale * value for value in values]

    figure = Figure(figsize=(12, 6.5), layout="constrained")
    keys, rate = list(runs[0].LATENCIES), next(iter(runs[0].RATES))
    panels = figure.subplot_mosaic([[*keys[:2], "throughput"], [*keys[2:], "failed"]])
    for key, title in runs[0].LATENCIES.items():
        for percentile, marker in zip(PERCENTILES, "os^", strict=True):
            panels[key].plot(loads, series(f"{key}.{percentile}"), marker=marker, label=percentile)
        panels[key].set(title=f"Time {title}", ylabel="milliseconds")
        panels[key].legend()
    panels["throughput"].plot(loads, series(rate), "o-", color="black")
    panels["throughput"].set(title="Throughput", ylabel=runs[0].RATES[rate])
    panels["failed"].plot(loads, series("failed_share", 100), "o-", color="C3", clip_on=False)
    panels["failed"].set(title="Failures", ylabel="% of those sent")

    for panel in panels.values():
        if loads[-1] >= _LOG_SPAN * loads[0]:
            panel.set_xscale("log")
        # Ticks mark the runs, and a star those whose figures may be the generator's own.
        panel.set_xticks(loads, [f"{_load(run):g}{'*' * run.generator_limited}" for run in runs])
        panel.minorticks_off()
        panel.set_xlabel(_AXES[type(runs[0].load)])
        highest = panel.dataLim.ymax  # not finite in a panel with no samples
        panel.set_ylim(0, max(1, 1.08 * highest) if math.isfinite(highest) else 1)
        panel.grid(alpha=0.3)
    if any(run.generator_limited for run in runs):
        figure.supxlabel("* The load generator may have been the bottleneck.", fontsize="medium")
    return figure


def _load(summary: BaseSummary) -> float:
    return size_of(summary.load)
