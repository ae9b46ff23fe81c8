"""`livebeam load`: puts a server under load, and reports its throughput and latencies."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING

from livebeam.commands.connection import add_connection_arguments, connect_async
from livebeam.commands.options import (
    add_encoding_argument,
    add_option,
    add_translation_arguments,
    translation_options,
)
from livebeam.commands.reporting import ExitCode, report, report_warning, write
from livebeam.errors import InvalidRequestError
from livebeam.files import FileError, display_name, read_lines
from livebeam.load.recording import Recording
from livebeam.load.statistics import Summary, summarize
from livebeam.load.thresholds import Side, Threshold, misses
from livebeam.load.workload import Concurrency, Load, Rate, Workload
from livebeam.options import StreamOptions

if TYPE_CHECKING:
    from livebeam import AsyncClient

_DEFAULT_DURATION = 10.0
_DESCRIPTION = """\
Stream translations of a file's lines, and report throughput, errors and latencies.
Several values of --concurrency or --rate make a sweep. No request is retried."""
_EXAMPLES = """\
examples:
  livebeam load --server localhost:50051 -i news.en --to de --concurrency 32
  livebeam load -i news.en --to de --rate 5 10 20 --duration 30 --plot latency.png
  livebeam load -i news.en --to de --concurrency 8 --beam-width 1 4 10 --cancel-share 0.1
  livebeam load -i news.en --to de --rate 10 --fail-above end_ms.p95=800 failed=0 --json"""


def _number(
    kind: Callable[[str], float], wanted: str, allows: Callable[[float], bool]
) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if allows(value := kind(text)):
                return value
        except ValueError:
            pass
        hint = "; decimals take a point, and lists take spaces" if "," in text else ""
        raise argparse.ArgumentTypeError(f"must be {wanted}, not {text!r}{hint}")

    return parse


_COUNT = _number(int, "a whole number from 1", lambda value: 1 <= value <= sys.maxsize)
_COUNT_OR_ZERO = _number(int, "a whole number from 0", lambda value: 0 <= value <= sys.maxsize)
_STREAMS = _number(int, "a whole number from 1 to 100000", lambda value: 1 <= value <= 100_000)
_POSITIVE = _number(float, "a number above 0", lambda value: 0 < value < math.inf)
_SHARE = _number(float, "a number from 0 to 1 (0.1 is 10%)", lambda value: 0 <= value <= 1)


def _threshold(fails: Side, text: str) -> Threshold:
    try:
        return Threshold.parse(text, fails)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_parser(subparsers: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = subparsers.add_parser(
        "load",
        help="measure a server's throughput and latency under load",
        usage="%(prog)s -i FILE [--to LANGUAGE] [--concurrency N | --rate PER_SECOND] [options]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
    )
    _add_load_arguments(parser.add_argument_group("load"))
    _add_client_arguments(parser.add_argument_group("clients"))
    _add_report_arguments(parser.add_argument_group("report"))
    add_translation_arguments(parser, beam_width=False)
    add_connection_arguments(parser, retries=False)  # a retry would hide a refusal
    parser.set_defaults(run=run)


def _add_load_arguments(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "-i", "--input", required=True, metavar="FILE|-", help="a source on each line, sent in turn"
    )
    add_encoding_argument(group)
    several = partial(group.add_mutually_exclusive_group().add_argument, nargs="+", action="extend")
    several("--concurrency", type=_STREAMS, metavar="N", help="keep N streams open (default: 1)")
    several("--rate", type=_POSITIVE, metavar="PER_SECOND", help="Poisson arrivals at this rate")
    group.add_argument("--requests", type=_COUNT, metavar="N", help="start N requests in each run")
    group.add_argument(
        "--duration",
        type=_POSITIVE,
        metavar="SECONDS",
        help=f"start requests for this long (default without --requests: {_DEFAULT_DURATION:g})",
    )
    _add_setting(group, "warmup_requests", _COUNT_OR_ZERO, "N", "uncounted, before each run")
    _add_setting(group, "seed", _COUNT_OR_ZERO, "N", "for arrival times and the order of widths")


def _add_client_arguments(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--beam-width",
        dest="beam_widths",
        type=_COUNT,
        nargs="+",
        action="extend",
        default=[],
        metavar="K",
        help="several widths are mixed in equal shares",
    )
    _add_setting(group, "cancel_share", _SHARE, "SHARE", "of requests, from 0 to 1, that cancel")
    _add_setting(group, "cancel_after_updates", _COUNT, "N", "when they cancel")
    _add_setting(group, "slow_share", _SHARE, "SHARE", "of requests that are read slowly")
    _add_setting(group, "slow_pause_ms", _POSITIVE, "MS", "their pause after each update")
    add_option(group, "detail")
    add_option(group, "update_interval_ms")


def _add_report_arguments(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--json", action="store_true", help="write JSON in place of the tables")
    group.add_argument("--plot", metavar="FILE", help="draw latency against load: PNG, SVG or PDF")
    for side, example in (("above", "end_ms.p95=800"), ("below", "requests_per_second=10")):
        group.add_argument(
            f"--fail-{side}",
            dest="thresholds",
            type=partial(_threshold, side),  # type: ignore[arg-type]
            nargs="+",
            action="extend",
            default=[],
            metavar="FIGURE=LIMIT",
            help=f"exit with 1 if a run's figure is {side} the limit, as in {example}",
        )


def _add_setting(
    group: argparse._ArgumentGroup,
    name: str,
    kind: Callable[[str], float],
    metavar: str,
    help_text: str,
) -> None:
    """A flag for the Workload's field of this name, which has the default."""
    default = getattr(Workload, name)
    group.add_argument(
        "--" + name.replace("_", "-"),
        type=kind,
        default=default,
        metavar=metavar,
        help=f"{help_text} (default: {default:g})",
    )


