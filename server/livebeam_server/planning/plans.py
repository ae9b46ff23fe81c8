"""Checks a Decode, Translate or Likelihood call, and picks its model and its pipeline."""

import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache, partial
from hashlib import sha256
from typing import Any

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.models.chat.sandbox import ROLES
from livebeam_server.pipelines.declared_options import (
    Rows,
    SteeringOptions,
    StreamOptions,
    TextOptions,
)
from livebeam_server.pipelines.generate import generate
from livebeam_server.pipelines.request import TRACE, Detection, Direction, Request
from livebeam_server.pipelines.streaming import Pipeline
from livebeam_server.pipelines.transcribe.decode import transcribe
from livebeam_server.pipelines.transcribe.hearing import as_trained, speech_segment
from livebeam_server.pipelines.transcribe.updates import SpeechOptions
from livebeam_server.pipelines.translate import translate
from livebeam_server.planning.limits import Limits, check_size
from livebeam_server.planning.registry import ServedModel
from livebeam_server.planning.restrictions import checked_restriction, options_for_list
from livebeam_server.planning.routing import (
    Route,
    chat_options,
    route,
    route_detected,
    route_speech,
    route_with_pivot,
)
from livebeam_server.search.options import WIDEST_PLAIN_BEAM, SearchOptions, Steering, check_range
from livebeam_server.text.formats import InputFormat, Span
from livebeam_server.text.languages.tags import is_same_language
from livebeam_server.text.protection.glossary import Glossary
from livebeam_server.text.splitting import is_blank

_SHORTEST_SECRET, _LONGEST_SALT = 32, 1024
_MAX_TRACE_CELLS = 16384
_MOST_GLOSSARY_LANGUAGES = 256
# Beyond any real text's ratio. It spares the front from tokenizing what it would only refuse.
_CHARACTERS_A_TOKEN = 32
_ONLY_FOR_TEXT = {
    *("start_offset", "target_language", "paragraphs", "alignments", "generate", "system"),
    *("source_incomplete", "glossary", "segment_prefixes"),
    *("messages", "thinking", "template_variables"),
}
_LEAVE_WORDS_FREE = {"likely_words", "banned_phrases", "previous"}

Entries = Rows[tuple[str, str, str]]


@dataclass(frozen=True)
class Asked:
    """A call's options, as its client gave them."""

    text_options: TextOptions
    search: Mapping[str, Any]  # those that are set, by name
    steering: SteeringOptions
    stream: StreamOptions | None = None
    deadline: float = math.inf
    cache_scope: bytes | None = None  # the caller's. None shares nothing.


@dataclass(frozen=True)
class Plan:
    """It holds no engine, so that a worker process can carry it out."""

    pipeline: Pipeline
    request: Request  # without its glossary, which is slow to index
    glossary: Entries
    limits: Limits
    max_source_tokens: int
    max_output_tokens: int

    def with_glossary(self) -> Request:
        target = self.request.text_options.target_language
        return replace(self.request, glossary=checked_glossary(self.glossary, self.limits, target))

    def check_text(self, text: str, field: str = "text") -> None:
        if self.request.is_whole:
            most = self.max_source_tokens * _CHARACTERS_A_TOKEN
            check_size(field, len(text), most, "characters when it is not split")
        check_size(field, len(text), self.limits.max_text_length, "characters")

    def check_pair(self, source: str, translation: str, token_ids: Sequence[int]) -> None:
        most = self.max_output_tokens
        check_size("translation", len(translation), most * _CHARACTERS_A_TOKEN, "characters")
        check_size("token_ids", len(token_ids), most, "tokens")
        if translation and token_ids:
            message = "a pair must have translation or token_ids, not both"
            raise RequestError(Reason.INVALID_FIELD, message, "token_ids")
        self.check_text(source, "source")


def plan_texts(models: Sequence[ServedModel], limits: Limits, asked: Asked) -> Plan:
    limits.check_options(asked.search)
    return _plan(route_with_pivot(models, asked.text_options, asked.search), limits, asked)


