"""The Live call over a WebSocket.

A text frame is a LiveRequest or a LiveResponse in JSON, and a binary frame is audio. Each direction
waits for its reader, so nothing piles up here.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from google.protobuf.json_format import ParseDict, ParseError
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from livebeam import AuthenticationError, InvalidRequestError, LivebeamError, LiveCall, json_line
from livebeam.gateway.body import SLOW_BYTES, invalid_field, json_of, parse_object, too_large
from livebeam.gateway.connections import REQUEST_SECONDS
from livebeam.gateway.upstream import REQUEST_ID, Upstream, first_to_end, request_id_of
from livebeam.v1.live_pb2 import LiveRequest

_SUBPROTOCOL = "livebeam"
_NORMAL, _CALLERS_FAULT, _OTHER_FAULT = 1000, 1008, 1011  # RFC 6455's close codes


@dataclass
class LiveRelay:
    upstream: Upstream

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        socket = WebSocket(scope, receive, send)
        request_id = request_id_of(socket)
        # Even a stranger is accepted first, since a browser hides why a handshake failed.
        subprotocol = _SUBPROTOCOL if _SUBPROTOCOL in scope["subprotocols"] else None
        with suppress(WebSocketDisconnect):
            await socket.accept(subprotocol, [(REQUEST_ID.encode(), request_id.encode())])
            try:
                session = self._session(socket, request_id)
                await first_to_end(session, self.upstream.fail_when_stopping())
            except LivebeamError as error:
                await socket.send_text(json_line(error).rstrip())
                to_blame = isinstance(error, InvalidRequestError | AuthenticationError)
                await socket.close(_CALLERS_FAULT if to_blame else _OTHER_FAULT, error.reason)
            else:
                await socket.close(_NORMAL)

    async def _session(self, socket: WebSocket, request_id: str) -> None:
        metadata = await self.upstream.admit(socket, request_id)
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                start = await self._next_request(socket)
        except TimeoutError:
            message = f"start must come within {REQUEST_SECONDS} s of connecting"
            raise invalid_field(message, "start") from None
        await self.upstream.ready()
        call = self.upstream.client.live_call(metadata=metadata)
        try:
            await first_to_end(self._pass_input(socket, call, start), _pass_updates(call, socket))
        finally:
            call.cancel()

    async def _pass_input(self, socket: WebSocket, call: LiveCall, request: LiveRequest) -> None:
        """Ends only by raising. Why a call has ended is for the reader of its updates to say."""
        while await call.write(request):
            request = await self._next_request(socket)
        while True:
            await _next_frame(socket)

    async def _next_request(self, socket: WebSocket) -> LiveRequest:
        frame = await _next_frame(socket)
        size = len(frame if isinstance(frame, bytes) else frame.encode())
        if size > (settings := self.upstream.settings).max_body_bytes:
            raise too_large("frame", settings.max_body_mb, settings.raising("max-body-mb"))
        if isinstance(frame, bytes):
            return LiveRequest(audio=frame)
        return await asyncio.to_thread(_parsed, frame) if size > SLOW_BYTES else _parsed(frame)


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


async def _pass_updates(call: LiveCall, socket: WebSocket) -> None:
    async for update in call:
        await socket.send_text((await json_of(update)).rstrip())
