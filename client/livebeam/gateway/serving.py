"""Runs the bridge on a socket, until a signal stops it."""

import asyncio
import ipaddress
import socket
import warnings
from collections.abc import Callable
from typing import cast

import uvicorn

from livebeam import AsyncClient, PrivateServer, ScoreWarning, UnknownModelError
from livebeam.gateway.app import create_app
from livebeam.gateway.connections import ACCEPTED_AT_ONCE, Connection, SocketConnection, Watched
from livebeam.gateway.settings import Settings
from livebeam.gateway.supervisor import Supervisor

# For a client that has stalled in the middle of a request.
_STOP_SECONDS = 2
_TICKS_A_SECOND = 10  # uvicorn's


def listen(host: str, port: int, flag: str = "--listen") -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise OSError(f"cannot listen on {host}:{port} ({cause}); change {flag}") from None
    # Connections inherit this. Without it, small updates wait for one another.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def url_of(listener: socket.socket, scheme: str = "http") -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = "localhost"
    return f"{scheme}://[{host}]:{port}/" if ":" in host else f"{scheme}://{host}:{port}/"


def serve(
    listener: socket.socket,
    client: AsyncClient,
    server: PrivateServer | None,
    settings: Settings,
    on_ready: Callable[[], None],
) -> None:
    async def run() -> None:
        async with client:
            if settings.model is not None:
                await _check_model(client, settings.model)
            await Bridge(client, Supervisor(server), settings, on_ready).serve([listener])

    # They are in the response, for the caller to read, and are no concern of the operator's.
    with warnings.catch_warnings(action="ignore", category=ScoreWarning):
        asyncio.run(run())


async def _check_model(client: AsyncClient, name: str) -> None:
    names = [model.name for model in (await client.describe()).models]
    if name not in names:
        served = ", ".join(names) or "none"
        raise UnknownModelError(f"the server has no model {name!r}; it has {served}", field="model")


class Bridge(uvicorn.Server):
    def __init__(
        self,
        client: AsyncClient,
        supervisor: Supervisor,
        settings: Settings,
        on_ready: Callable[[], None],
    ) -> None:
        self._stopping = asyncio.Event()
        self._supervisor = supervisor
        self._on_ready = on_ready
        config = uvicorn.Config(
            create_app(client, settings, self._stopping, supervisor),
            http=Connection,
            backlog=ACCEPTED_AT_ONCE,
            lifespan="off",
            ws=SocketConnection,
            # Up to here, a frame that is too large is told so in an error like any other.
            ws_max_size=2 * settings.max_body_bytes,
            ws_per_message_deflate=False,
            # A pong waits behind the caller's input, which a recording's session takes slowly.
            ws_ping_timeout=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=_STOP_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(socket.SOMAXCONN)  # asyncio has made the queue as short as its batches
        self._on_ready()

    async def on_tick(self, counter: int) -> bool:
        self._supervisor.check()
        if counter % _TICKS_A_SECOND == 0:
            for connection in list(self.server_state.connections):
                cast(Watched, connection).drop_if_overdue()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping.set()  # or it would wait for every stream to end
        await super().shutdown(sockets)
