"""How commands speak: results on stdout, messages on stderr, and an exit code."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from enum import IntEnum
from typing import TYPE_CHECKING

import livebeam
from livebeam.sdk.errors import LivebeamError
from livebeam.sdk.options import FLAGS

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from livebeam.v1.decoding_pb2 import Result


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    NO_SERVER = 3
    # A shell's codes for SIGINT, SIGPIPE and SIGTERM.
    INTERRUPTED = 130
    PIPE_CLOSED = 141
    TERMINATED = 143


_SPELLINGS = {name: flag.spelling for name, flag in FLAGS.items()} | {"address": "--server"}
_FLAGGED = {*_SPELLINGS, "allow_unencrypted_token", "concurrency", "retries", "threads", "timeout"}
# A quoted stretch is a user's text, and is matched only so that it is left alone.
_QUOTED_OR_NAME = re.compile(
    r"""(?<!\w)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|"""
    r"(?<![\w/-])(?:(?:search|steering|text_options)\.)?(?P<name>[a-z_]+)(?![\w/-])"
)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LINE_BREAKS = re.compile(r"\r\n?|\n")
_ESCAPES = {ord(one): repr(one)[1:-1] for one in "\\\t\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"}
_has_warned = False


def flag_for(option: str) -> str:
    return _SPELLINGS.get(option, "--" + option.replace("_", "-"))


def with_flags(message: str, field: str = "") -> str:
    """A message of the server's, with the options that it names spelt as flags."""
    blamed = field.rpartition(".")[2]

    def respell(match: re.Match[str]) -> str:
        name = match["name"]
        # "margin" or "model" may be a plain word, unless it is the sentence's subject and to blame.
        is_subject = name == blamed and match.start() == 0
        is_rival = message.endswith("combined with ", 0, match.start())
        is_option = name in _FLAGGED and ("_" in name or is_subject or is_rival)
        return flag_for(name) if is_option else match[0]

    return _QUOTED_OR_NAME.sub(respell, message)


def printable(text: str) -> str:
    """Text that a terminal shows and does not obey: ESC becomes the four characters \\x1b."""
    return _CONTROLS.sub(lambda match: f"\\x{ord(match[0]):02x}", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return _LINE_BREAKS.sub(" ", text)


def as_line(text: str, results: Sequence[Result]) -> str:
    """Generated text keeps its line breaks and tabs, as escapes."""
    is_generated = any(result.text_options.generate for result in results)
    return text.translate(_ESCAPES) if is_generated else one_line(text)


def table_row(*cells: object) -> str:
    """One line of tab-separated values."""
    return "\t".join(one_line(str(cell)).replace("\t", " ") for cell in cells) + "\n"


def json_line(value: Message | LivebeamError) -> str:
    return livebeam.json_line(value)  # which loads protobuf only now


def write(text: str) -> None:
    """Writes results at once: exactly to a file or pipe, and made harmless to a terminal."""
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
    sys.stdout.flush()


def report(message: str, line: int | str | None = None) -> None:
    """line: its number, or else a name for the place, such as a key."""
    place = f"line {line}: " if isinstance(line, int) else f"{line}: " if line else ""
    print(f"livebeam: {printable(one_line(place + message))}", file=sys.stderr, flush=True)


def report_error(error: LivebeamError, line: int | str | None = None) -> None:
    # Only here is there more to find in the server's log.
    where = f" (request {error.request_id})" if error.reason == "INTERNAL" else ""
    report(f"error: {with_flags(error.message, error.field)}{where}", line)


def forget_warnings() -> None:
    global _has_warned
    _has_warned = False


def exit_code(strict: bool | None) -> ExitCode:
    """Of a command that has done all its work. With --strict, a warning is a failure."""
    return ExitCode.FAILED if strict and _has_warned else ExitCode.OK


def report_warning(message: str, line: int | str | None = None) -> None:
    global _has_warned
    _has_warned = True
    report(f"warning: {with_flags(message)}", line)
