"""The models that are served. Planning reads their cards, and never asks an engine."""

import asyncio
import logging
import os
import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, TypeVar

from livebeam_server.common.errors import Reason, RequestError, StartupError
from livebeam_server.engine.messages import EngineSettings, Ready, memory_needed
from livebeam_server.models.card import Card, Prompt
from livebeam_server.models.chat.translation_prompt import TranslationPrompt
from livebeam_server.models.checkpoint import catalog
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
from livebeam_server.search.declared_options import OFF_VALUES
from livebeam_server.search.options import (
    OFF,
    WIDEST_PLAIN_BEAM,
    SearchOptions,
    demand_of,
    resolve_options,
)
from livebeam_server.text.languages.tags import language_tag
from livebeam_server.tokenizers import Tokenizer

log = logging.getLogger(__name__)

Chosen = TypeVar("Chosen")

_CATALOG_RETRY_SECONDS = 60
_TRANSDUCER_OPTIONS = (
    *("beam_width", "n_best", "max_tokens", "ban_unknown"),
    *("banned_phrases", "likely_words"),
)
# What planning needs of a pair's card, which is known before its files are fetched.
_PAIR_CARD = Card("firefox", 0, (0,), 512, 1024, Prompt(), {}, {"beam_width": 1}, steered_width=4)


@dataclass(eq=False)
class ServedModel:
    name: str
    card: Card  # within the operator's limits
    defaults: dict[str, Any]  # the operator's, over the model's own
    settings: EngineSettings
    running: Engine | None = None  # while it is loaded
    revision: str = ""
    catalog: str = ""  # its name, for one of a catalogue's pairs
    memory_bytes: int = 0  # nothing is counted for one that always stays
    is_small: bool = False  # if so, it shares a process

    @property
    def engine(self) -> Engine:
        """For a call that holds it."""
        if not self.running:
            raise RequestError(Reason.UNAVAILABLE, f"the engine of {self.name} has stopped")
        return self.running

    @property
    def is_on_disk(self) -> bool:
        return not self.catalog or catalog.is_on_disk(catalog.pair_in(self.settings.location))

    def options(self, asked: Mapping[str, Any], own: Mapping[str, Any] = {}) -> SearchOptions:
        """The caller's `own` defaults give way to the model's, and those to what was asked."""
        return resolve_options(asked, {**own, **self.defaults}, self.card.max_output_tokens)

    def checked_options(
        self, asked: Mapping[str, Any], limits: Limits, *, steered: bool = False
    ) -> SearchOptions:
        """All of a call's options. If it samples and has no seed, it gets a new one."""
        if self.card.is_transducer:  # a value that changes nothing is no demand
            idle = asdict(self.options({})) | OFF_VALUES
            self.check_honoured(name for name in asked if asked[name] not in (idle[name], ""))
        wider = {"beam_width": width} if steered and (width := self.card.steered_width) else {}
        options = resolve_options(asked, self.defaults | wider, self.card.max_output_tokens)
        limits.check_options({"beam_width": options.beam_width})  # samples and groups can raise it
        if self.card.is_transducer and options.beam_width > WIDEST_PLAIN_BEAM:
            message = f"{self.name} takes a beam_width of at most {WIDEST_PLAIN_BEAM}"
            raise RequestError(Reason.TOO_LARGE, message, "beam_width")
        if options.temperature and options.seed == OFF:
            return replace(options, seed=secrets.randbits(31))
        return options

    def check_honoured(self, names: Iterable[str]) -> None:
        """names: of the options that a call has set."""
        for name in names if self.card.is_transducer else ():
            if name not in _TRANSDUCER_OPTIONS:
                wanted = "detail trace" if name == "detail" else name
                message = (
                    f"{self.name} is a transducer, which takes no {wanted}. It takes only"
                    f" {', '.join(_TRANSDUCER_OPTIONS)}."
                )
                raise RequestError(Reason.INVALID_FIELD, message, name)