def plan_detection(way: Route, detection: Detection, limits: Limits, asked: Asked) -> Plan:
    """It has no directions until the texts' languages are known."""
    limits.check_options(asked.search)
    plan = _plan(way, limits, asked)
    if restriction := plan.request.steering.restriction:  # as some sentences are only copied
        message = f"source_language auto cannot be combined with {restriction.field}: name it"
        raise RequestError(Reason.INVALID_FIELD, message, "source_language")
    return replace(plan, request=replace(plan.request, detection=detection))


def with_directions(
    plan: Plan, languages: Sequence[str], models: Sequence[ServedModel], asked: Asked
) -> Plan:
    request, directions = plan.request, {}
    assert request.detection
    given = replace(asked.text_options, target_language=request.text_options.target_language)
    asked = replace(asked, search={**asked.search, "seed": request.options.seed})
    for language in languages:
        if way := route_detected(models, given, asked.search, language):
            own = _plan(way, plan.limits, asked).request
            directions[language] = Direction(own.text_options, own.options, own.pivot)
    detection = replace(request.detection, directions=directions)
    return replace(plan, request=replace(request, detection=detection))


def plan_likelihoods(models: Sequence[ServedModel], limits: Limits, asked: Asked) -> Plan:
    # There is no pivot, since two models' outputs have no one likelihood.
    way = route(models, asked.text_options)
    plan = _plan(way, limits, replace(asked, search={"beam_width": 1, "exhaustive": False}))
    plain = {"split": False, "paragraphs": False, "alignments": False, "strict": False}
    return _with(plan, input_format=InputFormat.TEXT, **plain)


def plan_audio(
    models: Sequence[ServedModel], limits: Limits, asked: Asked, pcm: bytes, text: str
) -> Plan:
    given, steering = asked.text_options, asked.steering
    model, language = route_speech(models, given.model, given.source_language)
    for name in ["text"] * bool(text) + set_fields(asked.stream, given, steering):
        if name == "text" or name in _ONLY_FOR_TEXT:
            why = f"{name} is for a text, and cannot be used with audio"
            raise RequestError(Reason.INVALID_FIELD, why, name)
    limits.check_options(asked.search)
    traced = ["detail"] * bool(asked.stream and asked.stream.detail == TRACE)
    model.check_honoured([*set_fields(steering), *traced])
    plan = _plan(Route(model), limits, asked)
    is_raw = bool(given.raw) or not given.protect
    likely_words = checked_phrases("likely_words", steering.likely_words, limits)
    segment_with = partial(
        speech_segment,
        model.engine,
        pcm,
        window_seconds=as_trained(model.engine) if is_raw else None,
        language=language,
        options=plan.request.options,
    )
    audio = segment_with(likely_words=likely_words)
    pipeline: Pipeline = partial(transcribe, audio, language)
    if not is_raw:
        # It brings NumPy, which a server with no speech model does without.
        from livebeam_server.pipelines.transcribe.checked_decode import transcribe_checked

        sets_length = bool(asked.search.keys() & {"min_tokens", "max_tokens"})
        is_steered = sets_length or not set(set_fields(steering)) <= _LEAVE_WORDS_FREE
        audio = audio if is_steered else segment_with()
        banned = plan.request.steering.banned_phrases
        options = SpeechOptions(language, audio.options, 0.0, False, likely_words, banned)
        pipeline = partial(transcribe_checked, audio, options, is_steered=is_steered)
    request = replace(plan.request, options=audio.options)
    return _with(replace(plan, pipeline=pipeline, request=request), raw=is_raw)


def set_fields(*groups: Any) -> list[str]:
    """The names of the options that are not false or empty."""
    return [f.name for one in groups if one for f in fields(one) if getattr(one, f.name)]


def checked_phrases(field: str, phrases: Sequence[str], limits: Limits) -> tuple[str, ...]:
    check_size(field, len(phrases), limits.max_phrases, "phrases")
    _check_each(field, phrases, limits)
    return tuple(phrases)


