"""Turns a call's messages into the values that planning takes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from livebeam.v1 import decoding_pb2, options_pb2
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.pipelines.declared_options import SteeringOptions, StreamOptions, TextOptions
from livebeam_server.pipelines.request import BEAM
from livebeam_server.planning.plans import Asked
from livebeam_server.service.calls import Call

Parsed = TypeVar("Parsed", bound=Message)


def parsed(kind: type[Parsed], serialized: bytes) -> Parsed:
    try:
        return kind.FromString(serialized)
    except DecodeError:
        message = f"the message is not a {kind.DESCRIPTOR.name}, or has text that is not UTF-8"
        raise RequestError(Reason.INVALID_FIELD, message) from None


def asked_in(message: Any, call: Call) -> Asked:
    """Of a Decode, Translate or Likelihood call."""
    stream = None
    if isinstance(message, decoding_pb2.DecodeRequest):
        stream = StreamOptions(
            detail=message.detail or BEAM,
            update_interval_ms=message.update_interval_ms,
            shown_hypotheses=message.shown_hypotheses,
            start_offset=message.start_offset,
            first_segment=message.first_segment,
        )
    text_options = _with_rows(message.text_options)
    if not text_options.get("input_format"):
        text_options.pop("input_format", None)
    return Asked(
        TextOptions(**text_options),
        set_in(getattr(message, "search", options_pb2.SearchOptions())),
        steering_in(getattr(message, "steering", options_pb2.Steering())),
        stream,
        call.deadline,
        call.cache_scope,
    )


def set_in(message: Message) -> dict[str, Any]:
    return {field.name: value for field, value in message.ListFields()}


def steering_in(message: options_pb2.Steering) -> SteeringOptions:
    return SteeringOptions(**_with_rows(message))


def _with_rows(message: Message) -> dict[str, Any]:
    given, kind = set_in(message), type(message)
    for name in given.keys() & {"glossary", "segment_prefixes", "messages"}:
        alone = kind(**{name: given[name]}).SerializeToString()
        given[name] = _Rows(kind.DESCRIPTOR.name, name, len(given[name]), alone)
    return given


@dataclass(frozen=True)
class _Rows:
    """A list of messages, as tuples. Until it is read, it is quick to compare and to send on."""

    group: str  # the name of the message that holds it
    field: str
    length: int
    serialized: bytes

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        group = getattr(options_pb2, self.group).FromString(self.serialized)
        for row in getattr(group, self.field):
            yield tuple(getattr(row, field.name) for field in row.DESCRIPTOR.fields)
