"""The checks that every kind of call shares: of its bytes, its sizes, options and phrases."""

import asyncio
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from livebeam.v1 import options_pb2
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.pipelines.request import NO_GLOSSARY
from livebeam_server.planning.limits import Limits
from livebeam_server.planning.routing import ServedModel
from livebeam_server.search.options import OFF, SearchOptions
from livebeam_server.text.protection.glossary import Glossary
from livebeam_server.text.splitting import is_blank

_ENTRIES_A_SLICE = 250
_REMEMBERED_GLOSSARIES = 4
# Each line of a file brings the same one, which is slow to check and index. The latest is last.
_glossaries: dict[tuple[bytes, Limits], Glossary] = {}

Parsed = TypeVar("Parsed", bound=Message)


def parsed(kind: type[Parsed], serialized: bytes) -> Parsed:
    try:
        return kind.FromString(serialized)
    except DecodeError:
        message = f"the message is not a {kind.DESCRIPTOR.name}, or has text that is not UTF-8"
        raise RequestError(Reason.INVALID_FIELD, message) from None


def check_size(field: str, size: int, most: int, unit: str) -> None:
    if size > most:
        message = f"{field} must have from 0 to {most} {unit}, not {size}"
        raise RequestError(Reason.TOO_LARGE, message, field)


def check_options(asked: Mapping[str, Any], limits: Limits) -> None:
    """Against the limits that the operator has set below an option's own range."""
    for option in ("beam_width", "exhaustive_budget"):
        most = getattr(limits, f"max_{option}")
        if most < getattr(Limits, f"max_{option}") and asked.get(option, 0) > most:
            message = f"{option} must be from 1 to {most} on this server, not {asked[option]}"
            raise RequestError(Reason.TOO_LARGE, message, option)


def asked_options(search: options_pb2.SearchOptions, limits: Limits) -> dict[str, Any]:
    """The options that the call has set, by name."""
    asked = {field.name: value for field, value in search.ListFields()}
    check_options(asked, limits)
    return asked


def checked_options(asked: Mapping[str, Any], model: ServedModel, limits: Limits) -> SearchOptions:
    """All of a call's options. If it samples and has no seed, it gets a new one."""
    options = model.options(asked)
    check_options({"beam_width": options.beam_width}, limits)  # samples and groups can raise it
    if options.temperature and options.seed == OFF:
        return replace(options, seed=secrets.randbits(31))
    return options


def check_likely_words(words: Sequence[str], limits: Limits) -> None:
    check_size("likely_words", len(words), limits.max_phrases, "phrases")
    _check_phrases("likely_words", words, limits)


async def checked_phrases(steering: options_pb2.Steering, limits: Limits) -> Glossary:
    """Checks the required and banned phrases and the glossary, and returns the glossary."""
    check_size("glossary", len(steering.glossary), limits.max_glossary_entries, "entries")
    for field in ("required_phrases", "banned_phrases"):
        check_size(field, len(getattr(steering, field)), limits.max_phrases, "phrases")
        _check_phrases(field, getattr(steering, field), limits)
    if not steering.glossary:
        return NO_GLOSSARY
    # What changes from call to call must not be part of the key.
    steering.prefix = steering.previous = ""
    steering.source_incomplete = False
    del steering.segment_prefixes[:]
    steering.DiscardUnknownFields()
    key = steering.SerializeToString(), limits
    _glossaries[key] = glossary = _glossaries.pop(key, None) or await _checked(steering, limits)
    if len(_glossaries) > _REMEMBERED_GLOSSARIES:
        del _glossaries[next(iter(_glossaries))]
    return glossary


async def _checked(steering: options_pb2.Steering, limits: Limits) -> Glossary:
    entries = []
    for start in range(0, len(steering.glossary), _ENTRIES_A_SLICE):
        await asyncio.sleep(0)
        some = [(e.source, e.target) for e in steering.glossary[start : start + _ENTRIES_A_SLICE]]
        _check_phrases("glossary", [term for entry in some for term in entry], limits)
        entries += some
    return Glossary(entries)


def _check_phrases(field: str, phrases: Sequence[str], limits: Limits) -> None:
    longest = max(map(len, phrases), default=0)
    check_size(field, longest, limits.max_phrase_length, "characters in a phrase")
    if any(map(is_blank, phrases)):
        raise RequestError(Reason.INVALID_FIELD, f"{field} must have no blank phrase", field)
