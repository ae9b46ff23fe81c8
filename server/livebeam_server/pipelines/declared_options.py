# Generated from protos/livebeam/v1 by `make stubs`. Do not edit.
"""A call's other options, as the server holds them."""

from collections.abc import Hashable, Iterable, Sequence, Sized
from dataclasses import dataclass
from typing import Protocol, TypeVar

Row = TypeVar("Row", covariant=True)


class Rows(Iterable[Row], Sized, Hashable, Protocol):
    """A list of messages, as tuples."""


@dataclass(frozen=True, slots=True)
class TextOptions:
    model: str = ""
    source_language: str = ""
    target_language: str = ""
    split: bool = True
    raw: bool | None = None
    protect: bool = True
    input_format: int = 1
    paragraphs: bool | None = None
    alignments: bool | None = None
    strict: bool | None = None
    generate: bool | None = None
    system: str = ""
    cache_salt: str = ""
    messages: Rows[tuple[str, str]] = ()
    thinking: bool | None = None
    template_variables: str = ""
    likely_language: str = ""


@dataclass(frozen=True, slots=True)
class SteeringOptions:
    prefix: str = ""
    previous: str = ""
    source_incomplete: bool = False
    required_phrases: Sequence[str] = ()
    banned_phrases: Sequence[str] = ()
    glossary: Rows[tuple[str, str, str]] = ()
    segment_prefixes: Rows[tuple[int, int, str]] = ()
    likely_words: Sequence[str] = ()
    stop: Sequence[str] = ()
    choices: Sequence[str] = ()
    choice_list: str = ""
    regex: str = ""
    json_schema: str = ""
    grammar: str = ""


@dataclass(frozen=True, slots=True)
class StreamOptions:
    detail: int = 2
    update_interval_ms: int = 0
    start_offset: int = 0
    shown_hypotheses: int = 0
    first_segment: int = 0


@dataclass(frozen=True, slots=True)
class SessionOptions:
    source_language: str = ""
    target_languages: Sequence[str] = ()
    models: Sequence[str] = ()
    caution: float = 0.5
    realtime: bool = True
    protect: bool = True
