"""`livebeam evaluate`: translates a test set with several settings, and scores each."""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from livebeam.commands.connection import add_connection_arguments, connect
from livebeam.commands.evaluate.sweep import Sweep, heading, parse_sweep, settings_of, spelt
from livebeam.commands.n_best import Shortfalls, entries_of
from livebeam.commands.options import (
    add_encoding_argument,
    add_translation_arguments,
    translation_options,
)
from livebeam.commands.output_file import OutputFile
from livebeam.commands.progress import LineTally
from livebeam.commands.reporting import ExitCode, json_line, one_line, report, write
from livebeam.commands.score import display as display
from livebeam.commands.score import read_segments
from livebeam.commands.score.options import (
    add_scoring_arguments,
    compare,
    positive_number,
    report_score_warnings,
)
from livebeam.files import FileError, display_name
from livebeam.sdk.blank import refuses_blank
from livebeam.sdk.errors import LivebeamError

if TYPE_CHECKING:
    from livebeam import Client
    from livebeam.sdk.scoring import Scores


_DESCRIPTION = """\
Translate a test set and score it, with speed beside quality. Each file has one line for each
segment. Several settings get confidence intervals, and p-values against the first.
With --n-best, an oracle's score shows what reranking could gain. --seed also fixes samples."""
_EXAMPLES = """\
examples:
  livebeam evaluate reference.de.txt -i source.en.txt --to de
  livebeam evaluate reference.de.txt -i source.en.txt --to de --beam-width 1 4 10 -m bleu chrf
  livebeam evaluate reference.de.txt -i source.en.txt --to de --sweep length-penalty=0,0.6,1
  livebeam evaluate reference.de.txt -i source.en.txt --to de --n-best 8 --sweep beam-groups=1,4
  livebeam evaluate reference.de.txt -i source.en.txt --to de --no-split --keep out --json"""
_SEED = 12345  # as for the resamples
_LOWER_IS_BETTER = ("ter", "wer")
_PAIRS_A_CALL = 2000


@dataclass
class _Trial:
    """The test set with one setting."""

    beam_width: int
    swept: dict[str, Any]  # the other options that differ between runs
    wants_oracle: bool
    candidates: list[str] = field(default_factory=list)
    n_best: list[list[str]] = field(default_factory=list)  # for each line
    oracle: dict[str, float] = field(default_factory=dict)  # by metric
    tokens: int = 0
    seconds: float = 0.0
    failed_lines: int = 0

    @property
    def labels(self) -> dict[str, str]:
        swept = {heading(option): spelt(value) for option, value in self.swept.items()}
        return {"width": str(self.beam_width), **swept}

    @property
    def name(self) -> str:
        return ", ".join(map(" ".join, self.labels.items()))

    @property
    def file_name(self) -> str:
        return "_".join(map("-".join, self.labels.items())) + ".txt"


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "evaluate",
        help="translate a test set and score it, with several settings",
        usage="%(prog)s REF [REF ...] -i SOURCE [--to LANGUAGE] [--beam-width K [K ...]] [options]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
    )
    group = parser.add_argument_group("test set")
    group.add_argument("references", nargs="+", metavar="REF", help="a file of references")
    group.add_argument(
        "-i", "--input", required=True, metavar="SOURCE|-", help="the lines to translate"
    )
    add_encoding_argument(group)
    group.add_argument(
        "--beam-width",
        dest="beam_widths",
        nargs="+",
        action="extend",
        type=positive_number,
        metavar="K",
        help="the widths to compare (default: the server's)",
    )
    group.add_argument(
        "--sweep",
        action="append",
        type=parse_sweep,
        metavar="OPTION=A,B,...",
        help="the values of any search option to compare (repeatable, for every combination)",
    )
    group.add_argument(
        "--concurrency",
        type=positive_number,
        metavar="N",
        help="lines to translate at once (default: 64)",
    )
    add_scoring_arguments(parser).add_argument(
        "--keep", type=Path, metavar="FOLDER", help="save translations as FOLDER/width-K.txt"
    )
    unsuited = ("alignments", "segment_prefixes", "likely_words")
    add_translation_arguments(parser, without=("beam_width", "seed", *unsuited))
    add_connection_arguments(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    (sources,), references = read_segments([args.input], args.references, args.encoding)
    options: dict[str, Any] = dict(translation_options(args))
    options["seed"] = _SEED if args.seed is None else args.seed
    if args.keep:
        _make_folder(args.keep)
    with connect(args) as client:
        runs, language = _rehearse(client, args, options)
        # Their names are checked before the long work.
        files = [args.keep and OutputFile(args.keep / one.file_name, args) for one in runs]
        for one, file in zip(runs, files, strict=True):
            _translate(client, args, options, sources, one)
            if file:
                with file:
                    file.write("".join(f"{candidate}\n" for candidate in one.candidates))
                    if not one.failed_lines:
                        file.commit()
        systems = [(one.name, one.candidates) for one in runs]
        results = compare(client, args, systems, references, target_language=language)
        for one in runs:
            if one.wants_oracle:
                one.oracle = _oracle_scores(client, args, one.n_best, references, language)
    write(_json(runs, results) if args.format == "json" else _text(runs, results, args.width))
    report_score_warnings(args, results)
    return ExitCode.FAILED if any(one.failed_lines for one in runs) else ExitCode.OK


def _rehearse(
    client: Client, args: argparse.Namespace, options: dict[str, Any]
) -> tuple[list[_Trial], str]:
    """Meets a bad option before the long work, and learns the widths and the target language."""
    widths = [Sweep("beam_width", args.beam_widths)] if args.beam_widths else []
    runs: dict[str, _Trial] = {}
    for setting in settings_of([*widths, *(args.sweep or ())]):
        result = client.translate("Hello.", **options | setting).results[0]
        swept = {option: value for option, value in setting.items() if option != "beam_width"}
        one = _Trial(result.search.beam_width, swept, wants_oracle=result.search.n_best > 1)
        runs[one.name] = one
    language = result.text_options.target_language
    compare(client, args, [("", ["a"])], [["a"]], target_language=language)
    return list(runs.values()), language


def _translate(
    client: Client,
    args: argparse.Namespace,
    options: dict[str, Any],
    sources: list[str],
    one: _Trial,
) -> None:
    from livebeam.v1.decoding_pb2 import WARNING_KIND_TRUNCATED, WARNING_KIND_UNREADABLE_CHARACTERS

    problems = {
        WARNING_KIND_TRUNCATED: "were cut at --max-tokens",
        WARNING_KIND_UNREADABLE_CHARACTERS: "have characters that the model cannot read",
    }
    lines: dict[str, list[int]] = {}
    shortfalls = Shortfalls(one.name)
    options = options | one.swept | {"beam_width": one.beam_width}
    if args.concurrency:
        options["concurrency"] = args.concurrency
    with LineTally(len(sources)) as tally:
        start = time.perf_counter()
        outcomes = client.translate_many(sources, return_exceptions=True, **options)
        with closing(outcomes):
            for outcome in outcomes:
                runners_up = []
                if isinstance(outcome, LivebeamError) and refuses_blank(outcome):
                    one.candidates.append(sources[tally.line - 1])
                elif isinstance(outcome, LivebeamError):
                    tally.fail(outcome)
                    one.failed_lines += 1
                    one.candidates.append("")
                else:
                    one.candidates.append(one_line(outcome.text))
                    one.tokens += sum(result.output_token_count for result in outcome.results)
                    for kind in problems.keys() & {warning.kind for warning in outcome.warnings}:
                        lines.setdefault(problems[kind], []).append(tally.line)
                    runners_up = [one_line(entry.text) for entry in entries_of(outcome.results)[1:]]
                    for result in () if args.quiet else outcome.results:
                        shortfalls.add(result, tally.line)
                one.n_best.append([one.candidates[-1], *runners_up])
                tally.advance()
        one.seconds = time.perf_counter() - start
    shortfalls.close()
    for problem, numbers in () if args.quiet else lines.items():
        share = f"{len(numbers)} of {len(sources)} lines"
        report(f"warning: {one.name}: {share} {problem}; the first is line {numbers[0]}")


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"cannot write in {display_name(str(folder))}: {error.strerror}") from None


