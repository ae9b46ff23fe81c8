"""Checks a Decode, Translate or Likelihood call, and makes it into the front's request."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from livebeam.v1 import decoding_pb2, options_pb2
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.common.source import AudioSource
from livebeam_server.pipelines.request import Request
from livebeam_server.pipelines.transcribe.hearing import default_window, speech_segment
from livebeam_server.planning.checks import (
    asked_options,
    check_likely_words,
    check_size,
    checked_options,
    checked_phrases,
)
from livebeam_server.planning.limits import Limits
from livebeam_server.planning.routing import (
    Route,
    ServedModel,
    route,
    route_speech,
    route_with_pivot,
)
from livebeam_server.search.options import check_range
from livebeam_server.search.steering import Steering
from livebeam_server.text.formats import InputFormat
from livebeam_server.text.splitting import Span

_MAX_TRACE_CELLS = 16384
# Beyond any real text's ratio. It spares the front from tokenizing what it would only refuse.
_CHARACTERS_A_TOKEN = 32
_ONLY_FOR_TEXT = {
    *("text", "start_offset", "target_language", "paragraphs", "alignments", "generate", "system"),
    *("source_incomplete", "glossary", "segment_prefixes"),
}

TextRequest = decoding_pb2.DecodeRequest | decoding_pb2.TranslateRequest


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


async def plan_texts(
    models: Sequence[ServedModel], limits: Limits, asked: TextRequest, deadline: float
) -> Plan:
    way = route_with_pivot(models, asked.text_options, asked_options(asked.search, limits))
    return await _plan(way, limits, asked, deadline)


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
    plan = await _plan(Route(model), limits, asked, deadline)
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


async def _plan(way: Route, limits: Limits, asked: TextRequest, deadline: float) -> Plan:
    model, languages, pivot = way
    card, text_options, steering = model.engine.ready.card, asked.text_options, asked.steering
    options = checked_options(asked_options(asked.search, limits), model, limits)
    generates = bool(card.language_model and not languages)
    split = bool(languages) and (text_options.split or not text_options.HasField("split"))
    most = card.max_output_tokens * _CHARACTERS_A_TOKEN
    check_size("prefix", len(steering.prefix), most, "characters")
    prefixes = _segment_prefixes(steering, most, limits)
    most = limits.max_text_length if split else most
    check_size("previous", len(steering.previous), most, "characters")
    request = Request(
        languages=languages,
        options=options,
        generates=generates,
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
        pivot=pivot,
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
        plan = await plan_texts(models, limits, asked, deadline)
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
    asked = decoding_pb2.TranslateRequest(text_options=text_options, search=search)
    # There is no pivot, since two models' outputs have no one likelihood.
    plan = await _plan(route(models, text_options), limits, asked, deadline)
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