def run(args: argparse.Namespace) -> int:
    from livebeam.load.plot import check_plottable, save_plot
    from livebeam.load.report import as_json, as_tables

    if args.plot is not None:
        check_plottable(args.plot)
    workload = _workload(args)
    loads: list[Load] = [Rate(rate) for rate in args.rate or ()]
    loads = loads or [Concurrency(streams) for streams in args.concurrency or [1]]

    recordings = [Recording(load) for load in loads]
    interrupted = False
    with connect_async(args) as client:
        import uvloop

        try:
            uvloop.run(_sweep(client, workload, recordings))
        except KeyboardInterrupt:
            interrupted = True  # what has been measured is still worth having
    recordings = [recording for recording in recordings if recording.seconds]
    if not recordings:
        return ExitCode.INTERRUPTED

    summaries = [summarize(recording) for recording in recordings]
    write(as_json(workload, summaries, args.thresholds) if args.json else as_tables(summaries))
    passed = [
        _judge(summary, recording.error_messages, args.thresholds)
        for summary, recording in zip(summaries, recordings, strict=True)
    ]
    if args.plot is not None:
        save_plot(summaries, args.plot)
    if interrupted:
        return ExitCode.INTERRUPTED
    return ExitCode.OK if all(passed) else ExitCode.FAILED


def _workload(args: argparse.Namespace) -> Workload:
    if args.cancel_share + args.slow_share > 1:
        raise InvalidRequestError("--cancel-share and --slow-share add up to more than 1")
    if args.input == args.glossary == "-":
        raise InvalidRequestError("--input and --glossary cannot both be standard input")
    sources = [line for line in read_lines(args.input, args.encoding) if line.strip()]
    if not sources:
        raise FileError(f"{display_name(args.input)} has no text to send")

    options: StreamOptions = {
        **translation_options(args),
        "detail": args.detail,
        "update_interval_ms": args.update_interval_ms,
        "start_offset": None,
    }
    settings = {
        each.name: getattr(args, each.name) for each in fields(Workload) if each.name in args
    }
    if args.requests is None and args.duration is None:
        settings["duration"] = _DEFAULT_DURATION
    return Workload(sources, options, **settings)


async def _sweep(client: AsyncClient, workload: Workload, recordings: list[Recording]) -> None:
    from livebeam.load import generator

    async with client:
        await generator.check_options(client, workload)
        for number, recording in enumerate(recordings, 1):
            if sys.stderr.isatty():
                report(f"run {number} of {len(recordings)}: {recording.load}")
            await generator.run(client, workload, recording)


def _judge(summary: Summary, error_messages: dict[str, str], thresholds: list[Threshold]) -> bool:
    """Says on stderr what went wrong in a run, and returns whether it passed."""
    where = f"at {summary.load}"
    for status, count in summary.errors.items():
        report_warning(
            f"{where}, {count} failed with {status}, the first: {error_messages[status]}"
        )
    if summary.generator_limited:
        report(
            f"warning: {where}, the load generator may be the bottleneck: it used "
            f"{summary.generator_cpu_cores:.0%} of a core, and ran "
            f"{summary.generator_lag_ms.p95 or 0:.0f} ms late at p95; "
            "give it a core of its own, or share the load among several"
        )
    if summary.interrupted:
        report(f"warning: {where}, the run was interrupted; its open requests count only as sent")

    failures = list(map(str, misses(summary, thresholds)))
    if not summary.sent:
        failures.append("no request was due before the run ended; allow a longer --duration")
    elif summary.failed == summary.sent:
        failures.append("every request failed")
    for failure in failures:
        report(f"error: {where}, {failure}")
    return not failures
