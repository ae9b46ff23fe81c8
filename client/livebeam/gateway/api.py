"""How requests arrive and failures leave. An adapter overrides what its own API does otherwise."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request
from starlette.responses import Response

import livebeam
from livebeam import LivebeamError, json_line
from livebeam.gateway.body import Bodies, Body
from livebeam.gateway.upstream import Metadata, Upstream

# The first match wins, so a subclass comes before its base.
_STATUSES = (
    (livebeam.UnknownModelError, 404),
    (livebeam.TooLargeError, 413),
    (livebeam.InvalidRequestError, 400),
    (livebeam.BusyError, 429),
    (livebeam.InternalError, 500),
    (livebeam.StrictError, 422),
    (livebeam.MissingExtraError, 501),
    (livebeam.UnavailableError, 503),
    (livebeam.DeadlineExceededError, 504),
)


class Api:
    def __init__(self, upstream: Upstream, bodies: Bodies) -> None:
        self.upstream, self.bodies = upstream, bodies

    @asynccontextmanager
    async def receive(
        self, request: Request, request_id: str
    ) -> AsyncIterator[tuple[Body, Metadata]]:
        """Admits the caller, and reads the body."""
        metadata = await self.upstream.admit(request, request_id)
        async with self.bodies.read(request) as body:
            yield body, metadata

    def status_of(self, error: LivebeamError) -> int:
        """Unless callers bring the token, one that the server refuses is the gateway's own."""
        if self.upstream.settings.checks_tokens and isinstance(error, livebeam.AuthenticationError):
            return 401
        return next((code for kind, code in _STATUSES if isinstance(error, kind)), 502)

    def error_json(self, error: LivebeamError, status: int) -> str:
        return json_line(error)

    def last_piece(self, error: LivebeamError) -> str:
        """Ends an answer that has begun."""
        return self.error_json(error, self.status_of(error))

    def failure(self, error: LivebeamError, status: int | None = None) -> Response:
        status, headers = status or self.status_of(error), {}
        if status == 401:
            headers["WWW-Authenticate"] = "Bearer"
        if isinstance(error, livebeam.BusyError):
            headers["Retry-After"] = str(max(1, math.ceil(error.retry_after)))
        return Response(self.error_json(error, status), status, headers, "application/json")
