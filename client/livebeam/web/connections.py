"""Drops the connections that would only hold a file descriptor: idle, half sent, or not read."""

import asyncio
import resource
from time import monotonic
from typing import cast

from uvicorn.protocols.http.h11_impl import H11Protocol

# A request must be complete in this time, and a second more for so many bytes of it.
REQUEST_SECONDS = 10
BYTES_A_SECOND = 16 << 10
STALL_SECONDS = 60
# Connections are accepted this many at a time, so that a flood is thinned out between the batches.
ACCEPTED_AT_ONCE = 16
_SPARE_DESCRIPTORS = 128
_MAX_CONNECTIONS = 4096


class Connection(H11Protocol):
    """uvicorn's own timeout starts only after a response, and any byte ends it."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._due = monotonic() + REQUEST_SECONDS
        self._unread, self._last_read = 0, monotonic()
        if len(self.connections) > _capacity():
            # This one is among them, so it is the one to go if all the others have a call running.
            waiting = (one for one in cast(set[Connection], self.connections) if one._is_waiting)
            min(waiting, key=lambda one: one._due).transport.abort()

    def data_received(self, data: bytes) -> None:
        self._due += len(data) / BYTES_A_SECOND
        super().data_received(data)

    def on_response_complete(self) -> None:
        self._due = monotonic() + REQUEST_SECONDS
        super().on_response_complete()

    def drop_if_overdue(self) -> None:
        now, unread = monotonic(), self.transport.get_write_buffer_size()
        if not unread or unread != self._unread:
            self._unread, self._last_read = unread, now
        if now > self._last_read + STALL_SECONDS or (self._is_waiting and now > self._due):
            self.transport.abort()

    @property
    def _is_waiting(self) -> bool:
        """For a request, or for the rest of one."""
        if self.transport.is_closing() or self.transport.get_write_buffer_size():
            return False
        return self.cycle is None or self.cycle.response_complete or self.cycle.more_body


def _capacity() -> int:
    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if descriptors == resource.RLIM_INFINITY:
        return _MAX_CONNECTIONS
    return min(max(descriptors - _SPARE_DESCRIPTORS, descriptors // 2), _MAX_CONNECTIONS)
