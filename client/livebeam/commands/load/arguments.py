"""The flags of `livebeam load`."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Callable
from functools import partial

from livebeam.commands.connection import add_connection_arguments
from livebeam.commands.options import add_encoding_argument, add_option, add_translation_arguments
from livebeam.commands.session_options import add_session_option
from livebeam.load_testing.thresholds import Side, Threshold
from livebeam.load_testing.workload import Talk, Workload

REQUEST_SECONDS = 10.0
SESSION_SECONDS = 30.0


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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _add_load_arguments(parser.add_argument_group("load"))
    _add_client_arguments(parser.add_argument_group("clients"))
    _add_report_arguments(parser.add_argument_group("report"))
    add_translation_arguments(parser, without=("beam_width", "seed", "segment_prefixes"))
    _add_session_arguments(parser.add_argument_group("live sessions"))
    # A retry would hide a refusal.
    add_connection_arguments(parser, retries=False, several_models=True)


def _add_load_arguments(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "-i", "--input", required=True, metavar="FILE|-", help="a source on each line, sent in turn"
    )
    add_encoding_argument(group)
    several = partial(group.add_mutually_exclusive_group().add_argument, nargs="+", action="extend")
    several("--concurrency", type=_STREAMS, metavar="N", help="keep N streams open (default: 1)")
    several("--rate", type=_POSITIVE, metavar="PER_SECOND", help="Poisson arrivals at this rate")
    several("--sessions", type=_STREAMS, metavar="N", help="play N live sessions at speaking pace")
    group.add_argument(
        "--find-max",
        action="store_true",
        help="from that load, search for the highest that stays within --fail-above",
    )
    group.add_argument("--requests", type=_COUNT, metavar="N", help="start N requests in each run")
    group.add_argument(
        "--duration",
        type=_POSITIVE,
        metavar="SECONDS",
        help=f"start requests for this long (default without --requests: {REQUEST_SECONDS:g}), "
        f"or have each session speak for this long (default: {SESSION_SECONDS:g})",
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


def _add_session_arguments(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--to",  # in place of the flag that requests have
        dest="target_languages",
        nargs="+",
        action="extend",
        default=[],
        metavar="LANGUAGE",
        help="the target language, such as de; sessions may have several",
    )
    group.add_argument("--audio", action="store_true", help="--input is a recording of speech")
    group.add_argument(
        "--words-per-minute",
        type=_POSITIVE,
        metavar="N",
        help=f"the pace at which a text is spoken (default: {Talk.words_per_minute:g})",
    )
    add_session_option(group, "caution")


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
