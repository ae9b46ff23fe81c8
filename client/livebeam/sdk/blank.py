"""A blank text can meet no prefix, phrase, list or grammar, but a file has blank lines."""

from typing import TypeVar, cast

from livebeam.sdk.errors import UnsatisfiableError
from livebeam.sdk.options import TranslateOptions

_Options = TypeVar("_Options", bound=TranslateOptions)

RESTRICTIONS = ("choices", "choice_list", "regex", "json_schema", "grammar")


def refuses_blank(error: BaseException) -> bool:
    """The server says so only after it has found the options themselves valid."""
    return isinstance(error, UnsatisfiableError) and error.field == "text"


def for_blank(options: _Options) -> _Options:
    steering = ("prefix", "required_phrases", "messages", *RESTRICTIONS)
    return cast(_Options, {name: value for name, value in options.items() if name not in steering})
