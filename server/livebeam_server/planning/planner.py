"""The part of planning that may wait: for the catalogue, for a text's languages, and for models."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial

from livebeam_server.planning.limits import Limits
from livebeam_server.planning.plans import (
    Asked,
    Plan,
    plan_audio,
    plan_detection,
    plan_likelihoods,
    plan_texts,
    with_directions,
)
from livebeam_server.planning.pool import ModelPool
from livebeam_server.planning.routing import detection_for, route_speech
from livebeam_server.text.languages.tags import is_same_language, language_tag

# Finds the languages that a plan's detection would meet in the call's texts.
Survey = Callable[[Plan], Awaitable[list[str]]]


class Planner:
    """A plan's models are loaded, and stay so until `held` is closed."""

    def __init__(self, pool: ModelPool, limits: Limits) -> None:
        self._pool, self._registry, self._limits = pool, pool.registry, limits

    async def texts(self, asked: Asked, survey: Survey, held: ExitStack) -> Plan:
        plan = await self._widening(self._for_texts, asked)
        if plan.request.detection and plan.request.languages:
            languages, target = await survey(plan), plan.request.languages[1]
            plan = with_directions(plan, languages, self._registry.models, asked)
            assert plan.request.detection
            lacking = set(languages).difference(plan.request.detection.directions)
            if self._registry.may_grow and not all(
                is_same_language(one, target) for one in lacking
            ):
                await self._registry.widen()
                return await self.texts(asked, survey, held)
        return await self._held(plan, held)

    async def likelihoods(self, asked: Asked, held: ExitStack) -> Plan:
        make = partial(plan_likelihoods, self._registry.models, self._limits)
        return await self._held(await self._widening(make, asked), held)

    async def audio(self, asked: Asked, pcm: bytes, text: str, held: ExitStack) -> Plan:
        models, given = self._registry.models, asked.text_options
        await self._pool.hold(route_speech(models, given.model, given.source_language)[:1], held)
        return plan_audio(models, self._limits, asked, pcm, text)

    def _for_texts(self, asked: Asked) -> Plan:
        models = self._registry.models
        if detected := detection_for(models, asked.text_options, self._registry.may_grow):
            return plan_detection(*detected, self._limits, asked)
        return plan_texts(models, self._limits, asked)

    async def _widening(self, make: Callable[[Asked], Plan], asked: Asked) -> Plan:
        registry, target = self._registry, asked.text_options.target_language
        plan = await registry.widening(partial(make, asked))
        # A pair on disk may be only second best, as en-zh is for zh-Hant.
        chosen = plan.request.text_options
        is_fetched = registry.may_grow and registry.named(chosen.model).catalog
        if not is_fetched or language_tag(target) == chosen.target_language:
            return plan
        await registry.widen()
        return make(asked)

    async def _held(self, plan: Plan, held: ExitStack) -> Plan:
        await self._pool.hold([*map(self._registry.named, plan.request.legs)], held)
        return plan
