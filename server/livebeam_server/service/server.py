"""The gRPC server's life: listen, load, serve, drain and stop."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import uvloop
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from livebeam_server.common.errors import Reason, RequestError, StartupError
from livebeam_server.common.logs import tell_owner
from livebeam_server.engine.processes import EngineProcesses, Started
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.pipelines.translate import preload
from livebeam_server.planning.pool import ModelPool
from livebeam_server.planning.registry import Registry
from livebeam_server.service.access import Access
from livebeam_server.service.flags import CATALOG_MEMORY_MB
from livebeam_server.service.http_port import HttpPort
from livebeam_server.service.listening import listen
from livebeam_server.service.message_memory import MessageMemory
from livebeam_server.service.servicer import SERVICE, Servicer
from livebeam_server.service.settings import Settings

if TYPE_CHECKING:
    from livebeam_server.service.admin import Admin

log = logging.getLogger(__name__)

# For the last statuses to reach their clients.
_FAREWELL_SECONDS = 1.0
_DRAIN_POLL_SECONDS = 0.02


def serve(settings: Settings, processes: EngineProcesses, started: Mapping[str, Started]) -> int:
    """Returns the exit status. started: the engines of the models that always stay."""

    async def run() -> int:
        return await _Server(settings, processes).run(started)

    return uvloop.run(run())


class _Server:
    def __init__(self, settings: Settings, processes: EngineProcesses) -> None:
        self._settings = settings
        self._access = Access(settings)
        self._memory = MessageMemory(settings)
        self._server, self._address = listen(settings, self._access.credentials(), self._memory)
        self._admin = _open_admin(settings.admin_listen) if settings.admin_listen else None
        self._http = HttpPort(settings.gateway, self._server) if settings.gateway else None
        self._health = health.aio.HealthServicer()
        registry = Registry(settings.limits, settings.defaults, settings.translation_prompts)
        memory = (settings.model_memory_mb or CATALOG_MEMORY_MB) << 20
        self._pool = ModelPool(registry, processes, memory)
        self._servicer: Servicer | None = None
        self._stopping = asyncio.Event()
        self._hurrying = asyncio.Event()  # running calls are no longer waited for
        self._drain_delay = 0.0

    async def run(self, started: Mapping[str, Started]) -> int:
        self._watch_for_stop()
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._reload)
        try:
            if self._http:
                await self._http.open()  # while the engines load
            return await self._serve(started)
        finally:
            self._pool.close()
            if self._http:
                await self._http.close()

    async def _serve(self, started: Mapping[str, Started]) -> int:
        sweeping = asyncio.create_task(self._sweep())
        loading = asyncio.create_task(self._load(started))
        await _first(self._stopping, loading)
        if not loading.done():
            return 0
        # With its one model gone, a server is best replaced. One of several is loaded again.
        needed = loading.result() if len(self._settings.models) == 1 else []
        servicer = await self._start()
        deaths = [child.gone for child in (*needed, self._http) if child]
        await _first(self._stopping, *deaths)
        if not self._stopping.is_set():
            who = "the HTTP port" if self._http and self._http.gone.is_set() else "an engine"
            log.error("%s has died, so the server stops", who)
        await self._drain(servicer)
        sweeping.cancel()
        return int(any(death.is_set() for death in deaths))

    async def _load(self, started: Mapping[str, Started]) -> list[Engine]:
        settings, pool, engines = self._settings, self._pool, []
        for name, asked in settings.models.items():
            await pool.add(name, asked, started.get(name), warm=not settings.private)
            engines += [pool.registry.named(name).engine] if name in started else []
        if not settings.private:  # a command reads the catalogue only if it has to
            await pool.registry.widen()
            if settings.models and not pool.registry.models:
                raise StartupError("none of Firefox's pairs is on disk, or in a catalogue at hand")
        return engines

    async def _start(self) -> Servicer:
        settings, server = self._settings, self._server
        servicer = Servicer(self._pool, settings.limits, self._access, log_text=settings.log_text)
        self._servicer = servicer
        servicer.calls.hold, self._memory.calls = self._memory.hold, servicer.calls
        server.add_generic_rpc_handlers([servicer])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        services = [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(services, server)
        await self._health.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        if self._admin:
            from livebeam_server.service.metrics import Metrics

            metrics = Metrics(self._pool, servicer.calls)
            servicer.calls.observe, self._admin.metrics = metrics.observe, metrics.exposition
        if settings.models and not settings.private:  # whose one caller would rather start soon
            preload()
        await server.start()
        gc.freeze()
        if self._admin:
            self._admin.ready = True
        log.info("listening", extra={"fields": {"address": self._address}})
        if settings.private:
            tell_owner(self._address)
        return servicer

    async def _drain(self, servicer: Servicer) -> None:
        log.info("draining", extra={"fields": {"calls": len(servicer.calls.active)}})
        await self._health.enter_graceful_shutdown()
        if self._admin:
            self._admin.ready = False
        # Balancers take a while to notice, and what they send meanwhile is still served.
        await _first(self._hurrying, timeout=self._drain_delay)

        # gRPC's own wait would last as long as anybody watches the health service.
        grace = self._settings.grace_period
        closing = asyncio.create_task(self._server.stop(grace + 2 * _FAREWELL_SECONDS))
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                while servicer.calls.active and not self._hurrying.is_set():
                    await asyncio.sleep(_DRAIN_POLL_SECONDS)
        for call in servicer.calls.active:
            call.interrupt(RequestError(Reason.UNAVAILABLE, "the server is stopping"))
        await self._server.stop(0 if self._hurrying.is_set() else _FAREWELL_SECONDS)
        await closing
        await servicer.close()
        log.info("stopped")

    async def _sweep(self) -> None:
        """One timer finds all that is stuck, so that no update or step needs its own.

        It counts its rounds, not the clock: a machine that wakes from sleep has nothing stuck.
        """
        stall, hang = self._settings.stall_timeout, self._settings.engine_timeout
        idle = self._settings.idle_timeout
        period = min(1.0, stall / 4, hang / 4, idle / 4)
        while True:
            await asyncio.sleep(period)
            if self._servicer:
                self._servicer.calls.drop_stalled(period, stall)
                self._servicer.calls.drop_idle(period, idle)
            self._pool.end_hung(period, hang)

    def _watch_for_stop(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._terminate)
        loop.add_signal_handler(signal.SIGINT, self._interrupt)

        def wait_for_owner() -> None:
            while os.read(sys.stdin.fileno(), 4096):
                pass
            with suppress(RuntimeError):  # the loop has already closed
                loop.call_soon_threadsafe(self._hurrying.set)
                loop.call_soon_threadsafe(self._stopping.set)

        if self._settings.private:
            threading.Thread(target=wait_for_owner, daemon=True).start()

    def _reload(self) -> None:
        if self._access.reload() and self._http:
            self._http.reload()

    def _terminate(self) -> None:
        self._drain_delay = self._settings.drain_delay
        self._stopping.set()

    def _interrupt(self) -> None:
        """A second Ctrl-C ends the wait. A second SIGTERM does not, as wrappers often send two."""
        if self._stopping.is_set():
            self._hurrying.set()
        self._stopping.set()


def _open_admin(address: str) -> "Admin":
    from livebeam_server.service.admin import Admin

    admin = Admin(address)
    log.info("admin listening", extra={"fields": {"address": admin.address}})
    return admin


async def _first(
    *awaited: "asyncio.Event | asyncio.Task[Any]", timeout: float | None = None
) -> None:
    waits = [asyncio.create_task(one.wait()) for one in awaited if isinstance(one, asyncio.Event)]
    tasks = [one for one in awaited if isinstance(one, asyncio.Task)]
    await asyncio.wait(waits + tasks, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    for wait in waits:
        wait.cancel()
