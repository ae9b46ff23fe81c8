"""Checks a session's options, and finds it models, with a place and a lane on each."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self

from livebeam.v1 import live_pb2, options_pb2
from livebeam_server.common.errors import Reason, RequestError, quoted
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.live import state
from livebeam_server.pipelines.live.draft import GROWING_OPTIONS
from livebeam_server.pipelines.live.session import SessionPlan, Transcribing
from livebeam_server.pipelines.live.translator import Translator
from livebeam_server.pipelines.request import Request
from livebeam_server.pipelines.transcribe.updates import SpeechMark, SpeechOptions
from livebeam_server.planning import checks
from livebeam_server.planning.limits import Limits
from livebeam_server.planning.routing import Route, ServedModel, route_speech, route_with_pivot
from livebeam_server.search.declared_options import SESSION_DEFAULTS
from livebeam_server.search.options import SearchOptions, check_range, resolve_options
from livebeam_server.search.steering import Steering
from livebeam_server.service.admission import Admission
from livebeam_server.text.languages.matching import (
    MAX_TAG_LENGTH,
    fallbacks,
    is_same_language,
    matching,
)
from livebeam_server.text.languages.tags import language_tag
from livebeam_server.text.protection.glossary import Glossary

_STEERING = ("glossary", "banned_phrases", "likely_words")


class SessionModels:
    """What it takes is held until `held` is closed."""

    def __init__(
        self,
        models: Sequence[ServedModel],
        limits: Limits,
        start: live_pb2.SessionStart,
        glossary: Glossary,
        admission: Admission,
        held: ExitStack,
    ) -> None:
        self._limits, self._start, self._glossary = limits, start, glossary
        self._admission, self._held = admission, held
        self._models = _allowed(models, start.session.models)
        self._asked = checks.asked_options(start.search, limits)
        self._lanes: dict[ServedModel, Lane] = {}
        self.plan = _plan(start, limits)

    @classmethod
    async def checked(
        cls,
        models: Sequence[ServedModel],
        limits: Limits,
        start: live_pb2.SessionStart,
        admission: Admission,
        held: ExitStack,
    ) -> Self:
        """Refuses all that would be wrong for text and for speech alike."""
        for field, _ in start.steering.ListFields():
            if field.name not in _STEERING:
                message = f"a session takes no {field.name}, only {', '.join(_STEERING)}"
                raise RequestError(Reason.INVALID_FIELD, message, field.name)
        checks.check_likely_words(start.steering.likely_words, limits)
        glossary = await checks.checked_phrases(start.steering, limits)
        self = cls(models, limits, start, glossary, admission, held)
        longest = max(model.engine.ready.card.max_output_tokens for model in self._models)
        resolve_options(self._asked, self._models[0].defaults | {"max_tokens": longest}, longest)
        for target in self.plan.targets:
            self._check_target(target)
        return self

    @property
    def names(self) -> str:
        """Of the models that are in use."""
        return ",".join(model.name for model in self._lanes)

    def transcriber(self, mark: SpeechMark | None) -> Transcribing:
        asked, steering = self._start.session.source_language, self._start.steering
        model, language = route_speech(self._models, "", (mark and mark.language) or asked)
        speech = model.engine.ready.card.speech
        assert speech
        if mark and mark.language and mark.language not in speech.languages:
            raise RequestError(Reason.INVALID_FIELD, "checkpoint is damaged", "checkpoint")
        if known := language or (len(speech.languages) == 1 and next(iter(speech.languages))):
            for target in self.plan.targets:
                if not is_same_language(known, target):
                    self._route(asked or known, target)

        # It brings NumPy, which a server with no speech model does without.
        from livebeam_server.pipelines.transcribe.transcriber import Transcriber

        options = SpeechOptions(
            language=language,
            search=checks.checked_options(self._asked, model, self._limits),
            caution=self.plan.caution,
            realtime=self.plan.realtime,
            likely_words=tuple(steering.likely_words),
            banned_phrases=tuple(steering.banned_phrases),
        )
        return Transcriber(self._lane(model, options.search), options, mark)

    def translator(self, spoken: str, target: str) -> Translator | None:
        if spoken and is_same_language(spoken, target):
            return None
        session = self._start.session
        model, languages, pivot = self._route(session.source_language or spoken, target)
        whole = checks.checked_options(self._asked, model, self._limits)
        # A growing sentence has the rows that were admitted, and the same samples.
        fixed = {"beam_width": whole.beam_width, "seed": whole.seed}
        growing = replace(model.options(self._asked | fixed, GROWING_OPTIONS), exhaustive=False)
        request = Request(
            languages=languages,
            options=whole,
            split=True,
            protect=bool(_setting(session, "protect")),
            steering=Steering(banned_phrases=tuple(self._start.steering.banned_phrases)),
            glossary=self._glossary,
            max_phrases=self._limits.max_phrases,
            pivot=pivot,
        )
        if pivot:
            self._held.enter_context(self._admission.rows(pivot.engine, pivot.options))
        return Translator(request, growing, self._lane(model, whole))

    def _check_target(self, target: str) -> None:
        """Speech may turn out to be in the target language, or in any that a model translates."""
        source = self._start.session.source_language
        cards = [model.engine.ready.card for model in self._models]
        spoken = [tag for card in cards if card.speech for tag in card.speech.languages]
        if source:
            if not (spoken and is_same_language(source, target)):
                self._route(source, target)
            return
        offered = [tag for card in cards for _, tags in card.language_groups for tag in tags]
        if not any(matching(offered + spoken, tag) for tag in fallbacks(target)):
            self._route("", target)

    def _route(self, source: str, target: str) -> Route:
        asked = options_pb2.TextOptions(source_language=source, target_language=target)
        try:
            return route_with_pivot(self._models, asked, self._asked)
        except RequestError as error:
            field = {"target_language": "target_languages", "model": "models"}.get(error.field)
            pair = f"from {quoted(source)} " * bool(source) + f"into {quoted(target)}"
            message = f"cannot translate {pair}: {error.message}"
            raise RequestError(error.reason, message, field or error.field) from None

    def _lane(self, model: ServedModel, options: SearchOptions) -> Lane:
        """Each track has a place of its own, and a model's tracks share a lane."""
        self._held.enter_context(self._admission.rows(model.engine, options))
        if model not in self._lanes:
            self._lanes[model] = self._held.enter_context(Lane(model.engine, options.beam_width))
        return self._lanes[model]


