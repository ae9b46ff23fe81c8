"""Checks requests, and turns them into the engine's values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from livebeam.v1 import decoding_pb2, options_pb2
from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.engine.messages import Job
from livebeam_server.front.decoding import TextRequest
from livebeam_server.search.options import resolve_options
from livebeam_server.service.limits import Limits
from livebeam_server.service.routing import ServedModel, route
from livebeam_server.text.glossary import Glossary
from livebeam_server.text.splitting import is_blank

_MAX_TRACE_CELLS = 16384
_MAX_UPDATE_INTERVAL_MS = 60_000
# Beyond any real text's ratio. It spares the engine from tokenizing what it would only refuse.
_CHARACTERS_A_TOKEN = 32
_NO_GLOSSARY = Glossary([])


@dataclass
class Plan:
    """What a call does with each of its texts."""

    model: ServedModel
    template: Job
    glossary: Glossary
    limits: Limits
    update_interval: float = 0.0

    def for_text(self, text: str, field: str = "text") -> TextRequest:
        most = self.model.engine.ready.card.max_source_tokens * _CHARACTERS_A_TOKEN
        if not self.template.divisible:
            check_size(field, len(text), most, "characters when it is not split")
        check_size(field, len(text), self.limits.max_text_length, "characters")
        whole = replace(self.template, source=text)
        return TextRequest(whole, self.glossary, self.update_interval, self.limits.max_phrases)

    def for_pair(self, pair: decoding_pb2.LikelihoodPair) -> Job:
        most = self.model.engine.ready.card.max_output_tokens
        check_size("translation", len(pair.translation), most * _CHARACTERS_A_TOKEN, "characters")
        check_size("token_ids", len(pair.token_ids), most, "tokens")
        if pair.translation and pair.token_ids:
            message = "a pair must have translation or token_ids, not both"
            raise RequestError(Reason.INVALID_FIELD, message, "token_ids")
        job = self.for_text(pair.source, "source").whole
        job.dictation = tuple(pair.token_ids) or pair.translation
        return job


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


def plan_texts(
    models: Sequence[ServedModel],
    limits: Limits,
    text_options: options_pb2.TextOptions,
    search: options_pb2.SearchOptions,
    steering: options_pb2.Steering,
) -> Plan:
    model, languages = route(models, text_options)
    card = model.engine.ready.card
    asked = {field.name: value for field, value in search.ListFields()}
    if not asked.get("stop_rule"):
        asked.pop("stop_rule", None)
    check_options(asked, limits)
    options = resolve_options(asked, model.defaults, card.max_output_tokens)

    split = bool(languages) and (text_options.split or not text_options.HasField("split"))
    most = card.max_output_tokens * _CHARACTERS_A_TOKEN
    check_size("prefix", len(steering.prefix), most, "characters")
    most = limits.max_text_length if split else most
    check_size("previous", len(steering.previous), most, "characters")
    check_size("glossary", len(steering.glossary), limits.max_glossary_entries, "entries")
    for field in ("required_phrases", "banned_phrases"):
        check_size(field, len(getattr(steering, field)), limits.max_phrases, "phrases")
        _check_phrases(field, getattr(steering, field), limits)
    job = Job(
        source="",
        languages=languages,
        options=options,
        divisible=split,
        prefix=steering.prefix,
        previous=steering.previous,
        source_incomplete=steering.source_incomplete,
        required_phrases=tuple(steering.required_phrases),
        banned_phrases=tuple(steering.banned_phrases),
    )
    if not steering.glossary:
        return Plan(model, job, _NO_GLOSSARY, limits)
    # What changes from call to call must not be part of the key.
    steering.prefix = steering.previous = ""
    steering.source_incomplete = False
    steering.DiscardUnknownFields()
    return Plan(model, job, _glossary(steering.SerializeToString(), limits), limits)


def plan_stream(
    models: Sequence[ServedModel], limits: Limits, request: decoding_pb2.DecodeRequest
) -> Plan:
    plan = plan_texts(models, limits, request.text_options, request.search, request.steering)
    _check_range("detail", request.detail, max(decoding_pb2.Detail.values()))
    _check_range("update_interval_ms", request.update_interval_ms, _MAX_UPDATE_INTERVAL_MS)
    job = plan.template
    job.watched, job.traced = True, request.detail == decoding_pb2.DETAIL_TRACE
    if job.traced and job.options.exhaustive:
        raise RequestError(Reason.INVALID_FIELD, "detail: exhaustive search has no trace", "detail")
    if job.traced and job.options.beam_width * job.options.max_tokens > _MAX_TRACE_CELLS:
        message = (
            f"detail: for a trace, beam_width times max_tokens must be at most {_MAX_TRACE_CELLS}"
        )
        raise RequestError(Reason.TOO_LARGE, message, "detail")
    plan.update_interval = request.update_interval_ms / 1000
    return plan


def plan_likelihoods(
    models: Sequence[ServedModel], limits: Limits, text_options: options_pb2.TextOptions
) -> Plan:
    plan = plan_texts(
        models, limits, text_options, options_pb2.SearchOptions(), options_pb2.Steering()
    )
    plan.template.divisible = False
    plan.template.options = replace(plan.template.options, beam_width=1)  # for admission
    return plan


def _check_range(field: str, value: int, most: int) -> None:
    if not 0 <= value <= most:
        message = f"{field} must be from 0 to {most}, not {value}"
        raise RequestError(Reason.INVALID_FIELD, message, field)


@lru_cache(maxsize=4)
def _glossary(steering: bytes, limits: Limits) -> Glossary:
    """Each line of a file brings the same glossary, which is slow to check and compile."""
    entries = [
        (one.source, one.target) for one in options_pb2.Steering.FromString(steering).glossary
    ]
    _check_phrases("glossary", [term for entry in entries for term in entry], limits)
    return Glossary(entries)


def _check_phrases(field: str, phrases: Sequence[str], limits: Limits) -> None:
    for phrase in phrases:
        check_size(field, len(phrase), limits.max_phrase_length, "characters in a phrase")
        if is_blank(phrase):
            raise RequestError(Reason.INVALID_FIELD, f"{field} must have no blank phrase", field)
