"""Waits for the engines, and fits each model to the operator's settings."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace

from livebeam_server.common.channel import Child
from livebeam_server.common.errors import Reason, RequestError, StartupError
from livebeam_server.pipelines.decoding import Decoding
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.inputs.prompting import prompt_tokens
from livebeam_server.pipelines.request import Request
from livebeam_server.pipelines.transcribe.hearing import speech_segment
from livebeam_server.planning.checks import check_options
from livebeam_server.planning.routing import ServedModel
from livebeam_server.search.demand import demand_of
from livebeam_server.search.options import SearchOptions, resolve_options
from livebeam_server.service.settings import Settings

log = logging.getLogger(__name__)


async def load_models(
    settings: Settings, processes: Sequence[Child], engines: list[Engine]
) -> list[ServedModel]:
    """Each engine joins `engines` as soon as it can be given work, and so can hang."""
    models = []
    for (name, asked), process in zip(settings.models.items(), processes, strict=True):
        engine = await Engine.connect(process.channel.socket, asked)
        engines.append(engine)
        models.append(_served(name, engine, settings))
        if engine.ready.card.speech:
            _load_voice_detector()
        if not settings.private:  # whose first call follows at once anyway
            await _warm_up(name, engine)
        facts = {
            "model": name,
            "revision": engine.ready.revision or "none",
            "threads": asked.threads,
            "backend": engine.ready.backend,
            "precision": engine.ready.precision,
        }
        log.info("loaded", extra={"fields": facts})
    return models


def _load_voice_detector() -> None:
    """It brings NumPy into this process, which a server without speech is spared."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # more would spin against the engine's threads
    from livebeam_server.speech.voice import read_weights

    read_weights()


def _served(name: str, engine: Engine, settings: Settings) -> ServedModel:
    limits, card = settings.limits, engine.ready.card
    most = min(card.max_output_tokens, limits.max_output_tokens or card.max_output_tokens)
    longest = min(card.max_source_tokens, limits.max_source_tokens or card.max_source_tokens)
    card = replace(card, max_source_tokens=longest, max_output_tokens=most)
    if prompt := settings.translation_prompts.get(name):
        card = prompt.added_to(card, name)
        template = next(iter(card.prompts.values())).template
        overhead = len(prompt_tokens(template, "", "", engine.tokenizer))
        card = replace(card, comfortable_source_tokens=card.comfortable_source_tokens + overhead)
    engine.ready = replace(engine.ready, card=card)

    # The model's own defaults give way to the limits. The operator's must keep to them.
    defaults, plain = dict(card.defaults), SearchOptions()
    for option in ("beam_width", "exhaustive_budget"):
        default = defaults.get(option, getattr(plain, option))
        defaults[option] = min(default, getattr(limits, f"max_{option}"))
    defaults |= settings.defaults
    try:
        check_options(settings.defaults, limits)
        options = resolve_options(settings.defaults, defaults, most)
    except RequestError as error:
        raise StartupError(f"--default: {error}") from None
    needed = card.comfortable_source_tokens + demand_of(options).total_rows
    if needed > engine.ready.cache_slots:
        log.warning(
            "the cache of %s holds %d tokens, and a request with the default options may need %d."
            " Raise --cache-mb, or lower beam_width or max_tokens with --default.",
            *(name, engine.ready.cache_slots, needed),
        )
    return ServedModel(name, engine, defaults)


async def _warm_up(name: str, engine: Engine) -> None:
    """Two steps touch every weight, and show that the model runs at all."""
    languages = next(iter(engine.ready.card.prompts), None)
    request = Request(languages, SearchOptions(beam_width=2, max_tokens=2), watched=True)
    if engine.ready.card.speech:
        silence = speech_segment(
            engine, b"", window_seconds=1, language="", options=request.options
        )
        request = replace(request, audio=silence)
    try:
        with Lane(engine, beam_width=2) as lane:
            async for _ in Decoding("Hello", request, lane).updates():
                pass
    except RequestError as error:
        # Any other refusal only means that these words do not suit this model.
        if error.reason in (Reason.INTERNAL, Reason.UNAVAILABLE):
            raise StartupError(f"{name} failed its first search: {error}") from None