class Registry:
    def __init__(
        self, limits: Limits, defaults: dict[str, Any], prompts: Mapping[str, TranslationPrompt]
    ) -> None:
        """defaults: the operator's search options. prompts: by the model's name."""
        self._limits, self._defaults, self._prompts = limits, defaults, prompts
        self.models: list[ServedModel] = []  # in the order in which calls are routed to them
        self._named: dict[str, ServedModel] = {}
        self._order: list[str] = []  # of models and catalogues, as the operator named them
        self._catalogs: dict[str, EngineSettings] = {}  # those that have yet to be read
        self._reading: asyncio.Task[None] | None = None
        self._failure, self._failed_at = "", 0.0  # of the last reading

    @property
    def may_grow(self) -> bool:
        """Whether `widen` is worth calling."""
        is_resting = self._failure and time.monotonic() < self._failed_at + _CATALOG_RETRY_SECONDS
        return bool(self._catalogs) and not is_resting

    def named(self, name: str) -> ServedModel:
        return self._named[name]

    def add(
        self, name: str, settings: EngineSettings, ready: Ready, tokenizer: Tokenizer
    ) -> ServedModel:
        card = self._fitted(name, ready.card, tokenizer)
        model = ServedModel(name, card, self._defaults_for(card), settings, revision=ready.revision)
        if card.speech:
            _load_voice_detector()
        self._order.append(name)
        self._named.pop(name, None)  # a catalogue's pair that is named by itself too
        self._list([model])
        return model

    def add_catalog(self, name: str, settings: EngineSettings) -> None:
        """With the pairs that are on disk. `widen` adds the rest."""
        self._defaults_for(self._within_limits(_PAIR_CARD))  # which checks them
        self._order.append(name)
        self._catalogs[name] = settings
        self._add_pairs(name, catalog.pairs_on_disk())

    async def widen(self) -> None:
        """Reads the catalogue. A failure only leaves the models as they are."""
        if self.may_grow:
            self._reading = self._reading or asyncio.create_task(self._read_catalogs())
            await asyncio.shield(self._reading)

    async def widening(self, choose: Callable[[], Chosen]) -> Chosen:
        """Chooses among the models at hand, and reads the catalogue only if none will do."""
        try:
            return choose()
        except RequestError as error:
            if error.reason not in (Reason.UNKNOWN_LANGUAGE, Reason.UNKNOWN_MODEL):
                raise
            if not self.may_grow:
                why = f". Firefox's catalogue is out of reach: {self._failure}" * bool(
                    self._failure
                )
                raise RequestError(error.reason, error.message + why, error.field) from None
        await self.widen()
        return await self.widening(choose)

    def attach(self, model: ServedModel, engine: Engine) -> None:
        card = self._fitted(name := model.name, engine.ready.card, engine.tokenizer)
        if card.language_groups != model.card.language_groups:
            raise StartupError("its languages have changed since the server started")
        engine.ready = ready = replace(engine.ready, card=card)
        model.running = engine
        needed = card.comfortable_source_tokens + demand_of(model.options({})).total_rows
        if needed > ready.cache_slots:
            log.warning(
                "the cache of %s holds %d tokens, and a request with the default options may need"
                " %d. Raise --cache-mb, or lower beam_width or max_tokens with --default.",
                *(name, ready.cache_slots, needed),
            )
        facts = {
            "model": name,
            "revision": ready.revision or "none",
            "threads": engine.settings.threads,
            "backend": ready.backend,
            "precision": ready.precision,
        }
        log.info("loaded", extra={"fields": facts})

    async def _read_catalogs(self) -> None:
        try:
            for name, settings in list(self._catalogs.items()):
                releases = await asyncio.to_thread(catalog.read_catalog, settings.catalog)
                self._add_pairs(name, releases)
                del self._catalogs[name]
            self._failure = ""
        except StartupError as error:
            self._failure, self._failed_at = str(error), time.monotonic()
            log.warning("of Firefox's pairs, only those on disk can be used: %s", error)
        finally:
            self._reading = None

    def _add_pairs(self, name: str, releases: Iterable[catalog.Release]) -> None:
        models = []
        for release in releases:
            pair = language_tag(release.source), language_tag(release.target)
            card = self._within_limits(replace(_PAIR_CARD, prompts={pair: Prompt()}))
            own = replace(self._catalogs[name], location=f"{catalog.CATALOG}/{release.pair}")
            model = ServedModel(f"{name}/{release.pair}", card, self._defaults_for(card), own)
            model.catalog, model.is_small = name, True
            model.memory_bytes = memory_needed(release.size, own)
            models.append(model)
        self._list(models)

    def _list(self, models: Iterable[ServedModel]) -> None:
        self._named = {model.name: model for model in models} | self._named
        self.models[:] = sorted(
            self._named.values(),
            key=lambda one: (self._order.index(one.catalog or one.name), one.name),
        )

    def _within_limits(self, card: Card) -> Card:
        limits = self._limits
        most = min(card.max_output_tokens, limits.max_output_tokens or card.max_output_tokens)
        longest = min(card.max_source_tokens, limits.max_source_tokens or card.max_source_tokens)
        card = replace(card, max_source_tokens=longest, max_output_tokens=most)
        widest = 0 if "beam_width" in self._defaults else limits.max_beam_width
        return replace(card, steered_width=min(card.steered_width, widest))

    def _fitted(self, name: str, card: Card, tokenizer: Tokenizer) -> Card:
        card = self._within_limits(card)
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
        for name, value in self._defaults.items():
            if name in _TRANSDUCER_OPTIONS or not card.is_transducer:
                defaults[name] = value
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


async def warm_up(model: ServedModel) -> None:
    """Two steps touch every weight, and show that the model runs at all."""
    source, target = next(iter(model.card.prompts), ("", ""))
    options = SearchOptions(beam_width=2, max_tokens=2)
    asked = TextOptions(model.name, source, target, split=False, raw=True, protect=False)
    request = Request(asked, options, stream=StreamOptions())
    pipeline: Pipeline = generate if model.card.language_model and not target else translate
    if model.card.speech:
        silence = speech_segment(model.engine, b"", window_seconds=1, language="", options=options)
        pipeline = partial(transcribe, silence, "")
    try:
        with Lane(model.engine, options.beam_width) as lane:
            async for _ in stream(pipeline, "Hello", request, {model.name: lane}):
                pass
    except RequestError as error:
        # Any other refusal only means that these words do not suit this model.
        if error.reason in (Reason.INTERNAL, Reason.UNAVAILABLE):
            raise StartupError(f"{model.name} failed its first search: {error}") from None
