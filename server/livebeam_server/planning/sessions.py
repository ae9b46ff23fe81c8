"""Checks a session's options, and finds it models, with a place and a lane on each."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.models.card import Speech
from livebeam_server.pipelines.declared_options import SessionOptions, SteeringOptions, TextOptions
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.live.draft import GROWING_OPTIONS
from livebeam_server.pipelines.live.session import SessionPlan, Transcribing
from livebeam_server.pipelines.live.translator import Translator, Way
from livebeam_server.pipelines.request import Request
from livebeam_server.pipelines.transcribe.updates import SpeechMark, SpeechOptions
from livebeam_server.planning.limits import Limits, check_size
from livebeam_server.planning.plans import checked_phrases, set_fields
from livebeam_server.planning.pool import ModelPool
from livebeam_server.planning.registry import ServedModel
from livebeam_server.planning.routing import AUTO, Route, route_speech, route_with_pivot
from livebeam_server.search.options import SearchOptions, Steering, check_range, resolve_options
from livebeam_server.text.languages.tags import (
    MAX_TAG_LENGTH,
    fallbacks,
    is_same_language,
    language_tag,
    matching,
)
from livebeam_server.text.protection.glossary import Glossary

log = logging.getLogger(__name__)

_STEERING = ("glossary", "banned_phrases", "likely_words")


# Holds a search's rows in an engine's queue, or refuses.
Admit = Callable[[Engine, SearchOptions], AbstractContextManager[None]]


class AskedSession(NamedTuple):
    session: SessionOptions
    search: dict[str, Any]  # the options that are set, by name
    steering: SteeringOptions
    glossaries: dict[str, Glossary]  # by the target language


class SessionModels:
    """What it takes is held until `held` is closed."""

    def __init__(
        self,
        pool: ModelPool,
        limits: Limits,
        asked: AskedSession,
        admit: Admit,
        held: ExitStack,
    ) -> None:
        """Refuses all that would be wrong for text and for speech alike."""
        self._pool, self._limits, self._admit, self._held = pool, limits, admit, held
        self._session, self._asked, steering, self._glossaries = asked
        for name in set_fields(steering):
            if name not in _STEERING:
                message = f"a session takes no {name}, only {', '.join(_STEERING)}"
                raise RequestError(Reason.INVALID_FIELD, message, name)
        self._likely_words = checked_phrases("likely_words", steering.likely_words, limits)
        self._banned = checked_phrases("banned_phrases", steering.banned_phrases, limits)
        self._steered = bool(self._banned or len(steering.glossary))
        if self._session.source_language.lower() == AUTO:
            self._session = replace(self._session, source_language="")
        self._models = _allowed(pool.registry.models, self._session.models)
        self._loaded: set[ServedModel] = set()
        self._failed: set[ServedModel] = set()
        self._loaded_for: set[str] = set()  # spoken languages
        self._lanes: dict[str, Lane] = {}
        self._places: set[tuple[str, str]] = set()
        self._speech: Speech | None = None  # the transcriber's
        limits.check_options(self._asked)
        self.plan = _plan(self._session, limits)
        longest = max(model.card.max_output_tokens for model in self._models)
        resolve_options(self._asked, self._models[0].defaults | {"max_tokens": longest}, longest)
        for target in self.plan.targets:
            self._check_target(target)

    @property
    def names(self) -> str:
        """Of the models that are in use."""
        return ",".join(self._lanes)

    async def load_transcriber(self) -> None:
        await self._hold({route_speech(self._models, "", self._session.source_language)[0]})

    async def load_translators(self, spoken: str = "") -> None:
        """Speech goes on without a model that cannot be loaded, as if there were none."""
        if spoken in self._loaded_for:
            return
        self._loaded_for.add(spoken)
        registry, asked = self._pool.registry, self._session.source_language
        source = asked if asked and (not spoken or is_same_language(asked, spoken)) else spoken
        for target in self.plan.targets:
            if spoken and is_same_language(spoken, target):
                continue
            if registry.may_grow and not self._needed(source, target):
                await registry.widen()
                allowed = _allowed(registry.models, self._session.models)
                self._models = [one for one in allowed if one not in self._failed]
            # The speech model may translate into English, for a text model to go on from.
            while needed := self._needed(source, target) or self._needed(
                "en" if spoken else source, target
            ):
                try:
                    await self._hold(needed)
                    break
                except RequestError as error:
                    if not spoken or error.reason not in (Reason.MODEL_FAILED, Reason.TOO_LARGE):
                        raise
                    log.warning("%s", error)
                    self._failed |= needed - self._loaded
                    self._models = [one for one in self._models if one not in self._failed]

    def _needed(self, source: str, target: str) -> set[ServedModel]:
        with suppress(RequestError):
            model, _, pivot = self._route(source, target)
            return {model, self._pool.registry.named(pivot.model)} if pivot else {model}
        return set()

    async def _hold(self, models: set[ServedModel]) -> None:
        if not models <= self._loaded:
            await self._pool.hold(self._loaded | models, self._held)
            self._loaded |= models

    def transcriber(self, mark: SpeechMark | None, held: int | None) -> Transcribing:
        asked = self._session.source_language
        model, language = route_speech(self._models, "", asked)
        self._speech = speech = model.card.speech
        assert speech
        if mark and mark.language and mark.language not in speech.languages:
            raise RequestError(Reason.INVALID_FIELD, "checkpoint is damaged", "checkpoint")
        if known := language or (len(speech.languages) == 1 and next(iter(speech.languages))):
            for target in self.plan.targets:
                self._speech_route(speech, "en" if speech.always_translates else known, target)

        # It brings NumPy, which a server with no speech model does without.
        from livebeam_server.pipelines.transcribe.transcriber import Transcriber

        options = SpeechOptions(
            language=language,
            search=model.checked_options(self._asked, self._limits, steered=bool(self._banned)),
            caution=self.plan.caution,
            realtime=self.plan.realtime,
            likely_words=self._likely_words,
            banned_phrases=self._banned,
        )
        return Transcriber(self._lane("", model, options.search), options, mark, held)

    def translator(self, target: str) -> Translator:
        return self._translator(self._route(self._session.source_language, target), target)

    def way(self, spoken: str, target: str) -> Way:
        assert self._speech
        try:
            by_speech_model, route = self._speech_route(self._speech, spoken, target)
        except RequestError:
            return Way(is_missing=True)
        return Way(by_speech_model, route and self._translator(route, target))

    def _speech_route(self, speech: Speech, spoken: str, target: str) -> tuple[bool, Route | None]:
        """Whether the speech model translates into English first, and the text's route if any."""
        if is_same_language(spoken, target):
            return False, None
        asked = self._session.source_language  # which may name a region too
        source = asked if asked and is_same_language(asked, spoken) else spoken
        try:
            return False, self._route(source, target)
        except RequestError as error:
            if not speech.translation or spoken == "en":
                raise
            try:
                return True, None if is_same_language("en", target) else self._route("en", target)
            except RequestError:
                raise error from None

    def _translator(self, route: Route, target: str) -> Translator:
        session, (model, languages, pivot) = self._session, route
        whole = model.checked_options(self._asked, self._limits, steered=self._steered)
        # A growing sentence has the rows that were admitted, and the same samples.
        fixed = {"beam_width": whole.beam_width, "seed": whole.seed}
        growing = replace(model.options(self._asked | fixed, GROWING_OPTIONS), exhaustive=False)
        assert languages
        request = Request(
            TextOptions(model.name, *languages, protect=session.protect),
            whole,
            Steering(banned_phrases=self._banned),
            glossary=self._glossaries[target],
            max_phrases=self._limits.max_phrases,
            pivot=pivot,
        )
        if pivot:
            first = next(one for one in self._models if one.name == pivot.model)
            self._lane(target, first, pivot.options)
        self._lane(target, model, whole)
        return Translator(request, growing, self._lanes)

    def _check_target(self, target: str) -> None:
        """Speech may turn out to be in the target language, or in any that a model translates."""
        source = self._session.source_language
        cards = [model.card for model in self._models]
        speeches = [card.speech for card in cards if card.speech]
        spoken = [tag for speech in speeches for tag in speech.languages]
        if source and speeches:
            self._speech_route(max(speeches, key=lambda one: one.translation), source, target)
            return
        if source:
            self._route(source, target)
            return
        offered = [tag for card in cards for _, tags in card.language_groups for tag in tags]
        if not any(matching(offered + spoken, tag) for tag in fallbacks(target)):
            self._route("", target)

    def _route(self, source: str, target: str) -> Route:
        asked = TextOptions(source_language=source, target_language=target)
        try:
            return route_with_pivot(self._models, asked, self._asked)
        except RequestError as error:
            field = {"target_language": "target_languages", "model": "models"}.get(error.field)
            pair = f"from {quoted(source)} " * bool(source) + f"into {quoted(target)}"
            message = f"cannot translate {pair}: {error.message}"
            raise RequestError(error.reason, message, field or error.field) from None

    def _lane(self, track: str, model: ServedModel, options: SearchOptions) -> Lane:
        """Each track has a place of its own on a model, and a model's tracks share a lane."""
        if (track, model.name) not in self._places:
            self._held.enter_context(self._admit(model.engine, options))
            self._places.add((track, model.name))
        if model.name not in self._lanes:
            lane = Lane(model.engine, options.beam_width)
            self._lanes[model.name] = self._held.enter_context(lane)
        return self._lanes[model.name]


