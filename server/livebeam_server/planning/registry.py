"""The models that are served. Planning reads their cards, and never asks an engine."""

import logging
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from livebeam_server.common.errors import Reason, RequestError, StartupError
from livebeam_server.models.card import Card
from livebeam_server.models.chat.translation_prompt import TranslationPrompt
from livebeam_server.pipelines.declared_options import StreamOptions, TextOptions
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.generate import generate
from livebeam_server.pipelines.request import Request
from livebeam_server.pipelines.streaming import Pipeline, stream
from livebeam_server.pipelines.transcribe.decode import transcribe
from livebeam_server.pipelines.transcribe.hearing import speech_segment
from livebeam_server.pipelines.translate import translate
from livebeam_server.planning.limits import Limits
from livebeam_server.search.options import OFF, SearchOptions, demand_of, resolve_options
from livebeam_server.tokenizers import Tokenizer

log = logging.getLogger(__name__)


@dataclass(eq=False)
class ServedModel:
    name: str
    card: Card  # within the operator's limits
    defaults: dict[str, Any]  # the operator's, over the model's own
    engine: Engine

    def options(self, asked: Mapping[str, Any], own: Mapping[str, Any] = {}) -> SearchOptions:
        """The caller's `own` defaults give way to the model's, and those to what was asked."""
        return resolve_options(asked, {**own, **self.defaults}, self.card.max_output_tokens)

    def checked_options(
        self, asked: Mapping[str, Any], limits: Limits, *, steered: bool = False
    ) -> SearchOptions:
        """All of a call's options. If it samples and has no seed, it gets a new one."""
        wider = {"beam_width": width} if steered and (width := self.card.steered_width) else {}
        options = resolve_options(asked, self.defaults | wider, self.card.max_output_tokens)
        limits.check_options({"beam_width": options.beam_width})  # samples and groups can raise it
        if options.temperature and options.seed == OFF:
            return replace(options, seed=secrets.randbits(31))
        return options


class Registry:
    def __init__(
        self, limits: Limits, defaults: dict[str, Any], prompts: Mapping[str, TranslationPrompt]
    ) -> None:
        """defaults: the operator's search options. prompts: by the model's name."""
        self._limits, self._defaults, self._prompts = limits, defaults, prompts
        self.models: list[ServedModel] = []  # in the order in which calls are routed to them

    async def add(self, name: str, engine: Engine, *, warm_up: bool) -> None:
        card = self._fitted(name, engine.ready.card, engine.tokenizer)
        engine.ready = ready = replace(engine.ready, card=card)
        model = ServedModel(name, card, self._defaults_for(card), engine)
        needed = card.comfortable_source_tokens + demand_of(model.options({})).total_rows
        if needed > ready.cache_slots:
            log.warning(
                "the cache of %s holds %d tokens, and a request with the default options may need"
                " %d. Raise --cache-mb, or lower beam_width or max_tokens with --default.",
                *(name, ready.cache_slots, needed),
            )
        self.models.append(model)
        if card.speech:
            _load_voice_detector()
        if warm_up:
            await _warm_up(model)
        facts = {
            "model": name,
            "revision": ready.revision or "none",
            "threads": engine.settings.threads,
            "backend": ready.backend,
            "precision": ready.precision,
        }
        log.info("loaded", extra={"fields": facts})

    def _fitted(self, name: str, card: Card, tokenizer: Tokenizer) -> Card:
        limits = self._limits
        most = min(card.max_output_tokens, limits.max_output_tokens or card.max_output_tokens)
        longest = min(card.max_source_tokens, limits.max_source_tokens or card.max_source_tokens)
        card = replace(card, max_source_tokens=longest, max_output_tokens=most)
        widest = 0 if "beam_width" in self._defaults else limits.max_beam_width
        card = replace(card, steered_width=min(card.steered_width, widest))
        if not (prompt := self._prompts.get(name)):
            return card
        card = prompt.added_to(card, name)
        template = next(iter(card.prompts.values())).template
        assert card.language_model
        overhead = len(card.language_model.prompt_tokens(template, "", tokenizer))
        return replace(card, comfortable_source_tokens=card.comfortable_source_tokens + overhead)

    def _defaults_for(self, card: Card) -> dict[str, Any]:
        """The model's own give way to the limits. The operator's must keep to them."""
        defaults, plain = dict(card.defaults), SearchOptions()
        for option in ("beam_width", "exhaustive_budget"):
            default = defaults.get(option, getattr(plain, option))
            defaults[option] = min(default, getattr(self._limits, f"max_{option}"))
        defaults |= self._defaults
        try:
            self._limits.check_options(self._defaults)
            resolve_options(self._defaults, defaults, card.max_output_tokens)
        except RequestError as error:
            raise StartupError(f"--default: {error}") from None
        return defaults


def _load_voice_detector() -> None:
    """It brings NumPy into this process, which a server without speech is spared."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # more would spin against the engine's threads
    from livebeam_server.speech.voice import read_weights

    read_weights()


async def _warm_up(model: ServedModel) -> None:
    """Two steps touch every weight, and show that the model runs at all."""
    source, target = next(iter(model.card.prompts), ("", ""))
    options = SearchOptions(beam_width=2, max_tokens=2)
    asked = TextOptions(model.name, source, target, split=False, raw=True, protect=False)
    request = Request(asked, options, stream=StreamOptions())
    pipeline: Pipeline = generate if model.card.language_model and not target else translate
    if model.card.speech:
        silence = speech_segment(model.engine, b"", window_seconds=1, language="", options=options)
        pipeline = partial(transcribe, silence)
    try:
        with Lane(model.engine, options.beam_width) as lane:
            async for _ in stream(pipeline, "Hello", request, {model.name: lane}):
                pass
    except RequestError as error:
        # Any other refusal only means that these words do not suit this model.
        if error.reason in (Reason.INTERNAL, Reason.UNAVAILABLE):
            raise StartupError(f"{model.name} failed its first search: {error}") from None
