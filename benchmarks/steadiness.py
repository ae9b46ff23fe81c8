"""BLEU against lag and erasure, for greedy search, the lag dial and plain beams.

python -m benchmarks.steadiness [--languages de fr] [--plot FILE]

It drives the engine's scheduler directly, so that no step's beam can be merged away.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from os.path import commonprefix
from pathlib import Path
from typing import Any

import sacrebleu

from benchmarks.data import MODEL, parser_for, print_table, quality_set
from benchmarks.segments import segments_of
from livebeam_server.engine.loading import LoadedModel, load
from livebeam_server.engine.messages import Found, Progress, Segment
from livebeam_server.engine.scheduler import Scheduler
from livebeam_server.service.cores import usable_cores
from livebeam_server.service.settings import parse_settings

SEARCHES: dict[str, dict[str, Any]] = {
    "greedy": {"beam_width": 1},
    "max_lag 1": {"beam_width": 4, "preset": "live", "max_lag": 1},
    "live": {"beam_width": 4, "preset": "live"},
    "taper 0.1": {"beam_width": 4, "preset": "live", "max_lag": 16, "margin_taper": 0.1},
    "width 4": {"beam_width": 4},
    "width 5": {"beam_width": 5},
    "width 10": {"beam_width": 10},
}
Tokens = tuple[int, ...]


def shared(sequences: Sequence[Tokens]) -> int:
    return len(commonprefix(sequences))  # noqa: RUF071 (by items, as meant)


@dataclass
class Watcher:
    """Follows one search's display in tokens, which it rebuilds from the trace."""

    erased: int = 0
    lag: int = 0
    _best: Tokens = ()
    _settled: int = 0
    _latest: list[Tokens] = field(default_factory=lambda: [()])
    _by_log_prob: dict[float, Tokens] = field(default_factory=dict)

    def see_step(self, progress: Progress) -> None:
        ((step, trace),) = progress.trace
        self._latest = [(*self._latest[one.parent], one.token) for one in trace]
        for one, tokens in reversed(list(zip(trace, self._latest, strict=True))):
            self._by_log_prob[one.log_prob] = tokens
        self.see(step, [self._by_log_prob[shown.log_prob] for shown in progress.beam])

    def see(self, step: int, beam: list[Tokens]) -> None:
        self.erased += len(self._best) - shared([self._best, beam[0]])
        self.lag += sum(step - place for place in range(self._settled + 1, shared(beam) + 1))
        self._best, self._settled = beam[0], max(self._settled, shared(beam))


def watch(loaded: LoadedModel, segments: list[Segment]) -> Iterator[tuple[int, Found, Watcher]]:
    scheduler, watchers = Scheduler(loaded, 144), [Watcher() for _ in segments]
    for index, segment in enumerate(segments):
        scheduler.submit(replace(segment, id=index, call=0))
    while not scheduler.idle:
        report = scheduler.step()
        for progress in report.progress:
            watchers[progress.id].see_step(progress)
        for index, result in report.outcomes.items():
            assert isinstance(result, Found), result
            watchers[index].see(result.steps, [tuple(result.hypotheses[0].tokens)])
            yield index, result, watchers[index]


@dataclass
class Figures:
    bleu: float
    erasure: float
    lag: float
    rows: float


def measure(
    loaded: LoadedModel, sources: list[str], references: list[str], language: str, asked: Any
) -> Figures:
    segments = segments_of(loaded, sources, language, asked, traced=True)
    _, results, watchers = zip(
        *sorted(watch(loaded, segments), key=lambda one: one[0]), strict=True
    )
    tokens = sum(len(result.hypotheses[0].tokens) for result in results)
    written = (loaded.vocabulary.text(result.hypotheses[0].tokens) for result in results)
    texts = [text.decode(errors="ignore").strip() for text in written]  # drops UNKNOWN_PIECE
    return Figures(
        sacrebleu.corpus_bleu(texts, [references]).score,
        sum(watcher.erased for watcher in watchers) / tokens,
        sum(watcher.lag for watcher in watchers) / tokens,
        sum(result.rows for result in results) / len(results),
    )


def plot(figures: dict[str, dict[str, Figures]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    panels = figure.subplots(1, len(figures), squeeze=False)[0]
    for panel, (language, points) in zip(panels, figures.items(), strict=True):
        for label, plain, style in (
            ("greedy and the dial", False, "o-"),
            ("plain beams", True, "s"),
        ):
            own = {name: one for name, one in points.items() if name.startswith("width") == plain}
            panel.plot(
                [p.lag for p in own.values()], [p.bleu for p in own.values()], style, label=label
            )
            for name, point in own.items():
                offset = (-36, -3) if name == "width 4" else (6, -9)  # width 5 is close behind
                where = {"xytext": offset, "textcoords": "offset points", "fontsize": 8}
                panel.annotate(name, (point.lag, point.bleu), **where)
        title = {"de": "English to German", "fr": "English to French"}[language]
        panel.set(title=title, xlabel="lag (steps)", ylabel="BLEU")
        panel.margins(0.14)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--languages", nargs="+", choices=["de", "fr"], default=["de", "fr"])
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--searches", nargs="+", choices=SEARCHES, default=list(SEARCHES))
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder for the figures, so a run can resume")
    args = parser.parse_args()
    loaded = load(parse_settings(["--threads", str(args.threads)]).models[MODEL])
    figures: dict[str, dict[str, Figures]] = {language: {} for language in args.languages}
    for language, name in product(args.languages, args.searches):
        kept = args.keep and args.keep / f"{language} {name}.json"
        if kept and kept.exists():
            figures[language][name] = Figures(**json.loads(kept.read_text()))
            continue
        texts = quality_set(args.data), quality_set(args.data, language)
        figures[language][name] = measure(loaded, *texts, language, SEARCHES[name])
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_text(json.dumps(asdict(figures[language][name])))
    print_table(
        ["language", "search", "BLEU", "erasure", "lag", "rows a sentence"],
        (
            [language, name, f"{f.bleu:.2f}", f"{f.erasure:.2f}", f"{f.lag:.1f}", f"{f.rows:.0f}"]
            for language, points in figures.items()
            for name, f in points.items()
        ),
    )
    if args.plot:
        plot(figures, args.plot)


if __name__ == "__main__":
    main()
