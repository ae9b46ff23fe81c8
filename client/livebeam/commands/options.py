"""The flags that stand for request options, and their way into the SDK's keywords.

No flag has a default here: one that is left out is the server's to choose.
"""

import argparse
from collections.abc import Callable
from typing import Any, cast, get_args

from livebeam.commands.glossary import read_glossary
from livebeam.commands.reporting import flag_for
from livebeam.options import OFF_VALUES, LikelihoodOptions, StopRule, TranslateOptions


def add_language_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """--to, --from and --raw. `likelihood_options` reads them."""
    group = parser.add_argument_group("text")
    add_option(group, "target_language", "the target language, such as de", str, "LANGUAGE")
    add_option(group, "source_language", "the source language, such as en", str, "LANGUAGE")
    _add_switch(group, "raw", "give the model the text as it is: unsplit, and with no prompt")
    return group


def add_translation_arguments(parser: argparse.ArgumentParser, *, beam_width: bool = True) -> None:
    """A flag for each of TranslateOptions. `translation_options` reads them.

    With `beam_width` false, the command defines --beam-width itself, and it is not read.
    """
    add_language_arguments(parser).add_argument(
        flag_for("split"),
        dest="split",
        action="store_false",
        default=None,
        help="translate a text or line as one segment, not sentence by sentence",
    )

    group = parser.add_argument_group("search (`livebeam models --defaults` shows the defaults)")
    add_option(group, "preset", "a named set of options: live keeps a display steady", str, "NAME")
    parser.set_defaults(reads_beam_width=beam_width)
    if beam_width:
        add_option(group, "beam_width", "hypotheses kept at each step; 1 is greedy", int, "K")
    add_option(group, "n_best", "finished hypotheses to return for each segment", int, "N")
    add_option(group, "min_tokens", "tokens before a segment may end", int, "T")
    add_option(group, "max_tokens", "tokens at which a segment is cut", int, "T")
    add_option(group, "length_penalty", "a score is log-probability / length^A", float, "A")
    group.add_argument(flag_for("stop_rule"), choices=get_args(StopRule), help="when to stop")
    add_option(group, "stop_count", "finished hypotheses that the count rule waits for", int, "N")
    _add_switch(group, "allow_empty", "let a source that is not blank get an empty translation")
    add_option(group, "max_lag", "drop hypotheses that left the best over L tokens ago", int, "L")
    add_option(group, "margin", "drop candidates over M below the best log-probability", float, "M")
    add_option(group, "margin_taper", "narrow the margin by D a step after a parting", float, "D")
    add_option(group, "no_repeat_ngram_size", "no run of N tokens occurs twice", int, "N")
    add_option(group, "repetition_penalty", "above 1, discourages repeated tokens", float, "P")
    _add_switch(group, "exhaustive", "find the true best, by branch and bound")
    add_option(group, "exhaustive_budget", "hypotheses that --exhaustive may extend", int, "N")

    group = parser.add_argument_group("steering")
    add_option(group, "prefix", "the translation starts with this", str, "TEXT")
    for name, help_text in (
        ("required_phrases", "must appear in each segment (repeatable)"),
        ("banned_phrases", "must not appear (repeatable)"),
    ):
        group.add_argument(
            flag_for(name), dest=name, action="append", metavar="PHRASE", help=help_text
        )
    _add_switch(group, "ban_unknown", "find other words for those that the model cannot spell")
    group.add_argument(
        flag_for("glossary"), metavar="FILE", help="source and target terms, as TSV or CSV"
    )
    add_option(group, "previous", "lean towards this earlier translation", str, "TEXT")
    add_option(group, "previous_bias", "how strongly to lean, from 0 to 0.99", float, "B")
    _add_switch(group, "source_incomplete", "the text is still growing: hold back a doubtful end")


def add_encoding_argument(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "-e", "--encoding", metavar="NAME", help="read files that are not Unicode as, say, cp1252"
    )


def likelihood_options(args: argparse.Namespace) -> LikelihoodOptions:
    return cast(LikelihoodOptions, _given(args, LikelihoodOptions.__optional_keys__))


def translation_options(args: argparse.Namespace) -> TranslateOptions:
    options = _given(args, TranslateOptions.__optional_keys__)
    if not args.reads_beam_width:
        options.pop("beam_width", None)
    if args.glossary is not None:
        options["glossary"] = read_glossary(
            args.glossary, args.encoding, args.source_language, args.target_language
        )
    return cast(TranslateOptions, options)


def add_option(
    group: argparse._ArgumentGroup,
    name: str,
    help_text: str,
    kind: Callable[[str], object],
    metavar: str,
) -> None:
    can_be_off = name in OFF_VALUES

    def parse(text: str) -> object:
        try:
            return text if can_be_off and text == "off" else kind(text)
        except ValueError:
            wanted = ("a whole number" if kind is int else "a number") + " or off" * can_be_off
            raise argparse.ArgumentTypeError(f"must be {wanted}, not {text!r}") from None

    group.add_argument(
        flag_for(name), dest=name, type=parse, metavar=metavar + "|off" * can_be_off, help=help_text
    )


def _add_switch(group: argparse._ArgumentGroup, name: str, help_text: str) -> None:
    # The --no- form turns off what the operator's settings have turned on.
    group.add_argument(flag_for(name), action=argparse.BooleanOptionalAction, help=help_text)


def _given(args: argparse.Namespace, names: frozenset[str]) -> dict[str, Any]:
    given = {name: value for name in names if (value := getattr(args, name, None)) is not None}
    if args.server is None:
        given.pop("model", None)  # it says what the private server loads, which then has only that
    return given
