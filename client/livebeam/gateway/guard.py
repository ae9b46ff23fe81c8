"""Keeps other sites' pages away from the bridge, and foreign code out of its page."""

import ipaddress
import re
from collections.abc import Callable

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from livebeam.gateway.settings import ANY, Settings

# Takes the request, a status, a reason and a message.
Refusal = Callable[[Scope, int, str, str], Response]

SAFE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # After an upgrade, a browser must not mix cached modules with new ones.
    "Cache-Control": "no-cache",
}


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, refusal: Refusal) -> None:
        self._app, self._refusal = app, refusal
        self._settings = settings
        self._hosts, self._origins = {settings.host, *settings.allow_host}, {*settings.allow_origin}
        # A site that points its own name at this machine has neither a token nor the certificate.
        if (settings.checks_tokens or settings.tls) and not settings.allow_host:
            self._hosts.add(ANY)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFE_HEADERS)
            await send(message)

        app = self._objection(scope) or self._app
        await app(scope, receive, send_with_headers)

    def _objection(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, allow = headers.get("host", "").lower(), f"{self._settings.flag_prefix}allow"
        name = re.sub(r":\d+$", "", host).strip("[]")
        if not _is_unforgeable(name) and self._hosts.isdisjoint({name, ANY}):
            message = f"the bridge does not answer to {name!r:.100}: start it with {allow}-host"
            return self._refusal(scope, 403, "HOST_NOT_ALLOWED", message)

        # Programs send no Origin. Browsers send one with every POST and every WebSocket.
        origin = headers.get("origin")
        own = (None, f"http://{host}", f"https://{host}")
        if origin not in own and self._origins.isdisjoint({origin, ANY}):
            message = f"pages at {origin!r:.100} may not call this: start it with {allow}-origin"
            return self._refusal(scope, 403, "ORIGIN_NOT_ALLOWED", message)
        return None


def _is_unforgeable(name: str) -> bool:
    """A site can point its own name at this machine, but it cannot own these."""
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost"
    return True
