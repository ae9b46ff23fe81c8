"""Finds the model, and the language pair, that a request means."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.models.card import Pair
from livebeam_server.pipelines.declared_options import TextOptions
from livebeam_server.pipelines.request import Detection, Pivot
from livebeam_server.planning.registry import ServedModel
from livebeam_server.text.languages.records import base_language
from livebeam_server.text.languages.tags import (
    ANY_LANGUAGE,
    MAX_TAG_LENGTH,
    fallbacks,
    is_same_language,
    language_tag,
    matching,
)
from livebeam_server.tokenizers.sentencepiece import M2M100_LANGUAGES

AUTO = "auto"  # as a source language
_MAX_LISTED = 24
_PIVOT = "en"
_WITH_ENGLISH = "af ar bg ca cs cy da de es et eu fi fr ga gl hi hu hy id is it mk ml mr mt nl ru"
_WITH_ENGLISH += " sk sq sv tl uk ur vi zh"
# OPUS-MT's small models for one pair, by source language.
_OPUS_MT = {
    **{source: ["en"] for source in f"{_WITH_ENGLISH} bn ja ka ko lv pl th tr".split()},
    "en": f"{_WITH_ENGLISH} el he ro sw".split(),
    "de": ["en", "es", "fr"],
    "es": ["de", "en", "fr"],
    "fr": ["de", "en", "es"],
}
_OPUS_MT_BIG = {("en", "pt"), ("en", "tr")}


class Route(NamedTuple):
    model: ServedModel  # with a pivot, the one that writes the target
    languages: Pair | None = None  # None for raw text
    pivot: Pivot | None = None


class _Offer(NamedTuple):
    model: ServedModel
    sources: list[str]
    targets: list[str]


def route(models: Sequence[ServedModel], asked: TextOptions) -> Route:
    named = _named(models, asked.model, speech=False)
    source, target = asked.source_language, asked.target_language
    if asked.generate or chat_options(asked):
        return Route(_generator(named, asked))
    unprompted = not (source or target or named[0].card.prompts)
    if asked.raw or (unprompted and asked.raw is None):
        return Route(named[0])
    source, target = source[:MAX_TAG_LENGTH], target[:MAX_TAG_LENGTH]
    try:
        return Route(*_by_languages(named, source, target))
    except RequestError as error:
        if asked.model or not getattr(asked, error.field):  # then a loaded model may well do
            raise
        message = error.message + _suggestion(source, target)
        raise RequestError(error.reason, message, error.field) from None


def route_with_pivot(
    models: Sequence[ServedModel], asked: TextOptions, search: Mapping[str, Any]
) -> Route:
    """As `route`, or else through English.

    search: the options that were asked for. Of those, the first leg takes only the width.
    """
    try:
        return route(models, asked)
    except RequestError as error:
        source = asked.source_language[:MAX_TAG_LENGTH]
        target = asked.target_language[:MAX_TAG_LENGTH]
        if error.reason is not Reason.UNKNOWN_LANGUAGE or not (source and target):
            raise
        named = _named(models, asked.model, speech=False)
        try:
            first, into = _by_languages(named, source, _PIVOT)
            second, out_of = _by_languages(named, _PIVOT, target)
        except RequestError:
            raise error from None
        if len({_base(source), _PIVOT, _base(target)}) < 3:
            raise
    own = {"temperature": 0.0} | {name: search[name] for name in ("beam_width",) if name in search}
    pivot = Pivot(first.name, replace(first.options(own), n_best=1), into, out_of)
    return Route(second, (into[0], out_of[1]), pivot)


def detection_for(
    models: Sequence[ServedModel], asked: TextOptions, may_grow: bool
) -> tuple[Route, Detection] | None:
    """If the source language is to be detected. The route is any that ends in the target.

    may_grow: whether a catalogue that has not been read may add to the models.
    """
    is_asked = asked.source_language.lower() == AUTO
    is_prompt = asked.raw or asked.generate or chat_options(asked)
    if is_prompt or (asked.source_language and not is_asked):
        return None
    named, target = _named(models, asked.model, speech=False), asked.target_language
    if not (is_asked or target or named[0].card.prompts):
        return None
    direct, sources = _sources_for(named, target[:MAX_TAG_LENGTH])
    may_grow = may_grow and (not asked.model or named[0].catalog == asked.model)
    if not is_asked and not (direct and (may_grow or len(sources) > 1)):
        return None
    way = route(models, replace(asked, source_language=next(iter(direct), ""), raw=False))
    assert way.languages
    # Where one language needs no pivot and no download, a text is most likely meant to be in it.
    likely = next(iter(direct)) if len(direct) == 1 and not (is_asked or way.model.catalog) else ""
    likely = language_tag(asked.likely_language[:MAX_TAG_LENGTH]) or likely
    readable = frozenset(map(_as_identified, (*sources, way.languages[1])))
    reads_any = may_grow or ANY_LANGUAGE in readable
    likely = "" if likely == ANY_LANGUAGE else _as_identified(likely)
    detection = Detection(None if reads_any else readable, likely)
    return Route(way.model, (AUTO, way.languages[1])), detection


def route_detected(
    models: Sequence[ServedModel], asked: TextOptions, search: Mapping[str, Any], language: str
) -> Route | None:
    """None if a sentence in this language is to be copied."""
    if is_same_language(language, asked.target_language):
        return None
    _, sources = _sources_for(_named(models, asked.model, speech=False), asked.target_language)
    for tag in (language, *(one for one in sources if _as_identified(one) == language)):
        with suppress(RequestError):
            return route_with_pivot(models, replace(asked, source_language=tag), search)
    return None


@lru_cache(maxsize=1024)
def _sources_for(models: tuple[ServedModel, ...], target: str) -> tuple[list[str], list[str]]:
    """The languages that one model translates into the target, and those that one or two do."""

    def into(language: str) -> list[str]:
        tags = list(fallbacks(language)) if language else [""]
        fitting = (froms for froms, tos in groups if any(matching(tos, tag) for tag in tags))
        return list(dict.fromkeys(chain.from_iterable(fitting)))

    groups = [group for model in models for group in model.card.language_groups]
    if len(groups) == 1 and len(groups[0][0]) == 1:  # which spares most servers langcodes
        return groups[0][0], groups[0][0]
    if not target and groups:
        target = _only("target_language", [targets for _, targets in groups])
    direct = into(target)
    return direct, list(dict.fromkeys(direct + (into(_PIVOT) if _PIVOT in direct else [])))


def _as_identified(tag: str) -> str:
    return "no" if (language := base_language(tag)) == "nb" else language


def _base(tag: str) -> str:
    return language_tag(tag).partition("-")[0]


def _suggestion(source: str, target: str) -> str:
    """A language that was left out is taken to be English."""
    source, target = source or _PIVOT, target or _PIVOT
    if not (model := likely_model(source, target)):
        return ""
    pair = f"{_base(source)} to {_base(target)}"
    return f". {model} is likely to translate {pair}: `livebeam serve --model {model}`"


def chat_options(asked: TextOptions) -> list[str]:
    """The names of those that are set, of the options that go into a chat template."""
    names = [name for name in ("messages", "system", "template_variables") if getattr(asked, name)]
    return names + ["thinking"] * (asked.thinking is not None)


def _generator(models: Sequence[ServedModel], asked: TextOptions) -> ServedModel:
    field = [*chat_options(asked), "generate"][0]
    if (asked.source_language or asked.target_language) and not asked.raw:
        message = f"{field} is for generating text, so name no language with it"
        raise RequestError(Reason.INVALID_FIELD, message, field)
    if found := next((one for one in models if one.card.language_model), None):
        return found
    message = (
        f"{models[0].name} is not a language model, so it cannot generate text. To give it a text"
        " as it stands, translate with raw."
    )
    raise RequestError(Reason.UNKNOWN_MODEL, message, "model")


def route_speech(
    models: Sequence[ServedModel], name: str, language: str
) -> tuple[ServedModel, str]:
    """The first speech model that has the language, and its tag. An empty one is to be detected."""
    named, language = _named(models, name, speech=True), language[:MAX_TAG_LENGTH]
    known = [list(speech.languages) for one in named if (speech := one.card.speech)]
    if language.lower() in ("", AUTO):
        return named[0], ""
    for tag in fallbacks(language):
        for model, tags in zip(named, known, strict=True):
            if tag in tags:
                return model, tag
    raise _refusal("source_language", known, language)


def _named(models: Sequence[ServedModel], name: str, *, speech: bool) -> tuple[ServedModel, ...]:
    """Those that go by this name, if one is given, and take this kind of source."""
    named = [model for model in models if name in ("", model.name, model.catalog)]
    if fitting := tuple(one for one in named if bool(one.card.speech) == speech):
        return fitting
    if not models:
        message = "no model is loaded"
    elif not named:
        names = ", ".join(dict.fromkeys(model.catalog or model.name for model in models))
        message = f"model must be one of {names}, not {quoted(name)}"
    else:
        takes, given = ("text", "audio") if speech else ("audio", "text")
        message = f"{named[0].name} takes {takes}, not {given}"
        if not name:
            example = "openai/whisper-base" if speech else "google-t5/t5-small"
            message += f", and no other model does: serve one such as {example}"
    raise RequestError(Reason.UNKNOWN_MODEL, message, "model")


@lru_cache(maxsize=1024)
def _by_languages(
    models: tuple[ServedModel, ...], source: str, target: str
) -> tuple[ServedModel, Pair]:
    offers = [_Offer(model, *group) for model in models for group in model.card.language_groups]
    if not offers:
        message = f"{models[0].name} has no language pairs: name no language, and send raw text"
        raise RequestError(Reason.UNKNOWN_LANGUAGE, message, "target_language")

    def froms() -> Iterable[str]:
        return chain(fallbacks(source), [ANY_LANGUAGE]) if source else [""]

    readers = [offer for offer in offers if any(matching(offer.sources, tag) for tag in froms())]
    if not readers:
        raise _refusal("source_language", [offer.sources for offer in offers], source)
    for to in fallbacks(target) if target else [""]:  # the closest target, then the closest source
        for tag in froms():
            narrowed = [
                _Offer(offer.model, matching(offer.sources, tag), matching(offer.targets, to))
                for offer in readers
            ]
            if fitting := [offer for offer in narrowed if offer.sources and offer.targets]:
                only_target = _only("target_language", [offer.targets for offer in fitting])
                only_source = _only("source_language", [offer.sources for offer in fitting])
                return fitting[0].model, (only_source, only_target)
    raise _refusal("target_language", [offer.targets for offer in readers], target)


def _only(field: str, choices: list[list[str]]) -> str:
    if len(set().union(*choices)) > 1:
        raise _refusal(field, choices, "")
    return choices[0][0]


def _refusal(field: str, choices: list[list[str]], asked: str) -> RequestError:
    known = sorted(set().union(*choices))
    listed = ", ".join(known)
    if len(known) > _MAX_LISTED:
        listed = f"the {len(known)} that `livebeam models` lists"
        language = language_tag(asked).partition("-")[0]
        if close := [tag for tag in known if tag.partition("-")[0] == language]:
            listed += f", such as {' or '.join(close)}"
    if asked:
        message = f"{field} must be one of {listed}, not {quoted(asked)}"
    else:
        message = f"{field} is needed: one of {listed}"
    return RequestError(Reason.UNKNOWN_LANGUAGE, message, field)


def likely_model(source: str, target: str) -> str | None:
    """A hub model that is likely to have the pair, if the tags name two different languages."""
    pair = (_language(source), _language(target))
    if not all(pair) or pair[0] == pair[1]:
        return None
    if pair[1] in _OPUS_MT.get(pair[0], ()):
        return "Helsinki-NLP/opus-mt-{}-{}".format(*pair)
    if pair in _OPUS_MT_BIG:
        return "Helsinki-NLP/opus-mt-tc-big-{}-{}".format(*pair)
    if set(pair) <= {*M2M100_LANGUAGES["m2m100"].split(), "nb"}:
        return "facebook/m2m100_418M"
    return "facebook/nllb-200-distilled-600M"


def _language(tag: str) -> str:
    from langcodes import Language  # slow to import

    language = language_tag(tag).partition("-")[0]
    is_code = len(language) in (2, 3) and language.isascii() and language.isalpha()
    return language if is_code and Language.make(language).is_valid() else ""