def _plan(start: live_pb2.SessionStart, limits: Limits) -> SessionPlan:
    field, session = "target_languages", start.session
    checks.check_size(field, len(session.target_languages), limits.max_tracks, "languages")
    targets = list(session.target_languages)
    if not all(0 < len(target.strip()) <= len(target) <= MAX_TAG_LENGTH for target in targets):
        message = f"each of {field} must be a language's tag, such as de"
        raise RequestError(Reason.INVALID_FIELD, message, field)
    if len(set(map(language_tag, targets))) < len(targets):
        raise RequestError(Reason.INVALID_FIELD, f"{field} names a language twice", field)
    check_range("caution", caution := _setting(session, "caution"))
    checkpoint = None
    if start.HasField("checkpoint"):
        checkpoint = state.decoded(start.checkpoint.state, start.checkpoint.revisions, targets)
    realtime = bool(_setting(session, "realtime"))
    return SessionPlan(targets, realtime, caution, limits.max_session_backlog, checkpoint)


def _setting(session: Any, name: str) -> float:
    return float(getattr(session, name) if session.HasField(name) else SESSION_DEFAULTS[name])


def _allowed(models: Sequence[ServedModel], names: Sequence[str]) -> list[ServedModel]:
    by_name = {model.name: model for model in models}
    if not models:
        raise RequestError(Reason.UNKNOWN_MODEL, "no model is loaded", "models")
    checks.check_size("models", len(names), 1024, "names")
    for name in names:
        if name not in by_name:
            message = f"models must be among {', '.join(by_name)}, not {quoted(name)}"
            raise RequestError(Reason.UNKNOWN_MODEL, message, "models")
    return [by_name[name] for name in dict.fromkeys(names or by_name)]
