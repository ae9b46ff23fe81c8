"""Checks requests, and turns them into the front's values."""

import asyncio
import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from livebeam.v1 import decoding_pb2, options_pb2
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.source import AudioSource
from livebeam_server.front.hearing import default_window, speech_segment
from livebeam_server.front.request import NO_GLOSSARY, Request
from livebeam_server.models.card import Pair
from livebeam_server.search.options import OFF, check_range, resolve_options
from livebeam_server.search.steering import Steering
from livebeam_server.service.limits import Limits
from livebeam_server.service.routing import ServedModel, route, route_speech, route_with_pivot
from livebeam_server.text.formats import InputFormat
from livebeam_server.text.glossary import Glossary
from livebeam_server.text.splitting import Span, is_blank

_MAX_TRACE_CELLS = 16384
# Beyond any real text's ratio. It spares the front from tokenizing what it would only refuse.
_CHARACTERS_A_TOKEN = 32
_ONLY_FOR_TEXT = {
    *("text", "start_offset", "target_language", "paragraphs", "alignments", "generate", "system"),
    *("source_incomplete", "glossary", "segment_prefixes"),
}
_ENTRIES_A_SLICE = 250
_REMEMBERED_GLOSSARIES = 4
# Each line of a file brings the same one, which is slow to check and index. The latest is last.
_glossaries: dict[tuple[bytes, Limits], Glossary] = {}

Parsed = TypeVar("Parsed", bound=Message)


@dataclass(frozen=True)
class Plan:
    """A call's checked request, and the model that serves it."""

    model: ServedModel
    request: Request
    limits: Limits

    def asking(self, **changes: Any) -> "Plan":
        return replace(self, request=replace(self.request, **changes))

    def check_text(self, text: str, field: str = "text") -> None:
        most = self.model.engine.ready.card.max_source_tokens * _CHARACTERS_A_TOKEN
        if not self.request.split:
            check_size(field, len(text), most, "characters when it is not split")
        check_size(field, len(text), self.limits.max_text_length, "characters")

    def check_pair(self, pair: decoding_pb2.LikelihoodPair) -> None:
        most = self.model.engine.ready.card.max_output_tokens
        check_size("translation", len(pair.translation), most * _CHARACTERS_A_TOKEN, "characters")
        check_size("token_ids", len(pair.token_ids), most, "tokens")
        if pair.translation and pair.token_ids:
            message = "a pair must have translation or token_ids, not both"
            raise RequestError(Reason.INVALID_FIELD, message, "token_ids")
        self.check_text(pair.source, "source")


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


async def plan_texts(
    models: Sequence[ServedModel],
    limits: Limits,
    text_options: options_pb2.TextOptions,
    search: options_pb2.SearchOptions,
    steering: options_pb2.Steering,
    deadline: float,
) -> Plan:
    width = {"beam_width": search.beam_width} if search.HasField("beam_width") else {}
    check_options(width, limits)
    model, languages, pivot = route_with_pivot(models, text_options, width)
    plan = await _plan(model, languages, limits, text_options, search, steering, deadline)
    return plan.asking(pivot=pivot) if pivot else plan


async def _plan_audio(
    models: Sequence[ServedModel],
    limits: Limits,
    asked: decoding_pb2.DecodeRequest,
    deadline: float,
) -> Plan:
    text_options, steering = asked.text_options, asked.steering
    model, language = route_speech(models, text_options.model, text_options.source_language)
    for message in (asked, text_options, steering):
        for field, value in message.ListFields():
            if field.name in _ONLY_FOR_TEXT and value:
                why = f"{field.name} is for a text, and cannot be used with audio"
                raise RequestError(Reason.INVALID_FIELD, why, field.name)
    plan = await _plan(model, None, limits, text_options, asked.search, steering, deadline)
    check_likely_words(steering.likely_words, limits)
    as_trained = text_options.raw or (text_options.HasField("protect") and not text_options.protect)
    pcm = asked.audio
    audio = speech_segment(
        model.engine,
        pcm,
        window_seconds=math.inf if as_trained else default_window(AudioSource(pcm, 0).seconds),
        language=language,
        options=plan.request.options,
        likely_words=steering.likely_words,
    )
    languages = None if as_trained else (language, "")
    return plan.asking(audio=audio, options=audio.options, languages=languages)


def check_likely_words(words: Sequence[str], limits: Limits) -> None:
    check_size("likely_words", len(words), limits.max_phrases, "phrases")
    _check_phrases("likely_words", words, limits)