@lru_cache(maxsize=4)  # each line of a file brings the same one
def checked_glossary(entries: Entries, limits: Limits, target: str) -> Glossary:
    """For translations into this language. Its own entries overrule those for all."""
    check_size("glossary", len(entries), limits.max_glossary_entries, "entries")
    listed = sorted(entries, key=lambda entry: not entry[2])
    _check_each("glossary", [term for entry in listed for term in entry[:2]], limits)
    languages = {language for _, _, language in listed if language}
    check_size("glossary", len(languages), _MOST_GLOSSARY_LANGUAGES, "target languages")
    fitting = {"", *(one for one in languages if is_same_language(one, target))}
    return Glossary(entry[:2] for entry in listed if entry[2] in fitting)


def _plan(way: Route, limits: Limits, asked: Asked) -> Plan:
    model, languages, pivot = way
    card, given, steering = model.card, asked.text_options, asked.steering
    restriction = checked_restriction(given, steering, model.settings.choice_lists, limits)
    phrases = steering.required_phrases or steering.banned_phrases or len(steering.glossary)
    phrases = phrases or (steering.likely_words if card.speech else ())
    options = model.checked_options(asked.search, limits, steered=bool(phrases or restriction))
    if restriction and restriction.is_list:
        options = options_for_list(restriction.field, options, asked.search, limits)
    elif options.exhaustive and options.beam_width > WIDEST_PLAIN_BEAM:
        message = f"exhaustive takes a beam_width of at most {WIDEST_PLAIN_BEAM}, but for a list"
        raise RequestError(Reason.TOO_LARGE, message, "exhaustive")
    generates, translates = bool(card.language_model and not languages), bool(languages)
    source, target = languages or ("", "")
    text_options = TextOptions(
        model=model.name,
        source_language=source,
        target_language=target,
        split=translates and given.split and not restriction,
        raw=not (translates or (generates and _is_chat(model, given, limits))),
        protect=translates and given.protect and not restriction,
        input_format=_input_format(given, translates),
        paragraphs=bool(given.paragraphs),
        alignments=bool(given.alignments),
        strict=bool(given.strict),
        generate=generates or None,
        system=given.system,
        thinking=given.thinking,
        template_variables=given.template_variables,
    )
    most = card.max_output_tokens * _CHARACTERS_A_TOKEN
    check_size("prefix", len(steering.prefix), most, "characters")
    request = Request(
        text_options,
        options,
        Steering(
            prefix=steering.prefix,
            previous=steering.previous,
            source_incomplete=steering.source_incomplete,
            required_phrases=checked_phrases("required_phrases", steering.required_phrases, limits),
            banned_phrases=checked_phrases("banned_phrases", steering.banned_phrases, limits),
            stop=_stop_strings(steering.stop, limits),
            restriction=restriction,
            raw=bool(text_options.raw),
        ),
        messages=given.messages,
        segment_prefixes=_segment_prefixes(steering, most, limits),
        max_phrases=limits.max_phrases,
        stream=asked.stream,
        pivot=pivot,
        deadline=asked.deadline,
        cache_scope=_cache_scope(asked.cache_scope, given.cache_salt),
    )
    most = most if request.is_whole else limits.max_text_length
    check_size("previous", len(steering.previous), most, "characters")
    check_size("glossary", len(steering.glossary), limits.max_glossary_entries, "entries")
    if asked.stream:
        _check_stream(asked.stream, request.options)
    pipeline, longest = generate if generates else translate, card.max_source_tokens
    return Plan(pipeline, request, steering.glossary, limits, longest, card.max_output_tokens)


def _with(plan: Plan, **text_options: Any) -> Plan:
    own = replace(plan.request.text_options, **text_options)
    return replace(plan, request=replace(plan.request, text_options=own))


def _cache_scope(callers: bytes | None, salt: str) -> bytes:
    check_size("cache_salt", len(salt), _LONGEST_SALT, "characters")
    if callers is None:  # only a salt that cannot be guessed tells such callers apart
        is_secret = len(salt) >= _SHORTEST_SECRET
        return sha256(salt.encode()).digest() if is_secret else secrets.token_bytes()
    return sha256(callers).digest() + sha256(salt.encode()).digest()


