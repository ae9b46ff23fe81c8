"""The flags that stand for request options, and their way into the SDK's keywords.

No flag has a default here: one that is left out is the server's to choose.
"""

import argparse
import re
from collections.abc import Iterable
from typing import Any, cast

from livebeam.commands.conversation import read_messages
from livebeam.commands.glossary import read_glossary
from livebeam.commands.reporting import flag_for, with_flags
from livebeam.files import FileError, display_name, read_lines, read_text
from livebeam.sdk.errors import InvalidRequestError
from livebeam.sdk.options import FLAGS, OFF_VALUES, LikelihoodOptions, TranslateOptions

_TITLES = {
    "text_options": "text",
    "search": "search (`livebeam models --defaults` shows the defaults)",
    "steering": "steering",
}
_METAVARS = {int: "N", float: "X", str: "TEXT", list: "TEXT"}
# These mean nothing without a source that is split, protected and translated.
ONLY_FOR_TRANSLATING = (
    *("source_language", "target_language", "split", "protect", "input_format", "paragraphs"),
    *("alignments", "glossary", "segment_prefixes", "source_incomplete", "likely_language"),
)
ONLY_FOR_GENERATING = ("generate", "system", "messages", "thinking", "template_variables")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\"}


def add_language_arguments(parser: argparse.ArgumentParser) -> None:
    """A flag for each of LikelihoodOptions. `likelihood_options` reads them."""
    _add_options(parser, LikelihoodOptions.__optional_keys__)


def add_translation_arguments(parser: argparse.ArgumentParser, *, without: Iterable[str]) -> None:
    """A flag for each of TranslateOptions that suits the command. `translation_options` reads them.

    The command may have a flag of its own with the name of one that it goes `without`.
    """
    names = TranslateOptions.__optional_keys__.difference(without)
    parser.set_defaults(option_names=names, glossary=None)
    _add_options(parser, names)


def add_encoding_argument(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "-e", "--encoding", metavar="NAME", help="read text files as, say, cp1252 (default: UTF-8)"
    )


def likelihood_options(args: argparse.Namespace) -> LikelihoodOptions:
    return cast(LikelihoodOptions, _given(args, LikelihoodOptions.__optional_keys__))


def translation_options(args: argparse.Namespace) -> TranslateOptions:
    options = _given(args, args.option_names)
    if args.glossary is not None:
        options["glossary"] = read_glossary(
            args.glossary, args.encoding, args.source_language, args.target_language
        )
    for name in options.keys() & {"choices", "json_schema", "grammar"}:
        options[name] = _read_option(name, options[name], args)
    return cast(TranslateOptions, options)


def _read_option(name: str, path: str, args: argparse.Namespace) -> str | list[str]:
    if path == "-" and getattr(args, "input", None) == "-":
        raise InvalidRequestError(f"the text and {flag_for(name)} cannot both be standard input")
    content = (read_lines if name == "choices" else read_text)(path, args.encoding)
    if not content:  # the server would take that for no option at all
        raise FileError(f"{flag_for(name)}: {display_name(path)} is empty")
    return content


def add_option(group: argparse._ArgumentGroup, name: str) -> None:
    """Adds the flag that the option's declaration describes."""
    flag = FLAGS[name]
    how: dict[str, Any]
    if flag.choices:
        how = {"choices": flag.choices}
    elif flag.kind is not bool:
        metavar = (flag.metavar or _METAVARS[flag.kind]) + "|off" * (name in OFF_VALUES)
        how = (
            {"action": "append"} if flag.kind is list else {"type": lambda t: parse_value(name, t)}
        )
        how["metavar"] = metavar
        if name == "segment_prefixes":
            how["type"] = _segment_prefix
        if name == "stop":
            how["type"] = _unescaped
    elif flag.spelling.startswith("--no-"):
        how = {"action": "store_false", "default": None}
    else:  # the --no- form turns off what the operator's settings have turned on
        how = {"action": argparse.BooleanOptionalAction}
    help_text = with_flags(flag.help).replace("%", "%%")
    if flag.spelling.startswith("--no-") and flag.kind is bool:
        help_text = f"do not {help_text}"
    help_text += " (repeatable)" * (flag.kind is list)
    group.add_argument(flag.spelling, dest=name, help=help_text, **how)


def _add_options(parser: argparse.ArgumentParser, names: frozenset[str]) -> None:
    for field, title in _TITLES.items():
        group = parser.add_argument_group(title)
        for name, flag in FLAGS.items():
            # --model also says what a private server loads, so it is among the connection's flags.
            if flag.group == field and name in names and name != "model":
                add_option(group, name)


def parse_value(name: str, text: str) -> object:
    kind, can_be_off = FLAGS[name].kind, name in OFF_VALUES
    try:
        return text if can_be_off and text == "off" else kind(text)
    except ValueError:
        wanted = ("a whole number" if kind is int else "a number") + " or off" * can_be_off
        raise argparse.ArgumentTypeError(f"must be {wanted}, not {text!r}") from None


def _segment_prefix(text: str) -> dict[str, int | str]:
    if not (found := re.fullmatch(r"(\d{1,9}):(\d{1,9}):(.*)", text, re.DOTALL)):
        raise argparse.ArgumentTypeError(f"must be START:END:TEXT, such as 0:19:Das, not {text!r}")
    return {"start": int(found[1]), "end": int(found[2]), "prefix": found[3]}


def _unescaped(text: str) -> str:
    """A line break is hard to type in a shell."""
    return re.sub(r"\\([nrt\\])", lambda found: _ESCAPES[found[1]], text)


def _given(args: argparse.Namespace, names: frozenset[str]) -> dict[str, Any]:
    given = {name: value for name in names if (value := getattr(args, name, None)) is not None}
    if args.server is None:
        given.pop("model", None)  # it says what the private server loads, which then has only that
    if path := given.get("messages"):
        given["messages"] = getattr(args, "turns", None) or read_messages(path, args.encoding)
    return given