async def _plan(
    model: ServedModel,
    languages: Pair | None,
    limits: Limits,
    text_options: options_pb2.TextOptions,
    search: options_pb2.SearchOptions,
    steering: options_pb2.Steering,
    deadline: float,
) -> Plan:
    card = model.engine.ready.card
    asked = {field.name: value for field, value in search.ListFields()}
    check_options(asked, limits)
    options = resolve_options(asked, model.defaults, card.max_output_tokens)
    check_options({"beam_width": options.beam_width}, limits)  # samples and groups can raise it
    if options.temperature and options.seed == OFF:
        options = replace(options, seed=secrets.randbits(31))

    split = bool(languages) and (text_options.split or not text_options.HasField("split"))
    most = card.max_output_tokens * _CHARACTERS_A_TOKEN
    check_size("prefix", len(steering.prefix), most, "characters")
    prefixes = _segment_prefixes(steering, most, limits)
    most = limits.max_text_length if split else most
    check_size("previous", len(steering.previous), most, "characters")
    request = Request(
        languages=languages,
        options=options,
        generates=(generates := bool(card.language_model and not languages)),
        chat=generates and _is_chat(model, text_options, limits),
        system=text_options.system,
        split=split,
        protect=bool(languages) and (text_options.protect or not text_options.HasField("protect")),
        input_format=_input_format(text_options, split),
        paragraphs=text_options.paragraphs,
        alignments=text_options.alignments,
        strict=text_options.strict,
        segment_prefixes=prefixes,
        steering=Steering(
            prefix=steering.prefix,
            previous=steering.previous,
            source_incomplete=steering.source_incomplete,
            required_phrases=tuple(steering.required_phrases),
            banned_phrases=tuple(steering.banned_phrases),
        ),
        glossary=await checked_phrases(steering, limits),
        max_phrases=limits.max_phrases,
        deadline=deadline,
    )
    return Plan(model, request, limits)


async def plan_stream(
    models: Sequence[ServedModel],
    limits: Limits,
    asked: decoding_pb2.DecodeRequest,
    deadline: float,
) -> Plan:
    if asked.HasField("audio"):
        plan = await _plan_audio(models, limits, asked, deadline)
    else:
        plan = await plan_texts(
            models, limits, asked.text_options, asked.search, asked.steering, deadline
        )
    if asked.detail not in (known := decoding_pb2.Detail.values()):
        message = f"detail must be from 0 to {max(known)}, not {asked.detail}"
        raise RequestError(Reason.INVALID_FIELD, message, "detail")
    check_range("update_interval_ms", asked.update_interval_ms)
    check_range("start_offset", asked.start_offset)
    options, traced = plan.request.options, asked.detail == decoding_pb2.DETAIL_TRACE
    if traced and options.exhaustive:
        raise RequestError(Reason.INVALID_FIELD, "detail: exhaustive search has no trace", "detail")
    if traced and options.beam_width * options.max_tokens > _MAX_TRACE_CELLS:
        message = (
            f"detail: for a trace, beam_width times max_tokens must be at most {_MAX_TRACE_CELLS}"
        )
        raise RequestError(Reason.TOO_LARGE, message, "detail")
    if asked.first_segment < 0:
        message = f"first_segment must be at least 0, not {asked.first_segment}"
        raise RequestError(Reason.INVALID_FIELD, message, "first_segment")
    plan.check_text(asked.text)
    return plan.asking(
        watched=True,
        traced=traced,
        update_interval=asked.update_interval_ms / 1000,
        first_segment=asked.first_segment,
        start_offset=asked.start_offset,
    )


async def plan_likelihoods(
    models: Sequence[ServedModel],
    limits: Limits,
    text_options: options_pb2.TextOptions,
    deadline: float,
) -> Plan:
    search = options_pb2.SearchOptions(beam_width=1, exhaustive=False)
    model, languages = route(models, text_options)  # two models' outputs have no one likelihood
    steering = options_pb2.Steering()
    plan = await _plan(model, languages, limits, text_options, search, steering, deadline)
    return plan.asking(split=False, alignments=False)


def _is_chat(model: ServedModel, asked: options_pb2.TextOptions, limits: Limits) -> bool:
    card = model.engine.ready.card
    assert card.language_model
    most = min(card.max_source_tokens * _CHARACTERS_A_TOKEN, limits.max_text_length)
    check_size("system", len(asked.system), most, "characters")
    if asked.raw and asked.system:
        message = "system goes into the chat template, which raw leaves out: give only one of them"
        raise RequestError(Reason.INVALID_FIELD, message, "system")
    if asked.raw or not (card.language_model.is_chatty or asked.system):
        return False
    template = card.language_model.chat_with_system if asked.system else card.language_model.chat
    if isinstance(template, str):
        field, wanted = ("system", "no system text") if asked.system else ("raw", "only raw text")
        message = f"{model.name} takes {wanted}, as {template}"
        raise RequestError(Reason.INVALID_FIELD, message, field)
    return True


def _input_format(asked: options_pb2.TextOptions, split: bool) -> InputFormat:
    check_range("input_format", asked.input_format or InputFormat.TEXT)
    input_format = InputFormat(asked.input_format or InputFormat.TEXT)
    if not split and (asked.paragraphs or input_format is not InputFormat.TEXT):
        field = "paragraphs" if asked.paragraphs else "input_format"
        message = f"{field} needs the text to be split into sentences, and a raw text never is"
        raise RequestError(Reason.INVALID_FIELD, message, field)
    return input_format


def _segment_prefixes(steering: options_pb2.Steering, most: int, limits: Limits) -> dict[Span, str]:
    field, given = "segment_prefixes", steering.segment_prefixes
    check_size(field, len(given), limits.max_texts, "prefixes")
    prefixes = {(one.start, one.end): one.prefix for one in given}
    check_size(field, max(map(len, prefixes.values()), default=0), most, "characters in a prefix")
    check_size(field, sum(map(len, prefixes.values())), limits.max_text_length, "characters in all")
    if len(prefixes) < len(given) or (prefixes and steering.prefix):
        message = "a segment can have only one prefix: give prefix, or one of these for each span"
        raise RequestError(Reason.INVALID_FIELD, f"{field}: {message}", field)
    return prefixes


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