def _text(runs: Sequence[_Trial], results: Sequence[Scores], digits: int) -> str:
    labels = [[*runs[0].labels, "seconds", "lines/s", "tokens/s"]]
    for one in runs:
        rates = f"{len(one.candidates) / one.seconds:.1f}", f"{one.tokens / one.seconds:.0f}"
        labels.append([*one.labels.values(), f"{one.seconds:.1f}", *rates])
    metrics = next((list(one.oracle) for one in runs if one.oracle), [])
    oracles = [[f"oracle {metric}" for metric in metrics]]
    for one in runs:
        oracles.append([f"{one.oracle[name]:.{digits}f}" if one.oracle else "" for name in metrics])
    table = display.comparison(results, digits, labels, oracles)
    return f"{table}\n{display.signatures(results[0])}"


def _json(runs: Sequence[_Trial], results: Sequence[Scores]) -> str:
    """As `score` writes it, with each system's settings, speed and oracle added."""
    systems = [
        json.loads(json_line(scores.message))
        | {
            "beamWidth": one.beam_width,
            "swept": one.swept,
            "oracle": one.oracle,
            "seconds": one.seconds,
            "linesPerSecond": len(one.candidates) / one.seconds,
            "tokensPerSecond": one.tokens / one.seconds,
            "failedLines": one.failed_lines,
        }
        for one, scores in zip(runs, results, strict=True)
    ]
    return json.dumps({"systems": systems}) + "\n"


def _oracle_scores(
    client: Client,
    args: argparse.Namespace,
    n_best: Sequence[Sequence[str]],
    references: Sequence[Sequence[str]],
    language: str,
) -> dict[str, float]:
    """By metric: the corpus's score when each line takes the candidate that scores best alone."""
    unsampled = argparse.Namespace(**vars(args) | {"confidence": False, "paired_bs": False})

    def score(texts: Sequence[str], lines: Sequence[int], *, per_segment: bool = False) -> Scores:
        own = [references[line] for line in lines]
        options = {"target_language": language, "resamples": None, "per_segment": per_segment}
        return compare(client, unsampled, [("", texts)], own, **options)[0]

    pairs = [(text, line) for line, texts in enumerate(n_best) for text in dict.fromkeys(texts)]
    best: dict[str, dict[int, tuple[float, str]]] = {}  # by metric, then by line
    for start in range(0, len(pairs), _PAIRS_A_CALL):
        texts, lines = zip(*pairs[start : start + _PAIRS_A_CALL], strict=True)
        for segment in score(texts, lines, per_segment=True).segments:
            text, line = pairs[start + segment.index]
            for metric, own in segment.items():
                merit = -own.score if metric in _LOWER_IS_BETTER else own.score
                chosen = best.setdefault(metric, {})
                if line not in chosen or merit > chosen[line][0]:
                    chosen[line] = merit, text
    return {
        metric: score([text for _, text in chosen.values()], list(chosen))[metric].score
        for metric, chosen in best.items()
    }
