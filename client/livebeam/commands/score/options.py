"""The flags that `score` and `evaluate` share, spelt as sacreBLEU spells them, and their call.

No flag that the server reads has a default or a range here: those are the server's.
"""

from __future__ import annotations

import argparse
import re
import warnings
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from livebeam.commands.reporting import flag_for, report
from livebeam.files import FileError, display_name, read_bytes
from livebeam.sdk.errors import InvalidRequestError

if TYPE_CHECKING:
    from livebeam import Client
    from livebeam.sdk.scoring import Scores

_FLAGS = {
    "tokenizer": "--tokenize",
    "smoothing": "--smooth-method",
    "smoothing_value": "--smooth-value",
    "resamples": "--confidence-n",
}
_SHORT_KEYS = {"nrefs": "#", "seed": "rs", "case": "c", "eff": "e", "smooth": "s", "space": "s"}
_SHORT_KEYS_OF_TER = {"tok": "t", "norm": "nr", "punct": "pn", "asian": "as"}
# sacreBLEU downloads a file for each of these.
_SENTENCEPIECE_TOKENIZERS = ("flores101", "flores200", "spbleu-1k")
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
    metrics = "any of bleu (the default), chrf, chrf++, accuracy, prf, ter and wer"
    add("metrics", "-m", help=metrics, nargs="+", action="extend", type=_name, metavar="NAME")
    tokenizers = "13a, intl, zh, char, none, ko-mecab, ja-mecab or spm (default: by language)"
    add("tokenizer", "-tok", "--tokenizer", help=tokenizers, type=_tokenizer, metavar="NAME")
    add("sentencepiece_model", help="take this model's pieces for words: spBLEU", metavar="FILE")
    add("lowercase", "-lc", help="ignore letter case in bleu, accuracy and prf")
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

    group = parser.add_argument_group("TER and WER")
    add("ter_case_sensitive", help="keep letter case")
    add("ter_normalized", help="split punctuation from words")
    add("ter_no_punct", help="remove punctuation")
    add("ter_asian_support", help="extend the last two to Chinese characters and punctuation")
    add("wer_normalized", help="ignore letter case and punctuation")

    group = parser.add_argument_group("bootstrap (on by default for several systems)")
    group.add_argument("-ci", "--confidence", action="store_true", help="give 95%% intervals")
    paired = "the same, with p-values against the first system"
    group.add_argument("-pbs", "--paired-bs", action="store_true", help=paired)
    resamples = "resamples (default: 1000); 0 is off"
    add("resamples", "-cin", "-pbsn", "--paired-bs-n", help=resamples, **number)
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
    group.add_argument("-sh", "--short", action="store_true", help="abbreviate the signatures")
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
    from livebeam.sdk.scoring import ScoreWarning

    options = {name: getattr(args, name) for name in args.scoring_options} | options
    if args.sentencepiece_model is not None:
        options["sentencepiece_model"] = read_bytes(args.sentencepiece_model)
        if not options["sentencepiece_model"]:
            raise FileError(f"{display_name(args.sentencepiece_model)} is empty")
    if (args.confidence or args.paired_bs) and options["resamples"] is None:
        options["resamples"] = _DEFAULT_RESAMPLES
    named: dict[str, Sequence[str]] = {}
    for number, (name, candidates) in enumerate(systems, 1):
        named[f"{name} ({number})" if name in named else name] = candidates
    try:
        with warnings.catch_warnings(action="ignore", category=ScoreWarning):
            results = client.compare(named, references, **options)
    except InvalidRequestError as error:
        field = error.field
        if field in args.scoring_options and error.message.startswith(f"{field} "):
            raise type(error)(_flag(field) + error.message.removeprefix(field)) from None
        raise
    return [_abbreviated(scores) for scores in results] if args.short else results


def _abbreviated(scores: Scores) -> Scores:
    message = scores.message
    for score in chain(message.scores, *(segment.scores for segment in message.segments)):
        short = _SHORT_KEYS | _SHORT_KEYS_OF_TER if score.metric == "ter" else _SHORT_KEYS
        parts = (part.partition(":") for part in score.signature.split("|"))
        score.signature = "|".join(f"{short.get(key, key)}:{value}" for key, _, value in parts)
    return type(scores)(message)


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


def _tokenizer(text: str) -> str:
    return "spm" if _name(text) in _SENTENCEPIECE_TOKENIZERS else _name(text)


def _digits(text: str) -> int:
    if whole_number(text) > _MAX_DIGITS:
        raise argparse.ArgumentTypeError(f"must be from 0 to {_MAX_DIGITS}, not {text}")
    return int(text)