def _plan(session: SessionOptions, limits: Limits) -> SessionPlan:
    field = "target_languages"
    check_size(field, len(session.target_languages), limits.max_tracks, "languages")
    targets = list(session.target_languages)
    if not all(0 < len(target.strip()) <= len(target) <= MAX_TAG_LENGTH for target in targets):
        message = f"each of {field} must be a language's tag, such as de"
        raise RequestError(Reason.INVALID_FIELD, message, field)
    if len(set(map(language_tag, targets))) < len(targets):
        raise RequestError(Reason.INVALID_FIELD, f"{field} names a language twice", field)
    check_range("caution", session.caution)
    return SessionPlan(targets, session.realtime, session.caution, limits.max_session_backlog)


def _allowed(models: Sequence[ServedModel], names: Sequence[str]) -> list[ServedModel]:
    by_name = {model.name: [model] for model in models}
    for model in (one for one in models if one.catalog):
        by_name.setdefault(model.catalog, []).append(model)
    if not models:
        raise RequestError(Reason.UNKNOWN_MODEL, "no model is loaded", "models")
    check_size("models", len(names), 1024, "names")
    for name in names:
        if name not in by_name:
            listed = ", ".join(dict.fromkeys(model.catalog or model.name for model in models))
            message = f"models must be among {listed}, not {quoted(name)}"
            raise RequestError(Reason.UNKNOWN_MODEL, message, "models")
    return list(dict.fromkeys(model for name in names or by_name for model in by_name[name]))
