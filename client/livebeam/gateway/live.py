"""The Live call over a WebSocket.

A text frame is a LiveRequest or a LiveResponse in JSON, and a binary frame is audio. Each direction
waits for its reader, so nothing piles up here.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.json_format import ParseDict, ParseError
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from livebeam.commands.reporting import json_error_line
from livebeam.gateway.body import invalid_field, parse_object, too_large
from livebeam.gateway.callers import REQUEST_ID, Callers, request_id_of
from livebeam.gateway.calls import Calls
from livebeam.gateway.connections import REQUEST_SECONDS
from livebeam.gateway.racing import fail_when, first_to_end
from livebeam.gateway.relay import json_of
from livebeam.gateway.settings import Settings
from livebeam.sdk.errors import (
    AuthenticationError,
    InvalidRequestError,
    LivebeamError,
)
from livebeam.sdk.retrying import Attempts
from livebeam.sdk.status import call_error
from livebeam.sdk.writing import write
from livebeam.v1.live_pb2 import LiveRequest

_SUBPROTOCOL = "livebeam"
_NORMAL, _CALLERS_FAULT, _OTHER_FAULT = 1000, 1008, 1011  # RFC 6455's close codes
_SLOW_TO_PARSE = 1 << 14  # characters


@dataclass
class LiveRelay:
    calls: Calls
    callers: Callers
    settings: Settings
    stopping: asyncio.Event

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        socket = WebSocket(scope, receive, send)
        request_id = request_id_of(socket)
        # Even a stranger is accepted first, since a browser hides why a handshake failed.
        subprotocol = _SUBPROTOCOL if _SUBPROTOCOL in scope["subprotocols"] else None
        with suppress(WebSocketDisconnect):
            await socket.accept(subprotocol, [(REQUEST_ID.encode(), request_id.encode())])
            try:
                await first_to_end(self._session(socket, request_id), fail_when(self.stopping))
            except LivebeamError as error:
                await socket.send_text(json_error_line(error).rstrip())
                to_blame = isinstance(error, InvalidRequestError | AuthenticationError)
                await socket.close(_CALLERS_FAULT if to_blame else _OTHER_FAULT, error.reason)
            else:
                await socket.close(_NORMAL)

    async def _session(self, socket: WebSocket, request_id: str) -> None:
        metadata = await self.callers.admit(socket, request_id)
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                start = await self._next_request(socket)
        except TimeoutError:
            message = f"start must come within {REQUEST_SECONDS} s of connecting"
            raise invalid_field(message, "start") from None
        call, attempts = await self.calls.live(metadata)
        try:
            inward = self._pass_input(socket, call, start)
            await first_to_end(inward, _pass_updates(call, attempts, socket))
        finally:
            call.cancel()

    async def _pass_input(self, socket: WebSocket, call: Any, request: LiveRequest) -> None:
        """Ends only by raising. Why a call has ended is for the reader of its updates to say."""
        while await write(call, request):
            request = await self._next_request(socket)
        while True:
            await _next_frame(socket)

    async def _next_request(self, socket: WebSocket) -> LiveRequest:
        frame = await _next_frame(socket)
        size = len(frame if isinstance(frame, bytes) else frame.encode())
        if size > self.settings.max_body_bytes:
            raise too_large("frame", self.settings)
        if isinstance(frame, bytes):
            return LiveRequest(audio=frame)
        return await asyncio.to_thread(_parsed, frame) if size > _SLOW_TO_PARSE else _parsed(frame)


async def _next_frame(socket: WebSocket) -> str | bytes:
    event = await socket.receive()
    if event["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(event["code"])
    frame: str | bytes = event["bytes"] if event.get("text") is None else event["text"]
    return frame


def _parsed(frame: str) -> LiveRequest:
    fields = parse_object(frame, "frame")
    try:
        return ParseDict(fields, LiveRequest())
    except (ParseError, TypeError, ValueError, OverflowError, SystemError) as error:
        # protobuf goes on to list every field, and quotes a value however long it is.
        cause = str(error).partition("\n")[0][:200]
        raise invalid_field(f"the frame is not a LiveRequest: {cause}") from None


async def _pass_updates(call: Any, attempts: Attempts, socket: WebSocket) -> None:
    try:
        async for update in call:
            await socket.send_text((await json_of(update)).rstrip())
    except grpc.RpcError as failure:
        raise call_error(failure, attempts.endpoint.address) from None
