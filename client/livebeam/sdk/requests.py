"""Builds request messages from keywords.

Ranges are the server's to check. Only what a message cannot carry is refused here, because
protobuf's own errors name neither the option nor the remedy.
"""

import json
import operator
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import lru_cache
from numbers import Real
from typing import Any, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from livebeam.sdk.audio import clip_samples
from livebeam.sdk.errors import InvalidRequestError
from livebeam.sdk.options import (
    OFF_VALUES,
    LikelihoodOptions,
    LiveOptions,
    StreamOptions,
    TranslateOptions,
)
from livebeam.sdk.protobuf import is_repeated
from livebeam.v1.decoding_pb2 import DecodeRequest, LikelihoodRequest, TranslateRequest
from livebeam.v1.live_pb2 import SessionStart, TextInput
from livebeam.v1.options_pb2 import Steering
from livebeam.v1.service_pb2 import DetectRequest

Request = TypeVar("Request", bound=Message)
Pair = tuple[str, str | Sequence[int]]

# The request's field that holds each option. Those not listed are fields of the request itself.
_GROUP_OF = {
    option.name: group.name
    for group in DecodeRequest.DESCRIPTOR.fields
    if group.message_type is not None
    for option in group.message_type.fields
}

# What the commands, transformers and CTranslate2 call an option.
_KNOWN_ELSEWHERE = {
    "to": "target_language",
    "require": "required_phrases",
    "ban": "banned_phrases",
    "guided_choice": "choices",
    "guided_json": "json_schema",
    "response_format": "json_schema",
    "num_beams": "beam_width",
    "num_beam_groups": "beam_groups",
    "do_sample": "temperature",
    "sampling_temperature": "temperature",
    "sampling_topk": "top_k",
    "sampling_topp": "top_p",
    "num_return_sequences": "n_best",
    "num_hypotheses": "n_best",
    "max_length": "max_tokens",
    "min_length": "min_tokens",
    "early_stopping": "stop_rule",
    "disable_unk": "ban_unknown",
}


def decode_request(text: str | None, options: StreamOptions, audio: object = None) -> DecodeRequest:
    if audio is None:
        text = "" if text is None and options.get("messages") else text
        request = DecodeRequest(text=_text("text", text))
    elif text is not None:
        raise TypeError("give text or audio, not both")
    elif isinstance(audio, bytes | bytearray | memoryview):
        request = DecodeRequest(audio=clip_samples(bytes(audio)))
    else:
        raise _wrong_type("audio", "bytes of a sound file, or of 16 kHz mono 16-bit samples", audio)
    return _with_options(request, options, StreamOptions.__optional_keys__)


def translate_template(options: TranslateOptions) -> TranslateRequest:
    return _with_options(TranslateRequest(), options, TranslateOptions.__optional_keys__)


def translate_request(template: TranslateRequest, *texts: str) -> TranslateRequest:
    request = TranslateRequest(texts=[_text("text", text) for text in texts])
    request.MergeFrom(template)
    return request


def likelihood_template(options: LikelihoodOptions) -> LikelihoodRequest:
    return _with_options(LikelihoodRequest(), options, LikelihoodOptions.__optional_keys__)


def likelihood_request(template: LikelihoodRequest, *pairs: Pair) -> LikelihoodRequest:
    request = LikelihoodRequest(text_options=template.text_options)
    for source, translation in (_pair("pairs", pair) for pair in pairs):
        added = request.pairs.add(source=_text("source", source))
        if isinstance(translation, str | bytes) or not isinstance(translation, Iterable):
            added.translation = _text("translation", translation)
        else:
            added.token_ids.extend(_integer("token_ids", token) for token in translation)
    return request


def detect_request(texts: Iterable[str]) -> DetectRequest:
    if isinstance(texts, str):
        raise TypeError("texts must be a list, not one str: put it in [ ]")
    return DetectRequest(texts=[_text("texts", text) for text in texts])


