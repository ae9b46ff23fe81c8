"""The gRPC server's life: listen, serve, and stop."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

import grpc
import uvloop
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from livebeam_server.engine.handle import Engine
from livebeam_server.engine.launch import EngineProcess
from livebeam_server.errors import RequestError, StartupError
from livebeam_server.search.options import resolve_options
from livebeam_server.service.routing import ServedModel
from livebeam_server.service.servicer import MAX_MESSAGE_BYTES, SERVICE, Servicer
from livebeam_server.settings import Settings

log = logging.getLogger(__name__)

_GRACE_SECONDS = 10
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or two servers would share a port in silence
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
]


def serve(settings: Settings, processes: Sequence[EngineProcess]) -> int:
    """Returns the exit status."""
    return uvloop.run(_serve(settings, processes))


async def _serve(settings: Settings, processes: Sequence[EngineProcess]) -> int:
    server = grpc.aio.server(options=_OPTIONS)
    address = _bind(server, settings.listen)
    stopping = asyncio.create_task(_asked_to_stop(settings).wait())
    loading = asyncio.create_task(_models(settings, processes))
    await asyncio.wait([stopping, loading], return_when=asyncio.FIRST_COMPLETED)
    if not loading.done():
        return 0
    models = loading.result()

    servicer = Servicer(models, settings.max_requests)
    checker = health.aio.HealthServicer()
    server.add_generic_rpc_handlers([servicer.handler()])
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    reflection.enable_server_reflection(
        [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    await checker.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
    await server.start()
    gc.freeze()
    log.info("listening on %s", address)
    if settings.private:
        print(address, flush=True)

    deaths = [asyncio.create_task(model.engine.gone.wait()) for model in models]
    await asyncio.wait([stopping, *deaths], return_when=asyncio.FIRST_COMPLETED)
    if not stopping.done():
        log.error("an engine has died, so the server stops")
    status = 0 if stopping.done() else 1
    await checker.enter_graceful_shutdown()
    await server.stop(0 if settings.private and not status else _GRACE_SECONDS)
    await servicer.close()
    return status


def _bind(server: grpc.aio.Server, listen: str) -> str:
    try:
        port = server.add_insecure_port(listen)
    except RuntimeError:
        message = f"cannot listen on {listen}: it is in use, or is not an address of this machine"
        raise StartupError(message) from None
    return listen if listen.startswith("unix:") else f"{listen.rpartition(':')[0]}:{port}"


def _asked_to_stop(settings: Settings) -> asyncio.Event:
    asked, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, asked.set)

    def wait_for_parent() -> None:
        while os.read(sys.stdin.fileno(), 4096):
            pass
        with suppress(RuntimeError):  # the loop has already closed
            loop.call_soon_threadsafe(asked.set)

    if settings.private:
        threading.Thread(target=wait_for_parent, daemon=True).start()
    return asked


async def _models(settings: Settings, processes: Sequence[EngineProcess]) -> list[ServedModel]:
    models = []
    for name, process in zip(settings.models, processes, strict=True):
        engine = await Engine.connect(process.socket)
        ready = engine.ready
        defaults = ready.card.defaults | settings.defaults
        try:
            resolve_options(settings.defaults, defaults, ready.card.max_output_tokens)
        except RequestError as error:
            raise StartupError(f"--default: {error}") from None
        log.info("loaded %s (%s, %s)", name, ready.backend, ready.precision)
        models.append(ServedModel(name, engine, defaults))
    return models
