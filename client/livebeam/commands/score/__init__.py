"""`livebeam score`: scores files of candidates against files of references."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from livebeam.commands.connection import add_connection_arguments, connect
from livebeam.commands.options import add_encoding_argument
from livebeam.commands.reporting import ExitCode, json_line, table_row, write
from livebeam.commands.score import display as display
from livebeam.commands.score.options import (
    add_scoring_arguments,
    compare,
    positive_number,
    report_score_warnings,
)
from livebeam.files import FileError, display_name, read_aligned
from livebeam.sdk.errors import InvalidRequestError

if TYPE_CHECKING:
    from livebeam.sdk.scoring import MetricScore, Scores

_DESCRIPTION = """\
Score candidates against references, with sacreBLEU's numbers and main flags. Each file has one
line for each segment. An empty line among the references is an absent one."""
_EXAMPLES = """\
examples:
  livebeam score reference.de.txt -i candidates.de.txt -m bleu chrf
  livebeam score ref.A.txt ref.B.txt -i baseline.txt new.txt -l en-zh
  livebeam score reference.de.txt -i candidates.de.txt --worst 5 --explain
  livebeam translate --to de -i source.txt | livebeam score reference.de.txt -b -w 2"""


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "score",
        help="score candidates against references: BLEU, chrF and more",
        usage="%(prog)s REF [REF ...] -i CANDIDATES [CANDIDATES ...] [options]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
    )
    group = parser.add_argument_group("input")
    group.add_argument("references", nargs="+", metavar="REF", help="a file of references")
    group.add_argument(
        "-i",
        "--input",
        nargs="+",
        action="extend",
        metavar="CANDIDATES",
        help="a file for each system, the baseline first (default: standard input)",
    )
    group.add_argument(
        "-l",
        "--language-pair",
        "--to",
        dest="target_language",
        type=_target_language,
        metavar="PAIR",
        help="such as en-zh; the target language picks the tokenizer",
    )
    add_encoding_argument(group)
    group = add_scoring_arguments(parser)
    group.add_argument("-b", "--score-only", action="store_true", help="write only the numbers")
    group.add_argument("-sl", "--sentence-level", action="store_true", help="score each segment")
    group.add_argument(
        "--worst", type=positive_number, metavar="N", help="list the N weakest segments"
    )
    group.add_argument(
        "--explain",
        nargs="*",
        type=positive_number,
        metavar="LINE",
        help="show the n-grams behind these segments' scores (default: --worst's, or all)",
    )
    add_connection_arguments(parser, models=False)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if args.input is None and sys.stdin.isatty():
        raise InvalidRequestError("name the candidates' file with -i, or pipe them in")
    if args.score_only and (args.worst or args.explain is not None):
        raise InvalidRequestError("-b writes only numbers: leave out --worst and --explain")
    paths = args.input or ["-"]
    systems, references = read_segments(paths, args.references, args.encoding)
    for line in args.explain or ():
        if line > len(references):
            raise InvalidRequestError(f"--explain {line}: the last line is {len(references)}")

    with connect(args) as client:
        results = compare(
            client,
            args,
            list(zip(map(display_name, paths), systems, strict=True)),
            references,
            target_language=args.target_language,
            per_segment=args.sentence_level,
            segment_indices=[line - 1 for line in args.explain or ()],
            worst=args.worst,
            explain=args.explain is not None,
        )
    if args.score_only:
        write(_numbers(results, args.width, args.sentence_level, args.confidence))
    elif args.format == "json":
        from livebeam.v1.scoring_pb2 import ScoreResponse

        write(json_line(ScoreResponse(systems=[scores.message for scores in results])))
    else:
        write("\n".join(_sections(results, systems, args.width)))
    report_score_warnings(args, results)
    return ExitCode.OK


def read_segments(
    paths: Sequence[str], reference_paths: Sequence[str], encoding: str | None
) -> tuple[list[list[str]], list[list[str]]]:
    """The lines of each of `paths`, and each segment's references."""
    files = read_aligned([*paths, *reference_paths], encoding)
    if not files[0]:
        names = " and ".join(map(display_name, (paths[0], reference_paths[0])))
        raise FileError(f"there is nothing to score: {names} have no text")
    return files[: len(paths)], [list(texts) for texts in zip(*files[len(paths) :], strict=True)]


def _target_language(pair: str) -> str:
    """From en-zh, en-zh_TW or en-US-zh-Hans, and from zh or zh-CN alone."""
    if not re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8})*", pair):
        raise argparse.ArgumentTypeError(f"must be languages such as en-de, not {pair!r}")
    # Letter case is all that tells a language from a region.
    subtags = re.split("[-_]", pair.lower() if pair[:2].isupper() else pair)
    later = [subtag for subtag in subtags[1:] if re.fullmatch("[a-z]{2,3}", subtag)]
    return later[0] if later else subtags[0]


def _numbers(results: Sequence[Scores], digits: int, by_segment: bool, intervals: bool) -> str:
    """A line for each system, or for each segment with the systems side by side."""
    rows = [list(scores.values()) for scores in results]
    if by_segment:
        aligned = zip(*(scores.segments for scores in results), strict=True)
        rows = [[score for segment in row for score in segment.values()] for row in aligned]

    def number(score: MetricScore) -> str:
        text = f"{score.score:.{digits}f}"
        if intervals and (interval := score.interval) is not None:  # as sacreBLEU writes it
            reach = (interval.high - interval.low) / 2
            text += f" (μ = {interval.mean:.{digits}f} ± {reach:.{digits}f})"
        return text

    return "".join(table_row(*map(number, row)) for row in rows)


def _sections(results: Sequence[Scores], systems: list[list[str]], digits: int) -> Iterator[str]:
    for scores, candidates in zip(results, systems, strict=True):
        if not scores.segments:
            continue
        if len(results) > 1:
            yield display.table([[f"{scores.name}:"]])
        if scores.segments[0].explanation is None:
            yield display.segment_list(scores, candidates, digits)
        else:
            yield from (display.explained(segment, digits) for segment in scores.segments)
    if len(results) == 1:
        yield display.summary(results[0], digits)
    else:
        yield display.comparison(results, digits, [["system"], *([s.name] for s in results)])
    explained = [each for scores in results for each in scores.segments[:1] if each.explanation]
    if explained and "bleu" in results[0]:
        yield display.corpus_and_segments(results[0].bleu, explained[0].bleu)
    yield display.signatures(results[0])