def session_start(options: LiveOptions) -> SessionStart:
    start, known = SessionStart(), LiveOptions.__optional_keys__
    for name, value in options.items():
        if name not in known:
            plural = f"{name}s" in known
            raise TypeError(_unknown_option(name, known) + f"; did you mean '{name}s'?" * plural)
        if value is not None:
            is_own = name in start.session.DESCRIPTOR.fields_by_name
            _set(start.session if is_own else getattr(start, _GROUP_OF[name]), name, value)
    return start


def text_input(text: str, replace: int) -> TextInput:
    return TextInput(text=_text("text", text), replace=_integer("replace", replace))


def require_several(name: str, value: object) -> None:
    """A string is iterable too, and would silently be taken a character at a time."""
    if isinstance(value, str | bytes):
        raise TypeError(f"{name} must be a list, not one {type(value).__name__}: put it in [ ]")


def _with_options(
    request: Request, options: Mapping[str, object], known: frozenset[str]
) -> Request:
    for name, value in options.items():
        if name not in known:
            raise TypeError(_unknown_option(name, known))
        if value is not None:
            _set(getattr(request, _GROUP_OF[name]) if name in _GROUP_OF else request, name, value)
    return request


def _unknown_option(name: str, known: frozenset[str]) -> str:
    import difflib

    if name in StreamOptions.__optional_keys__:
        return f"the option {name!r} does not apply to this method"
    close = difflib.get_close_matches(_KNOWN_ELSEWHERE.get(name, name), known, n=1, cutoff=0.5)
    return f"unknown option {name!r}" + (f"; did you mean {close[0]!r}?" if close else "")


