"""Checks a call's list of choices or its grammar, and what the call asks for beside it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.engine.messages import ChoiceFile
from livebeam_server.pipelines.declared_options import SteeringOptions, TextOptions
from livebeam_server.planning.limits import Limits, check_size
from livebeam_server.search.options import (
    CHOICE_SEPARATOR,
    RESTRICTIONS,
    Restriction,
    SearchOptions,
    check_choices,
)
from livebeam_server.text.formats import InputFormat

# Each of these would change or cut an output after it had been matched.
_NEVER = ("paragraphs", "source_incomplete")
# A list says all that there is to say of the output.
_NOT_WITH_LISTS = (
    *("prefix", "segment_prefixes", "previous"),
    *("required_phrases", "banned_phrases", "glossary"),
)
_SEARCH_NOT_WITH_LISTS = (
    *("preset", "max_lag", "margin", "min_tokens", "ban_unknown"),
    *("no_repeat_ngram_size", "repetition_penalty"),
)


def checked_restriction(
    text_options: TextOptions,
    steering: SteeringOptions,
    files: Sequence[ChoiceFile],
    limits: Limits,
) -> Restriction | None:
    given = [name for name in RESTRICTIONS if getattr(steering, name)]
    if not given:
        return None
    field, *rivals = given
    restriction = Restriction(field, _content(field, getattr(steering, field), files, limits))
    for name in (*_NEVER, *(_NOT_WITH_LISTS if restriction.is_list else ())):
        if getattr(steering, name, None) or getattr(text_options, name, None):
            rivals.append(name)
    if text_options.input_format != InputFormat.TEXT:
        rivals.append("input_format")
    _refuse_any(rivals, field)
    return restriction


def options_for_list(
    field: str, options: SearchOptions, asked: Mapping[str, Any], limits: Limits
) -> SearchOptions:
    """The model's and the operator's defaults give way to the list."""
    plain = SearchOptions()
    off = {name: getattr(plain, name) for name in _SEARCH_NOT_WITH_LISTS}
    _refuse_any(
        (name for name in off if name in asked and getattr(options, name) != off[name]), field
    )
    if options.exhaustive and "exhaustive_budget" not in asked:
        off["exhaustive_budget"] = limits.max_exhaustive_budget  # a list has an end
    return replace(options, **off)


def _content(field: str, value: Any, files: Sequence[ChoiceFile], limits: Limits) -> bytes:
    if field == "choices":
        return _joined(value, limits)
    if field != "choice_list":
        check_size(field, len(value), limits.max_grammar_length, "characters")
    elif value not in (names := [file.name for file in files]):
        known = (
            f"one of {', '.join(names)}," if names else "a list of the server's, which has none,"
        )
        raise RequestError(
            Reason.INVALID_FIELD, f"{field} must be {known} not {quoted(value)}", field
        )
    content: bytes = value.encode()
    return content


def _joined(choices: Sequence[str], limits: Limits) -> bytes:
    check_size("choices", len(choices), limits.max_choices, "choices")
    texts = list(choices)
    try:
        check_choices(texts)
    except ValueError as error:
        raise RequestError(Reason.INVALID_FIELD, f"choices: {error}", "choices") from None
    check_size("choices", sum(map(len, texts)), limits.max_choice_bytes, "bytes in all")
    joined = CHOICE_SEPARATOR.join(map(str.encode, texts))
    check_size("choices", len(joined) + 1 - len(texts), limits.max_choice_bytes, "bytes in all")
    return joined


def _refuse_any(rivals: Iterable[str], field: str) -> None:
    for name in rivals:
        message = f"{name} cannot be combined with {field}: leave out one of them"
        raise RequestError(Reason.INVALID_FIELD, message, name)
