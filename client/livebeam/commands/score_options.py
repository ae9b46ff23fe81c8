"""The flags that `score` and `evaluate` share, spelt as sacreBLEU spells them, and their call.

No flag that the server reads has a default or a range here: those are the server's.
"""

from __future__ import annotations

import argparse
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from livebeam.commands.reporting import flag_for, report
from livebeam.errors import InvalidRequestError

if TYPE_CHECKING:
    from livebeam import Client
    from livebeam.scoring import Scores

_FLAGS = {
    "tokenizer": "--tokenize",
    "smoothing": "--smooth-method",
    "smoothing_value": "--smooth-value",
    "resamples": "--confidence-n",
}
_DEFAULT_RESAMPLES = 1000
_MAX_DIGITS = 17


def add_scoring_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Returns the group of the output's flags."""
    names: list[str] = []

    def add(name: str, *aliases: str, help: str, **settings: Any) -> None:
        if not settings:
            settings = {"action": "store_true", "default": None}
        group.add_argument(*aliases, _flag(name), dest=name, help=help, **settings)
        names.append(name)

    number = {"type": whole_number, "metavar": "N"}
    group = parser.add_argument_group("metrics")
    metrics = "any of bleu (the default), chrf, chrf++, accuracy and prf"
    add("metrics", "-m", help=metrics, nargs="+", action="extend", type=_name, metavar="NAME")
    tokenizers = "13a, intl, zh, char, none, ko-mecab or ja-mecab (default: by language)"
    add("tokenizer", "-tok", "--tokenizer", help=tokenizers, type=_name, metavar="NAME")
    add("lowercase", "-lc", help="ignore letter case, except in chrF")
    add("normalize", help="bring all text to one Unicode form", choices=("nfc", "nfkc"))

    group = parser.add_argument_group("BLEU")
    add("max_order", help="the longest n-gram (default: 4)", **number)
    add("brevity", help="the penalty (default: exponential)", choices=("exponential", "linear"))
    smoothings = ("exp", "floor", "add-k", "none")
    add("smoothing", "-s", help="for an order with no match (default: exp)", choices=smoothings)
    add("smoothing_value", "-sv", help="for floor (0.1) and add-k (1)", type=float, metavar="X")
    effective = "skip orders that the candidates are too short for (default: for segments only)"
    add("effective_order", help=effective, action=argparse.BooleanOptionalAction)

    group = parser.add_argument_group("chrF")
    add("chrf_char_order", "-cc", help="the longest character n-gram (default: 6)", **number)
    add("chrf_word_order", "-cw", help="the longest word n-gram (default: 0)", **number)
    add("chrf_beta", help="recall's weight against precision (default: 2)", **number)
    add("chrf_lowercase", help="ignore letter case")
    add("chrf_whitespace", help="keep white space in character n-grams")
    add("chrf_eps_smoothing", help="average F-scores, as chrF++.py and NLTK do")

    group = parser.add_argument_group("bootstrap (on by default for several systems)")
    group.add_argument(
        "-ci",
        "--confidence",
        "--paired-bs",
        action="store_true",
        help="give 95%% intervals, and p-values against the first system",
    )
    add("resamples", "-cin", "--paired-bs-n", help="resamples (default: 1000); 0 is off", **number)
    add("seed", help="for the resamples (default: 12345)", **number)
    parser.set_defaults(scoring_options=names)

    group = parser.add_argument_group("output")
    group.add_argument(
        "-w", "--width", type=_digits, default=1, metavar="DIGITS", help="decimals (default: 1)"
    )
    group.add_argument(
        "-f", "--format", choices=("text", "json"), default="text", help="(default: text)"
    )
    group.add_argument(
        "--json", dest="format", action="store_const", const="json", help="short for -f json"
    )
    group.add_argument("-q", "--quiet", action="store_true", help="give no warnings")
    group.add_argument(
        "--force", action="store_true", help="do not warn of text that looks tokenized"
    )
    return group


def whole_number(text: str) -> int:
    if not re.fullmatch("[0-9]{1,10}", text) or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"must be a whole number under 2^31, not {text!r}")
    return int(text)


def positive_number(text: str) -> int:
    if whole_number(text) == 0:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def compare(
    client: Client,
    args: argparse.Namespace,
    systems: Sequence[tuple[str, Sequence[str]]],
    references: Iterable[Sequence[str]],
    **options: Any,
) -> list[Scores]:
    """Scores named systems as the flags say. Warnings are left for `report_score_warnings`."""
    from livebeam.scoring import ScoreWarning

    options = {name: getattr(args, name) for name in args.scoring_options} | options
    if args.confidence and options["resamples"] is None:
        options["resamples"] = _DEFAULT_RESAMPLES
    named: dict[str, Sequence[str]] = {}
    for number, (name, candidates) in enumerate(systems, 1):
        named[f"{name} ({number})" if name in named else name] = candidates
    try:
        with warnings.catch_warnings(action="ignore", category=ScoreWarning):
            return client.compare(named, references, **options)
    except InvalidRequestError as error:
        field = error.field
        if field in args.scoring_options and error.message.startswith(f"{field} "):
            raise type(error)(_flag(field) + error.message.removeprefix(field)) from None
        raise


def report_score_warnings(args: argparse.Namespace, results: Sequence[Scores]) -> None:
    """A warning that all systems have is given once."""
    systems: dict[str, list[str]] = {}
    for scores in () if args.quiet else results:
        for warning in scores.warnings:
            text = warning.message
            if warning.field:
                value = "" if warning.value == "true" else f" {warning.value}"
                text += f" Use {_flag(warning.field)}{value}."
            if not (args.force and warning.reason == "ALREADY_TOKENIZED"):
                systems.setdefault(text, []).append(scores.name)
    for text, names in systems.items():
        whose = "" if len(names) == len(results) else f"{', '.join(names)}: "
        report(f"warning: {whose}{text}")


def _flag(option: str) -> str:
    return _FLAGS.get(option) or flag_for(option)


def _name(text: str) -> str:
    if not text.isprintable():
        raise argparse.ArgumentTypeError(f"must be a name, not {text!r}")
    return text.lower()


def _digits(text: str) -> int:
    if whole_number(text) > _MAX_DIGITS:
        raise argparse.ArgumentTypeError(f"must be from 0 to {_MAX_DIGITS}, not {text}")
    return int(text)