def _set(message: Any, name: str, value: Any) -> None:
    field = message.DESCRIPTOR.fields_by_name[name]
    if name == "glossary":
        if isinstance(value, str | bytes):
            raise TypeError("glossary must be a list of pairs, or a mapping of source to target")
        entries = tuple(value.items() if isinstance(value, Mapping) else value)
        try:
            message.MergeFrom(_remembered_glossary(entries))
        except TypeError:  # the pairs are lists or mappings, which cannot be a key, or are no pairs
            message.MergeFrom(_glossary(entries))
    elif name == "segment_prefixes":
        require_several(name, value)
        for entry in value.items() if isinstance(value, Mapping) else value:
            if isinstance(entry, Mapping) and entry.keys() == {"start", "end", "prefix"}:
                entry = (entry["start"], entry["end"]), entry["prefix"]
            span, prefix = _pair(name, entry)
            start, end = (_integer(name, offset) for offset in _pair(name, span))
            message.segment_prefixes.add(start=start, end=end, prefix=_text(name, prefix))
    elif name == "messages":
        if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
            raise _wrong_type(name, "a list of {'role': ..., 'content': ...}", value)
        for number, turn in enumerate(value, 1):
            message.messages.add(**chat_message(number, turn))
    elif name == "template_variables" and not isinstance(value, str):
        if not isinstance(value, Mapping):
            raise _wrong_type(name, "a mapping", value)
        message.template_variables = json.dumps(dict(value))
    elif name == "json_schema" and isinstance(value, Mapping):
        try:
            message.json_schema = json.dumps(dict(value), allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise _invalid(name, f"is not JSON: {error}") from None
    elif is_repeated(field):
        require_several(name, value)
        getattr(message, name).extend([_text(name, phrase) for phrase in value])
        if name == "choices" and not message.choices:  # the server would take it for no list
            raise _invalid(name, "must have at least one choice")
    elif isinstance(value, str) and value == "off" and name in OFF_VALUES:
        setattr(message, name, OFF_VALUES[name])
    elif field.enum_type is not None:
        setattr(message, name, _enum(field, value))
    else:
        setattr(message, name, _SCALARS[field.type](name, value))


def chat_message(number: int, given: object) -> dict[str, str]:
    """Other keys may only be empty, as they are in a reply of OpenAI's client."""
    name, keys = f"message {number}", ("role", "content")
    if not (isinstance(given, Mapping) and given.keys() >= {*keys}):
        raise TypeError(f"{name} must have a role and a content, not {given!r:.60}")
    for key, value in given.items():
        if value and key not in keys:
            problem = f"{name} has {key!r:.60}, but only role and content are supported"
            raise InvalidRequestError(problem, reason="INVALID_FIELD", field="messages")
    return {key: _text(f"{name}'s {key}", given[key]) for key in keys}


def prompt_of(prompt: str | None, options: TranslateOptions) -> str:
    if prompt is None and not options.get("messages"):
        raise TypeError("give a prompt, or one or more messages")
    if isinstance(prompt, list):
        raise TypeError("the prompt must be a str; give a conversation as messages=[...]")
    return "" if prompt is None else prompt


def _glossary(entries: tuple[Any, ...]) -> Steering:
    steering, name = Steering(), "glossary"
    for entry in entries:
        language = ""
        if isinstance(entry, Mapping) and entry.keys() - {"target_language"} == {
            "source",
            "target",
        }:
            language, entry = entry.get("target_language", ""), (entry["source"], entry["target"])
        source, target, language = (_text(name, one) for one in (*_pair(name, entry), language))
        steering.glossary.add(source=source, target=target, target_language=language)
    return steering


# Each line of a file brings the same one.
_remembered_glossary = lru_cache(maxsize=2)(_glossary)


def _pair(name: str, value: Any) -> tuple[Any, Any]:
    """A mapping or a set of two would unpack too: as its keys, or in any order."""
    is_ordered = isinstance(value, Iterable) and not isinstance(value, str | Mapping | Set)
    items = tuple(value) if is_ordered else ()
    if len(items) != 2:
        raise TypeError(f"each item of {name} must be a pair, not {value!r:.60}")
    return items


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise _wrong_type(name, "a str", value)
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise _invalid(
            name,
            f"is not valid Unicode: it has the lone surrogate U+{ord(value[error.start]):04X} at "
            f"offset {error.start}, so it was probably read in the wrong encoding",
        ) from None
    return value


def _integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise _wrong_type(name, "an int", value)
    number = operator.index(value)
    if not -(2**31) <= number < 2**31:
        raise _invalid(name, "is out of range: it does not fit in 32 bits")
    return number


def _real(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise _wrong_type(name, "a number", value)
    try:
        return float(value)
    except OverflowError:
        raise _invalid(name, "is out of range: it does not fit in a float") from None


def _boolean(name: str, value: object) -> bool:
    if value not in (True, False):
        raise _wrong_type(name, "True or False", value)
    return bool(value)


def _enum(field: Any, value: object) -> int:
    prefix = field.enum_type.values[0].name.removesuffix("UNSPECIFIED")
    numbers: dict[str, int] = {
        member.name.removeprefix(prefix).lower(): member.number
        for member in field.enum_type.values
        if member.number
    }
    if not isinstance(value, str) or value not in numbers:
        raise _invalid(field.name, f"must be one of {', '.join(numbers)}, not {value!r:.60}")
    return numbers[value]


_SCALARS = {
    FieldDescriptor.TYPE_STRING: _text,
    FieldDescriptor.TYPE_INT32: _integer,
    FieldDescriptor.TYPE_DOUBLE: _real,
    FieldDescriptor.TYPE_BOOL: _boolean,
}


def _wrong_type(name: str, wanted: str, value: object) -> TypeError:
    if name in OFF_VALUES:
        wanted += ' or "off"'
    return TypeError(f"{name} must be {wanted}, not {type(value).__name__} ({value!r:.60})")


def _invalid(name: str, problem: str) -> InvalidRequestError:
    return InvalidRequestError(f"{name} {problem}", reason="INVALID_FIELD", field=name)
