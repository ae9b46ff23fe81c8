"""JSON in and out: a body of limited size with known fields, and a message."""

import asyncio
import difflib
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Collection
from contextlib import aclosing, asynccontextmanager
from typing import Any

from google.protobuf.message import Message
from starlette.requests import Request

import livebeam
from livebeam import InvalidRequestError, TooLargeError, json_line
from livebeam.gateway.settings import BODIES_AT_ONCE, SMALL_BYTES

Body = dict[str, Any]
Chunks = AsyncGenerator[bytes, None]

SLOW_BYTES = 1 << 14  # so much JSON is read or written on a thread, to hold up no other request
_MAX_NAME_LENGTH = 60
# The contract nests its options in these. A body is flat, as the SDK's keywords are.
_GROUPS = ("text_options", "search", "steering", "options")


class Bodies:
    """Reads requests' bodies, and bounds the room that those take whose calls have not ended."""

    def __init__(self, most_mb: int, what: str, remedy: str) -> None:
        self._most_mb, self._what, self._remedy = most_mb, what, remedy
        self._held_bytes = 0

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[Body]:
        """Gives a JSON object."""
        async with self.chunks(request) as chunks:
            data = await joined(chunks)
            yield parse_object(data, "body") if request.method == "POST" else {}

    @asynccontextmanager
    async def chunks(self, request: Request) -> AsyncIterator[Chunks]:
        most, size = self._most_mb << 20, 0
        if int(request.headers.get("content-length", 0)) > most:
            raise too_large(self._what, self._most_mb, self._remedy)

        async def counted() -> Chunks:
            nonlocal size
            async for chunk in request.stream():  # a chunked body declares no length
                size += len(chunk)
                self._held_bytes += len(chunk)
                if size > most:
                    raise too_large(self._what, self._most_mb, self._remedy)
                if size > SMALL_BYTES and self._held_bytes > BODIES_AT_ONCE * most:
                    message = "there is no room for more large bodies; try again shortly"
                    raise livebeam.BusyError(message, reason="BUSY")
                yield chunk

        try:
            async with aclosing(counted()) as chunks:
                yield chunks
        finally:
            self._held_bytes -= size


async def joined(chunks: Chunks) -> bytearray:
    data = bytearray()
    async for chunk in chunks:
        data += chunk
    return data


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


def too_large(what: str, most_mb: int, remedy: str) -> TooLargeError:
    message = f"the {what} is over {most_mb} MiB: send less, or {remedy}"
    return TooLargeError(message, reason="TOO_LARGE")


async def json_of(message: Message) -> str:
    if message.ByteSize() > SLOW_BYTES:
        return await asyncio.to_thread(json_line, message)
    return json_line(message)
