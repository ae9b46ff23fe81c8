"""JSON in and out: a body of limited size with known fields, a message, and a failure."""

import asyncio
import difflib
import json
import math
import re
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import Any

from google.protobuf.message import Message
from starlette.requests import Request
from starlette.responses import Response

import livebeam
from livebeam import InvalidRequestError, LivebeamError, TooLargeError, json_line
from livebeam.gateway.settings import BODIES_AT_ONCE, SMALL_BYTES, Settings

Body = dict[str, Any]

SLOW_BYTES = 1 << 14  # so much JSON is read or written on a thread, to hold up no other request
_MAX_NAME_LENGTH = 60
# The contract nests its options in these. A body is flat, as the SDK's keywords are.
_GROUPS = ("text_options", "search", "steering", "options")
# The first match wins, so a subclass comes before its base.
_STATUSES = (
    (livebeam.UnknownModelError, 404),
    (TooLargeError, 413),
    (InvalidRequestError, 400),
    (livebeam.BusyError, 429),
    (livebeam.InternalError, 500),
    (livebeam.StrictError, 422),
    (livebeam.MissingExtraError, 501),
    (livebeam.UnavailableError, 503),
    (livebeam.DeadlineExceededError, 504),
)


class Bodies:
    """Reads requests' bodies, and bounds the memory of those whose calls have not ended."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._held_bytes = 0

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[Body]:
        most, data = self._settings.max_body_bytes, bytearray()
        if int(request.headers.get("content-length", 0)) > most:
            raise too_large("body", self._settings)
        try:
            async for chunk in request.stream():  # a chunked body declares no length
                data += chunk
                self._held_bytes += len(chunk)
                if len(data) > most:
                    raise too_large("body", self._settings)
                if len(data) > SMALL_BYTES and self._held_bytes > BODIES_AT_ONCE * most:
                    message = "there is no room for more large bodies; try again shortly"
                    raise livebeam.BusyError(message, reason="BUSY")
            yield parse_object(data, "body") if request.method == "POST" else {}
        finally:
            self._held_bytes -= len(data)


def parse_object(data: bytearray | str, what: str) -> Body:
    try:
        parsed = json.loads(data)
    except (ValueError, RecursionError) as error:
        message = f"the {what} is not JSON: {error}"
        raise InvalidRequestError(message, reason="INVALID_BODY") from None
    if not isinstance(parsed, dict):
        raise InvalidRequestError(f"the {what} must be a JSON object", reason="INVALID_BODY")
    return parsed


def keywords_of(body: Body, required: Collection[str], optional: Collection[str]) -> Body:
    """The fields by the SDK's names: beamWidth becomes beam_width.

    Also keeps a caller from the SDK's other keywords, such as `metadata`.
    """
    known, keywords = [*required, *optional], {}
    for given, value in body.items():
        name = re.sub(r"[A-Z]", lambda capital: f"_{capital[0].lower()}", given[:_MAX_NAME_LENGTH])
        if name not in known:
            message = f"unknown field {given!r:.60}{_hint(name, known)}"
            raise invalid_field(message, given[:_MAX_NAME_LENGTH])
        if name in keywords:
            raise invalid_field(f"{name} is given twice, in both spellings", name)
        keywords[name] = value
    for name in required:
        if name not in keywords:
            raise invalid_field(f"{name} is required", name)
    return keywords


def _hint(name: str, known: list[str]) -> str:
    if name in _GROUPS:
        return "; put its options in the body itself"
    close = difflib.get_close_matches(name, known, n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def invalid_field(message: str, field: str = "") -> InvalidRequestError:
    return InvalidRequestError(message, reason="INVALID_FIELD", field=field)


def too_large(what: str, settings: Settings) -> TooLargeError:
    most, flag = settings.max_body_mb, f"{settings.flag_prefix}max-body-mb"
    message = f"the {what} is over {most} MiB: send less, or raise {flag}"
    return TooLargeError(message, reason="TOO_LARGE")


async def json_of(message: Message) -> str:
    if message.ByteSize() > SLOW_BYTES:
        return await asyncio.to_thread(json_line, message)
    return json_line(message)


def error_response(error: LivebeamError, *, checks_tokens: bool) -> Response:
    """Unless callers bring the token, one that the server refuses is the gateway's own."""
    status, headers = next((code for kind, code in _STATUSES if isinstance(error, kind)), 502), {}
    if checks_tokens and isinstance(error, livebeam.AuthenticationError):
        status, headers["WWW-Authenticate"] = 401, "Bearer"
    if isinstance(error, livebeam.BusyError):
        headers["Retry-After"] = str(max(1, math.ceil(error.retry_after)))
    return Response(json_line(error), status, headers, "application/json")


def refusal(status: int, reason: str, message: str) -> Response:
    """A failure that is the gateway's own."""
    error = LivebeamError(message, reason=reason)
    return Response(json_line(error), status, media_type="application/json")
