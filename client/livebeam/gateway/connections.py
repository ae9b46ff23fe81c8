"""Accepts connections, and drops those that would only hold a file descriptor: idle, half sent, or
not read."""

import asyncio
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from livebeam.gateway.settings import BODIES_AT_ONCE, SMALL_BYTES

# A request must be complete in this time, and a second more for so many bytes of it.
REQUEST_SECONDS = 10
BYTES_A_SECOND = 16 << 10
STALL_SECONDS = 60
# Connections are accepted this many at a time, so that a flood is thinned out between the batches.
ACCEPTED_AT_ONCE = 16
_SPARE_DESCRIPTORS = 128
_MAX_CONNECTIONS = 4096
_STOP_SECONDS = 2  # for a client that has stalled in the middle of a request
_TICKS_A_SECOND = 10  # uvicorn's


def listen(address: str, flag: str) -> socket.socket:
    """address: HOST:PORT, as this flag gave it."""
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), int(port)), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise OSError(f"cannot listen on {address} ({cause}); change {flag}") from None
    # Connections inherit this. Without it, small updates wait for one another.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class WatchingServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, **config: Any) -> None:
        """config: as uvicorn takes it."""
        usual: dict[str, Any] = {
            "http": Connection,
            "backlog": ACCEPTED_AT_ONCE,
            "lifespan": "off",
            "log_config": None,
            "access_log": False,
            "server_header": False,
            "timeout_graceful_shutdown": _STOP_SECONDS,
        }
        super().__init__(uvicorn.Config(app, **usual | config))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(socket.SOMAXCONN)  # asyncio has made the queue as short as its batches

    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_A_SECOND == 0:
            for connection in list(self.server_state.connections):
                cast(Watched, connection).drop_if_overdue()
        return await super().on_tick(counter)


class Watched:
    """What all of a server's connections share, whatever they speak."""

    transport: asyncio.Transport
    connections: set[Any]
    _unread: int

    def drop_if_overdue(self) -> None:
        now, unread = monotonic(), self.transport.get_write_buffer_size()
        if not unread or unread != self._unread:
            self._unread, self._last_read = unread, now
        if now > self._last_read + STALL_SECONDS or (self._is_waiting and now > self._due):
            self.transport.abort()

    def _watch(self) -> None:
        self._due = monotonic() + REQUEST_SECONDS
        self._unread, self._last_read = 0, monotonic()
        if len(self.connections) > _capacity():
            # This one is among them, so it is the one to go if all the others have a call running.
            waiting = (one for one in cast(set[Watched], self.connections) if one._is_waiting)
            min(waiting, key=lambda one: one._due, default=self).transport.abort()

    @property
    def _is_waiting(self) -> bool:
        if self.transport.is_closing() or self.transport.get_write_buffer_size():
            return False
        return not self._has_call

    @property
    def _has_call(self) -> bool:
        return False


class Connection(H11Protocol, Watched):
    """uvicorn's own timeout starts only after a response, and any byte ends it."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch()

    def data_received(self, data: bytes) -> None:
        self._due += len(data) / BYTES_A_SECOND
        super().data_received(data)

    def on_response_complete(self) -> None:
        self._due = monotonic() + REQUEST_SECONDS
        super().on_response_complete()

    @property
    def _has_call(self) -> bool:
        return not (self.cycle is None or self.cycle.response_complete or self.cycle.more_body)


class SocketConnection(WebSocketsSansIOProtocol, Watched):
    """A connection that has become a WebSocket."""

    _has_spoken = False
    _arriving_bytes = _held_bytes = 0  # the next frame, and that together with the last

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._watch()
        self._due += REQUEST_SECONDS  # the application's own limit comes first, and says why

    def data_received(self, data: bytes) -> None:
        self._arriving_bytes += len(data)
        self._held_bytes += len(data)
        super().data_received(data)
        if self._arriving_bytes > SMALL_BYTES:
            held = sum(getattr(one, "_held_bytes", 0) for one in self.connections)
            if held > BODIES_AT_ONCE * self.config.ws_max_size:
                self._held_bytes = 0
                self.transport.abort()

    def send_receive_event_to_app(self) -> None:
        self._held_bytes, self._arriving_bytes = self._arriving_bytes, 0
        self._has_spoken = True
        super().send_receive_event_to_app()

    def drop_if_overdue(self) -> None:
        if self._has_call:  # the time for closing starts when the call ends
            self._due = monotonic() + REQUEST_SECONDS
        super().drop_if_overdue()

    def shutdown(self) -> None:
        """The application closes it, after a frame that says why."""

    @property
    def _has_call(self) -> bool:
        return self._has_spoken and not self.close_sent


class Handshake(asyncio.Protocol, Watched):
    """A connection until it has TLS. Those that asyncio shakes hands with go uncounted."""

    def __init__(self, context: Callable[[], ssl.SSLContext], **for_uvicorn: Any) -> None:
        self._context = context
        self._next = Connection(**for_uvicorn)
        self._early: list[bytes] = []
        self.connections = self._next.connections

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.connections.add(self)
        self._task = asyncio.create_task(self._shake())  # it runs before the first read
        self._watch()

    def data_received(self, data: bytes) -> None:
        self._early.append(data)

    def shutdown(self) -> None:
        self.transport.abort()

    async def _shake(self) -> None:
        try:
            if self.transport.is_closing():
                return
            secure = await asyncio.get_running_loop().start_tls(
                self.transport, self, self._context(), server_side=True
            )
        except OSError:  # no TLS, no certificate, or gone
            return
        finally:
            self.connections.discard(self)
        if secure and not (secure.is_closing() or self.transport.is_closing()):
            certificate = secure.get_extra_info("ssl_object").getpeercert(binary_form=True)
            self._next.app_state = {"certificate": certificate}  # each request's scope["state"]
            secure.set_protocol(self._next)
            self._next.connection_made(secure)
            if self._early:
                self._next.data_received(b"".join(self._early))


def make_room(calls: int) -> int:
    """Returns how many of them can run at once, with connections to spare for short requests."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _MAX_CONNECTIONS if hard == resource.RLIM_INFINITY else min(hard, _MAX_CONNECTIONS)
        if 0 <= soft < wanted:
            with suppress(ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return min(calls, _capacity() * 3 // 4)


def _capacity() -> int:
    if sys.platform == "win32":  # which has no such limit
        return _MAX_CONNECTIONS
    import resource

    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if descriptors == resource.RLIM_INFINITY:
        return _MAX_CONNECTIONS
    return min(max(descriptors - _SPARE_DESCRIPTORS, descriptors // 2), _MAX_CONNECTIONS)
