"""Runs the gateway on a socket, until it is stopped."""

import asyncio
import ipaddress
import signal
import socket
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import livebeam
from livebeam.gateway.app import create_app
from livebeam.gateway.connections import Connection, Handshake, SocketConnection, WatchingServer
from livebeam.gateway.settings import Settings
from livebeam.gateway.upstream import Upstream


class Gateway(WatchingServer):
    def __init__(
        self,
        settings: Settings,
        client: livebeam.RelayClient,
        on_ready: Callable[[str], None],
        server: livebeam.PrivateServer | None = None,
    ) -> None:
        """`on_ready` is given the URL. A private `server` is started again whenever it dies."""
        self._settings, self._on_ready = settings, on_ready
        self._upstream = Upstream(settings, client, server)
        self.load_certificates()
        handshake: Any = partial(Handshake, lambda: self._context)
        super().__init__(
            create_app(self._upstream),
            http=handshake if settings.tls else Connection,
            ws=SocketConnection,
            # Up to here, a frame that is too large is told so in an error like any other.
            ws_max_size=2 * settings.max_body_bytes,
            ws_per_message_deflate=False,
            # A pong waits behind the caller's input, which a recording's session takes slowly.
            ws_ping_timeout=None,
        )

    def load_certificates(self) -> None:
        if tls := self._settings.tls:
            self._context = tls.server_context()

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        async def run() -> None:
            async with self._upstream.client:
                await self._upstream.check_model()
                await self.serve(sockets)

        # They are in the response, for the caller to read, and are no concern of the operator's.
        with warnings.catch_warnings(action="ignore", category=livebeam.ScoreWarning):
            asyncio.run(run())

    def capture_signals(self) -> Any:
        """A server's child ignores them, as the server may want running calls finished."""
        is_child = signal.getsignal(signal.SIGTERM) == signal.SIG_IGN
        return nullcontext() if is_child else super().capture_signals()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            self._on_ready(_url_of(listener, "https" if self._settings.tls else "http"))

    async def on_tick(self, counter: int) -> bool:
        self._upstream.supervise()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._upstream.stopping.set()  # or it would wait for every stream to end
        await super().shutdown(sockets)


def _url_of(listener: socket.socket, scheme: str) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = "localhost"
    return f"{scheme}://[{host}]:{port}/" if ":" in host else f"{scheme}://{host}:{port}/"
