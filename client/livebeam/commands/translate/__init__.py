"""`livebeam translate`: one text, a file, or a prompt."""

from __future__ import annotations

import argparse
import os

from livebeam import catalogues
from livebeam.commands.connection import add_connection_arguments, connect
from livebeam.commands.n_best import add_n_best_argument
from livebeam.commands.options import (
    ONLY_FOR_GENERATING,
    add_encoding_argument,
    add_option,
    add_translation_arguments,
    translation_options,
)
from livebeam.commands.reporting import exit_code, report_warning
from livebeam.commands.translate.document import translate_document
from livebeam.commands.translate.file import translate_file
from livebeam.commands.translate.formats import format_of
from livebeam.commands.translate.output import Form, wants_table
from livebeam.commands.translate.text import run_prompt, translate_text
from livebeam.sdk.errors import InvalidRequestError
from livebeam.sdk.options import FLAGS, StreamOptions, TranslateOptions

_DESCRIPTION = """\
Translate a text, or a file line for line. A terminal shows the search as it runs.
With neither, read standard input, or open a prompt if that is a terminal.
HTML, XML, Markdown and subtitle files are known by their extensions, and keep their markup.
A catalogue of an app's strings (PO, XLIFF, Android, JSON, ARB) gets the translations it lacks."""
_EXAMPLES = """\
examples:
  livebeam translate --to de "The house is small."
  livebeam translate --to de --preset live
  livebeam translate --to fr -i article.txt --glossary terms.csv > article.fr.txt
  livebeam translate --to de -i book.txt -o book.de.txt --resume
  livebeam translate --to de -i film.srt -o film.de.srt
  livebeam translate --to de -i messages.pot -o de.po
  livebeam translate --to de --n-best 3 --ban klein "The house is small."
  livebeam translate --to de --n-best 4 --temperature 0.8 --seed 1 "The house is small."
  livebeam translate --to de --n-best 8 --beam-groups 4 --n-best-format moses -i article.txt
  livebeam translate --to de --json --detail trace --server localhost:50051 "Hello.\""""


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "translate",
        help="translate a text or a file, or open a prompt",
        usage="%(prog)s [TEXT | -i FILE] [--to LANGUAGE] [options]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
    )
    group = parser.add_argument_group("input and output")
    source = group.add_mutually_exclusive_group()
    source.add_argument("text", nargs="?", metavar="TEXT", help="the text, in quotes")
    source.add_argument("-i", "--input", metavar="FILE|-", help="translate this file")
    add_output_arguments(group)
    group.add_argument(
        "--input-format",
        choices=(*FLAGS["input_format"].choices, *catalogues.EXTENSIONS),
        help="the text's markup, or the kind of catalogue (default: by the file's name)",
    )
    add_translation_arguments(
        parser, without=(*ONLY_FOR_GENERATING, "likely_words", "input_format")
    )
    add_connection_arguments(parser)
    parser.set_defaults(run=run)


def add_output_arguments(group: argparse._ArgumentGroup) -> None:
    add_encoding_argument(group)
    group.add_argument("-o", "--output", metavar="FILE", help="write the results for a file here")
    group.add_argument(
        "--resume", action="store_true", help="keep the lines in --output, and go on from them"
    )
    group.add_argument(
        "--concurrency", type=int, metavar="N", help="lines to work on at once (default: 64)"
    )
    group.add_argument(
        "--json", action="store_true", help="write each update as one line of protobuf JSON"
    )
    add_n_best_argument(group)
    add_option(group, "detail")
    add_option(group, "update_interval_ms")
    add_option(group, "shown_hypotheses")


def run(args: argparse.Namespace, *, generate: bool = False) -> int:
    form = Form(args.json, args.n_best_format, args.detail == "trace" and not args.json)
    if form.n_best and (args.json or getattr(args, "alignments", None)):
        raise InvalidRequestError("--n-best-format cannot be combined with --json or --alignments")
    path = args.input
    if args.text == "-" or (args.text is None and path is None and not os.isatty(0)):
        path = args.input = "-"
    if path == args.glossary == "-":
        raise InvalidRequestError("the text and --glossary cannot both be standard input")
    if args.output is not None and path is None:
        raise InvalidRequestError("--output is for the results of a file: give -i FILE")

    options = translation_options(args)
    if generate:
        options["generate"] = True
    options.pop("strict", None)  # the server would stop at the first warning
    if not generate and (name := _catalogue_format(args, options)):
        from livebeam.commands.translate.catalogue import translate_catalogue

        return translate_catalogue(args, name, options, form)
    if given := getattr(args, "input_format", None):
        options["input_format"] = given
    if args.resume and (args.output in (None, "-") or any(form) or wants_table(options)):
        raise InvalidRequestError(
            "--resume needs --output FILE with one line for each line, so no --json, --n-best, "
            "--n-best-format, --alignments or --detail trace"
        )
    streaming: StreamOptions = {
        **options,
        "detail": args.detail,
        "update_interval_ms": args.update_interval_ms,
        "shown_hypotheses": args.shown_hypotheses,
        "start_offset": None,
    }
    if path is not None:
        if (input_format := format_of(path, options)) not in (None, "text"):
            return translate_document(args, {**streaming, "input_format": input_format}, form)
        return translate_file(args, options, streaming, form)
    if args.text and os.path.isfile(args.text):  # noqa: PTH113 (Path's raises for a long text)
        report_warning("taking the file's name as the text; for its lines, put -i before it")
    with connect(args) as client:
        if args.text is None:
            run_prompt(client, streaming, form)
        else:
            translate_text(client, args.text, streaming, form)
    return exit_code(args.strict)


def _catalogue_format(args: argparse.Namespace, options: TranslateOptions) -> str | None:
    if args.input_format in catalogues.EXTENSIONS:
        if args.input is None:
            raise InvalidRequestError(f"--input-format {args.input_format} needs -i FILE")
        return str(args.input_format)
    is_decided = args.input_format or args.input is None or options.get("raw")
    return None if is_decided else catalogues.format_of(args.input)