def _check_stream(stream: StreamOptions, options: SearchOptions) -> None:
    if not 0 < stream.detail <= TRACE:
        message = f"detail must be from 0 to {TRACE}, not {stream.detail}"
        raise RequestError(Reason.INVALID_FIELD, message, "detail")
    check_range("update_interval_ms", stream.update_interval_ms)
    check_range("shown_hypotheses", stream.shown_hypotheses)
    check_range("start_offset", stream.start_offset)
    traced = stream.detail == TRACE
    if traced and options.exhaustive:
        raise RequestError(Reason.INVALID_FIELD, "detail: exhaustive search has no trace", "detail")
    if traced and options.beam_width * options.max_tokens > _MAX_TRACE_CELLS:
        message = (
            f"detail: for a trace, beam_width times max_tokens must be at most {_MAX_TRACE_CELLS}"
        )
        raise RequestError(Reason.TOO_LARGE, message, "detail")
    if stream.first_segment < 0:
        message = f"first_segment must be at least 0, not {stream.first_segment}"
        raise RequestError(Reason.INVALID_FIELD, message, "first_segment")


def _is_chat(model: ServedModel, asked: TextOptions, limits: Limits) -> bool:
    card, given = model.card, chat_options(asked)
    assert card.language_model
    if asked.raw and given:
        message = "goes into the chat template, which raw leaves out: give only one of them"
        raise RequestError(Reason.INVALID_FIELD, f"{given[0]} {message}", given[0])
    if given and not card.language_model.chat:
        wanted = "system text" if given[0] == "system" else given[0]
        message = f"{model.name} takes no {wanted}, as it has no chat template"
        raise RequestError(Reason.INVALID_FIELD, message, given[0])
    most = min(card.max_source_tokens * _CHARACTERS_A_TOKEN, limits.max_text_length)
    check_size("system", len(asked.system), most, "characters")
    check_size("template_variables", len(asked.template_variables), most, "characters")
    check_size("messages", len(asked.messages), limits.max_texts, "messages")
    length = 0
    for role, content in asked.messages:
        if role not in ROLES:
            message = f"messages: a role must be one of {', '.join(ROLES)}, not {quoted(role)}"
            raise RequestError(Reason.INVALID_FIELD, message, "messages")
        length += len(content)
    check_size("messages", length, most, "characters in all")
    return bool(card.language_model.chat and not asked.raw)


def _stop_strings(given: Sequence[str], limits: Limits) -> tuple[str, ...]:
    check_size("stop", len(given), limits.max_phrases, "strings")
    longest = max(map(len, given), default=0)
    check_size("stop", longest, limits.max_phrase_length, "characters in a string")
    if not all(given):
        raise RequestError(Reason.INVALID_FIELD, "stop must have no empty string", "stop")
    return tuple(given)


def _input_format(asked: TextOptions, translates: bool) -> int:
    check_range("input_format", asked.input_format)
    if not translates and (asked.paragraphs or asked.input_format != InputFormat.TEXT):
        field = "paragraphs" if asked.paragraphs else "input_format"
        message = f"{field} is for a translation, and a raw text goes to the model as it is"
        raise RequestError(Reason.INVALID_FIELD, message, field)
    return asked.input_format


def _segment_prefixes(steering: SteeringOptions, most: int, limits: Limits) -> dict[Span, str]:
    field, given = "segment_prefixes", steering.segment_prefixes
    check_size(field, len(given), limits.max_texts, "prefixes")
    prefixes = {(start, end): prefix for start, end, prefix in given}
    check_size(field, max(map(len, prefixes.values()), default=0), most, "characters in a prefix")
    check_size(field, sum(map(len, prefixes.values())), limits.max_text_length, "characters in all")
    if len(prefixes) < len(given) or (prefixes and steering.prefix):
        message = "a segment can have only one prefix: give prefix, or one of these for each span"
        raise RequestError(Reason.INVALID_FIELD, f"{field}: {message}", field)
    return prefixes


def _check_each(field: str, phrases: Sequence[str], limits: Limits) -> None:
    longest = max(map(len, phrases), default=0)
    check_size(field, longest, limits.max_phrase_length, "characters in a phrase")
    if any(map(is_blank, phrases)):
        raise RequestError(Reason.INVALID_FIELD, f"{field} must have no blank phrase", field)
