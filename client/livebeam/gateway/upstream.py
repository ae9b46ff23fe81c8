"""The server, as every route reaches it: on behalf of a caller, and once it is running."""

import asyncio
import base64
import hashlib
import os
import re
import sys
from collections.abc import Coroutine
from typing import Any

from starlette.requests import HTTPConnection

from livebeam import PrivateServer, RelayClient, StartupError, UnavailableError, UnknownModelError
from livebeam.gateway.settings import Settings

Metadata = dict[str, str]

REQUEST_ID = "x-request-id"
# A browser cannot give a WebSocket headers, but it can offer subprotocols. Unlike a URL's query,
# those stay out of logs and histories.
_TOKEN_PROTOCOL = "bearer."
_REMEMBERED_TOKENS = 1024


def request_id_of(connection: HTTPConnection) -> str:
    given = connection.headers.get(REQUEST_ID, "")
    return given if re.fullmatch(r"[\w.:=/+-]{1,128}", given, re.ASCII) else os.urandom(8).hex()


class Upstream:
    def __init__(
        self, settings: Settings, client: RelayClient, server: PrivateServer | None
    ) -> None:
        self.settings, self.client = settings, client
        self.stopping = asyncio.Event()  # setting it ends the calls in progress
        self._server = server
        self._restart: asyncio.Future[str] | None = None
        self._accepted: set[str] = set()

    async def admit(self, connection: HTTPConnection, request_id: str, token: str = "") -> Metadata:
        """Gives the metadata for a caller's calls, or raises AuthenticationError.

        The server judges the token of every call. Here, a stranger is only kept from being read.
        `token` is one that came elsewhere than in the headers.
        """
        metadata = {REQUEST_ID: request_id}
        # By these and the token, the server decides whose cached prompts the call may share.
        if not self.settings.shares_cache:
            metadata["x-anonymous-caller"] = "true"
        if certificate := connection.scope.get("state", {}).get("certificate"):
            metadata["x-client-certificate-sha256"] = hashlib.sha256(certificate).hexdigest()
        if self.settings.checks_tokens:
            metadata["authorization"] = authorization = _authorization(connection, token)
            if authorization not in self._accepted:
                await self.client.describe(metadata=metadata)
                if len(self._accepted) >= _REMEMBERED_TOKENS:
                    self._accepted.clear()
                self._accepted.add(authorization)
        return metadata

    async def check_model(self) -> None:
        if (name := self.settings.model) is None:
            return
        if name not in (names := [model.name for model in (await self.client.describe()).models]):
            message = f"the server has no model {name!r}; it has {', '.join(names) or 'none'}"
            raise UnknownModelError(message, field="model")

    def supervise(self) -> None:
        """Replaces a private server that has died. Raises StartupError once that has failed."""
        if self._restart and self._restart.done():
            self._restart.result()
            self._restart = None
        if (server := self._server) and not self._restart and not server.is_running:
            warning = "the private server has stopped, so another is starting"
            print(f"livebeam: warning: {warning}", file=sys.stderr, flush=True)
            server.restart()
            self._restart = asyncio.ensure_future(asyncio.to_thread(lambda: server.address))

    async def ready(self) -> None:
        """Holds a call back while a private server starts."""
        try:
            self.supervise()
            if self._restart:
                await asyncio.shield(self._restart)
        except StartupError as error:
            raise UnavailableError(error.message, reason="UNAVAILABLE") from None

    async def fail_when_stopping(self) -> None:
        await self.stopping.wait()
        raise UnavailableError("the bridge is stopping", reason="UNAVAILABLE")


async def first_to_end(*work: Coroutine[Any, Any, None]) -> None:
    """Cancels the others, and raises what that one raised. A tie goes to the earlier argument."""
    tasks = [asyncio.create_task(one) for one in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    next(task for task in tasks if task in done).result()


def _authorization(connection: HTTPConnection, given: str) -> str:
    """Empty where gRPC could not carry it."""
    value = f"Bearer {given}" if given else connection.headers.get("authorization", "")
    for protocol in connection.scope.get("subprotocols", ()):
        if protocol.startswith(_TOKEN_PROTOCOL):
            try:
                token = base64.urlsafe_b64decode(protocol.removeprefix(_TOKEN_PROTOCOL) + "==")
            except ValueError:
                return ""
            value = f"Bearer {token.decode('latin-1')}"
    return value if re.fullmatch(r"[ -~]{0,4096}", value) else ""
