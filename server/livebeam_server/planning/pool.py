"""Loads a model when a call needs it, and drops the least recently used to make room."""

import asyncio
import gc
import logging
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace

from livebeam_server.common.errors import Reason, RequestError, StartupError
from livebeam_server.engine.messages import EngineSettings
from livebeam_server.engine.processes import EngineProcesses, Started
from livebeam_server.models.checkpoint.catalog import CATALOG
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.planning.registry import Registry, ServedModel, warm_up
from livebeam_server.text.languages.letters import forget_spellers

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 10  # of a call that waits for other models to fall idle
_MODELS_OF_A_ROUTE = 2
# A larger model's steps would hold up the others, and a process of its own adds little to it.
_SMALL_BYTES, _PROCESS_BYTES = 200 << 20, 50 << 20


@dataclass
class _Resident:
    """A model that is loaded, or loading."""

    loaded: "asyncio.Future[str]"  # with the reason, if it failed
    started: Started | None


class ModelPool:
    def __init__(self, registry: Registry, processes: EngineProcesses, memory_bytes: int) -> None:
        self.registry = registry
        self.events: Counter[tuple[str, str]] = Counter()  # by model, and by what became of it
        self._processes, self._memory_bytes = processes, memory_bytes
        self._residents: dict[ServedModel, _Resident] = {}  # the least recently used first
        self._users: Counter[ServedModel] = Counter()
        self._fell_idle = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def loaded(self) -> list[ServedModel]:
        return [model for model in self.registry.models if model.running]

    async def add(
        self, name: str, settings: EngineSettings, started: Started | None, *, warm: bool
    ) -> None:
        """A model that has been started stays loaded. Of any other, only the card is read."""
        if settings.location == CATALOG:
            self.registry.add_catalog(name, settings)
        elif started:
            engine = await Engine.connect(started.connection, settings)
            model = self.registry.add(name, settings, engine.ready, engine.tokenizer)
            model.is_small, self._users[model] = started.is_shared, 1
            if failure := await self._admit(model, started, engine).loaded:
                raise StartupError(failure)
            if warm:
                await warm_up(model)
        else:
            reading = replace(settings, card_only=True)
            started = await asyncio.to_thread(self._processes.start, reading, shared=True)
            (engine := await Engine.connect(started.connection, reading)).abandon()
            model = self.registry.add(name, settings, engine.ready, engine.tokenizer)
            size = engine.ready.memory_bytes
            model.is_small = size <= _SMALL_BYTES and engine.ready.backend != "python"
            model.memory_bytes = size + _PROCESS_BYTES * (not model.is_small)

    async def hold(self, models: Collection[ServedModel], held: ExitStack) -> None:
        """Loads them if need be. None is dropped until `held` is closed."""
        if not all(model in self._residents for model in models):
            await self._wait_for_room(set(models))
        residents = {model: self._residents.get(model) or self._admit(model) for model in models}
        for model in residents:
            self._users[model] += 1
            held.callback(self._release, model)
        for model, resident in residents.items():
            if not model.running and (failure := await asyncio.shield(resident.loaded)):
                message = f"{model.name} cannot be loaded: {failure}"
                raise RequestError(Reason.MODEL_FAILED, message)

    def end_hung(self, seconds_passed: float, timeout: float) -> None:
        for model, resident in self._residents.items():
            if model.running and model.running.silent_after(seconds_passed) >= timeout:
                log.error("%s has not finished a step in %g s", model.name, timeout)
                assert resident.started
                resident.started.child.process.kill()

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _release(self, model: ServedModel) -> None:
        self._users[model] -= 1
        if not self._users[model] and model in self._residents:
            self._residents[model] = self._residents.pop(model)
            self._fell_idle.set()

    async def _wait_for_room(self, wanted: set[ServedModel]) -> None:
        limit = f"the server's {self._memory_bytes >> 20} MiB for models (--model-memory-mb)"
        count = sum(model.memory_bytes > 0 for model in wanted)
        if count > _MODELS_OF_A_ROUTE and _size(wanted) > self._memory_bytes:
            message = f"this needs {count} models at once, which do not fit in {limit}"
            raise RequestError(Reason.TOO_LARGE, message)
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while not self._make_room(wanted):
                    self._fell_idle.clear()
                    await self._fell_idle.wait()
        except TimeoutError:
            raise RequestError(Reason.BUSY, f"models that are in use fill {limit}") from None

    def _make_room(self, wanted: set[ServedModel]) -> bool:
        """Models that are too large for the limit get room once no other is in use."""
        idle = [one for one in self._residents if one.running and not self._users[one]]
        idle = [one for one in idle if one not in wanted]
        staying = {*self._residents, *wanted}.difference(idle)
        if not _size(wanted.difference(self._residents)):
            return True
        if _size(staying) > max(self._memory_bytes, _size(wanted)):
            return False
        while idle and _size(staying) + _size(idle) > self._memory_bytes:
            engine = (model := idle.pop(0)).engine
            self._remove(model, "dropped")
            log.info("dropped", extra={"fields": {"model": model.name}})
            engine.abandon()
        return True

    def _admit(
        self, model: ServedModel, started: Started | None = None, engine: Engine | None = None
    ) -> _Resident:
        self._residents[model] = resident = _Resident(asyncio.Future(), started)
        self._tasks.add(task := asyncio.create_task(self._keep(model, resident, engine)))
        task.add_done_callback(self._tasks.discard)
        return resident

    async def _keep(self, model: ServedModel, resident: _Resident, engine: Engine | None) -> None:
        """From its load until it is dropped or dies. A load goes on if its callers give up."""
        try:
            engine = engine or await self._load(model, resident)
            self.registry.attach(model, engine)
        except (StartupError, OSError) as error:
            log.info("not loaded", extra={"fields": {"model": model.name, "error": str(error)}})
            resident.loaded.set_result(str(error) or "its process has ended")
            self._remove(model, "failed")
            if engine:
                engine.abandon()
        else:
            resident.loaded.set_result("")
            self.events[model.name, "loaded"] += 1
            self._fell_idle.set()
            await engine.gone.wait()
            if model.running is engine:
                log.error("the engine of %s has died", model.name)
                self._remove(model, "died")
        if resident.started and not resident.started.is_shared:
            await asyncio.to_thread(self._processes.stop, resident.started.child)
        del engine
        forget_spellers()
        gc.collect()  # a tokenizer is large, and its speller holds it in a cycle

    async def _load(self, model: ServedModel, resident: _Resident) -> Engine:
        if not model.is_on_disk:
            log.warning("fetching %s", model.name)
        start = self._processes.start
        resident.started = await asyncio.to_thread(start, model.settings, shared=model.is_small)
        return await Engine.connect(resident.started.connection, model.settings)

    def _remove(self, model: ServedModel, event: str) -> None:
        del self._residents[model]
        model.running = None
        self.events[model.name, event] += 1
        self._fell_idle.set()


def _size(models: Iterable[ServedModel]) -> int:
    return sum(model.memory_bytes for model in models)
