"""Runs one call for one HTTP request, for as long as someone is there to read the answer."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass

from google.protobuf.message import Message
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from livebeam.commands.reporting import json_error_line, json_line
from livebeam.gateway.body import read_object
from livebeam.gateway.callers import REQUEST_ID, Callers, request_id_of
from livebeam.gateway.calls import Body, Messages, Metadata
from livebeam.gateway.failures import error_response
from livebeam.gateway.racing import fail_when, first_to_end
from livebeam.gateway.settings import Settings
from livebeam.sdk.errors import LivebeamError

_SLOW_TO_WRITE_BYTES = 1 << 14  # as JSON, which would hold up the other requests


@dataclass
class Relay:
    """An ASGI endpoint that writes each of a call's messages as a line of JSON.

    Starlette's StreamingResponse would send its status before the server has accepted the call.
    """

    call: Callable[[Body, Metadata], Messages]
    media_type: str
    callers: Callers
    settings: Settings
    stopping: asyncio.Event

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        request_id = request_id_of(request)
        reply = _Reply(send, self.media_type, request_id)
        try:
            metadata = await self.callers.admit(request, request_id)
            has_body = request.method == "POST"
            body = await read_object(request, self.settings) if has_body else {}
            answering = reply.write_all(self.call(body, metadata))
            # To cancel the answer is to cancel its search.
            await first_to_end(answering, _fail_when_gone(receive), fail_when(self.stopping))
        except ClientDisconnect:
            return
        except LivebeamError as error:
            if not reply.started:
                response = error_response(error, checks_tokens=self.settings.checks_tokens)
                response.headers[REQUEST_ID] = request_id
                await response(scope, receive, send)
                return
            await reply.write(json_error_line(error))
        await reply.write("", last=True)


async def json_of(message: Message) -> str:
    if message.ByteSize() > _SLOW_TO_WRITE_BYTES:
        return await asyncio.to_thread(json_line, message)
    return json_line(message)


async def _fail_when_gone(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    raise ClientDisconnect


@dataclass
class _Reply:
    send: Send
    media_type: str
    request_id: str
    started: bool = False

    async def write_all(self, messages: Messages) -> None:
        async with aclosing(messages):
            async for message in messages:
                await self.write(await json_of(message))

    async def write(self, text: str, *, last: bool = False) -> None:
        if not self.started:
            # The second asks nginx not to hold a stream back.
            headers = [(b"content-type", self.media_type.encode()), (b"x-accel-buffering", b"no")]
            headers.append((REQUEST_ID.encode(), self.request_id.encode()))
            await self.send({"type": "http.response.start", "status": 200, "headers": headers})
            self.started = True
        body = text.encode()
        await self.send({"type": "http.response.body", "body": body, "more_body": not last})
