"""What of a request goes on to the server: its id, and who has sent it."""

import base64
import hashlib
import os
import re
from contextlib import aclosing

from starlette.requests import HTTPConnection

from livebeam.gateway.calls import Calls, Metadata
from livebeam.gateway.settings import Settings

REQUEST_ID = "x-request-id"
# A browser cannot give a WebSocket headers, but it can offer subprotocols. Unlike a URL's query,
# those stay out of logs and histories.
_TOKEN_PROTOCOL = "bearer."
_REMEMBERED_TOKENS = 1024


def request_id_of(connection: HTTPConnection) -> str:
    given = connection.headers.get(REQUEST_ID, "")
    return given if re.fullmatch(r"[\w.:=/+-]{1,128}", given, re.ASCII) else os.urandom(8).hex()


class Callers:
    """The server judges the token of every call. Here, a stranger is only kept from being read."""

    def __init__(self, calls: Calls, settings: Settings) -> None:
        self._settings = settings
        self._calls = calls
        self._accepted: set[str] = set()

    async def admit(self, connection: HTTPConnection, request_id: str) -> Metadata:
        """Gives the call's metadata, or raises AuthenticationError."""
        metadata = {REQUEST_ID: request_id}
        # By these and the token, the server decides whose cached prompts the call may share.
        if self._settings.anonymous:
            metadata["x-anonymous-caller"] = "true"
        if certificate := connection.scope.get("state", {}).get("certificate"):
            metadata["x-client-certificate-sha256"] = hashlib.sha256(certificate).hexdigest()
        if not self._settings.checks_tokens:
            return metadata
        metadata["authorization"] = authorization = _authorization(connection)
        if authorization not in self._accepted:
            async with aclosing(self._calls.describe({}, metadata)) as answer:
                await anext(answer)
            if len(self._accepted) >= _REMEMBERED_TOKENS:
                self._accepted.clear()
            self._accepted.add(authorization)
        return metadata


def _authorization(connection: HTTPConnection) -> str:
    """Empty where gRPC could not carry it."""
    value = connection.headers.get("authorization", "")
    for protocol in connection.scope.get("subprotocols", ()):
        if protocol.startswith(_TOKEN_PROTOCOL):
            try:
                token = base64.urlsafe_b64decode(protocol.removeprefix(_TOKEN_PROTOCOL) + "==")
            except ValueError:
                return ""
            value = f"Bearer {token.decode('latin-1')}"
    return value if re.fullmatch(r"[ -~]{0,4096}", value) else ""
