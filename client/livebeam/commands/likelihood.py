"""`livebeam likelihood`: the model's log-probability of translations that the user supplies."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from livebeam.commands.connection import add_connection_arguments, connect
from livebeam.commands.options import (
    add_encoding_argument,
    add_language_arguments,
    likelihood_options,
)
from livebeam.commands.progress import LineTally
from livebeam.commands.reporting import json_line, report_warning, table_row, write
from livebeam.files import read_aligned
from livebeam.sdk.errors import InvalidRequestError, LivebeamError

if TYPE_CHECKING:
    from livebeam.v1.decoding_pb2 import PairLikelihood

_DESCRIPTION = """\
Give the model's log-probability of translations that you supply, to rank them or
to filter a corpus. Each pair gets one line of tab-separated values: the
log-probability, the score (its mean over the tokens), and the translation."""
_EXAMPLES = """\
examples:
  livebeam likelihood --to de "It is small." "Es ist klein." "Es ist groß."
  livebeam likelihood --to de "It is small." "Es ist klein." --tokens
  livebeam likelihood --to de -i corpus.en --translations corpus.de > corpus.tsv"""


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "likelihood",
        help="weigh translations that you supply",
        usage="%(prog)s (SOURCE TRANSLATION... | -i FILE --translations FILE) [options]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
    )
    group = parser.add_argument_group("input and output")
    group.add_argument(
        "texts", nargs="*", metavar="SOURCE TRANSLATION", help="a source, then its translations"
    )
    group.add_argument("-i", "--input", metavar="FILE|-", help="sources, one a line")
    group.add_argument("--translations", metavar="FILE|-", help="the translation of each of them")
    add_encoding_argument(group)
    output = group.add_mutually_exclusive_group()
    output.add_argument(
        "--tokens", action="store_true", help="list each pair's tokens under it, indented"
    )
    output.add_argument(
        "--json", action="store_true", help="write each pair as one line of protobuf JSON"
    )
    add_language_arguments(parser)
    add_connection_arguments(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    pairs = _pairs(args)
    options = likelihood_options(args)
    with connect(args) as client:
        client.likelihood("", "", **options)  # a bad option is one error, not one for each line
        outcomes = client.likelihood_many(pairs, return_exceptions=True, **options)
        with LineTally(len(pairs), show_progress=args.input is not None) as tally:
            for (_, translation), outcome in zip(pairs, outcomes, strict=True):
                if isinstance(outcome, LivebeamError):
                    tally.fail(outcome)
                    # Not blank, which awk and sort would take for 0, the best of all values.
                    failed = table_row("-inf", "-inf", translation)
                    write(json_line(outcome) if args.json else failed)
                else:
                    write(json_line(outcome) if args.json else _rows(outcome, translation, args))
                    for warning in outcome.warnings:
                        report_warning(warning.message, tally.line)
                tally.advance()
    return tally.exit_code


def _pairs(args: argparse.Namespace) -> list[tuple[str, str]]:
    files = (args.input, args.translations)
    if len(args.texts) >= 2 and files == (None, None):
        return [(args.texts[0], translation) for translation in args.texts[1:]]
    if args.texts or None in files:
        raise InvalidRequestError(
            "give either a source and its translations, or both -i FILE and --translations FILE"
        )
    sources, translations = read_aligned(files, args.encoding)
    return list(zip(sources, translations, strict=True))


def _rows(likelihood: PairLikelihood, translation: str, args: argparse.Namespace) -> str:
    rows = table_row(f"{likelihood.log_probability:.4f}", f"{likelihood.score:.4f}", translation)
    for token in likelihood.tokens if args.tokens else ():
        rows += table_row("", f"{token.log_probability:.4f}", repr(token.text))
    return rows
