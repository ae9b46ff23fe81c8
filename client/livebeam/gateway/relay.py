"""Runs one call for one HTTP request, for as long as someone is there to read the answer."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from livebeam import LivebeamError
from livebeam.gateway.api import Api
from livebeam.gateway.body import Body
from livebeam.gateway.upstream import REQUEST_ID, Metadata, Upstream, first_to_end, request_id_of

# Pieces of text. Before the first, it may yield headers to send.
Answer = AsyncGenerator[str | dict[str, str], None]


@dataclass
class Relay:
    """An ASGI endpoint that writes the pieces of a call's answer as they come.

    Starlette's StreamingResponse would send its status before the server has accepted the call.
    """

    api: Api
    call: Callable[[Upstream, Body, Metadata], Answer]
    media_type: str = "application/json"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        upstream, request, has_started = self.api.upstream, Request(scope, receive), False
        request_id = request_id_of(request)
        # The last asks nginx not to hold a stream back.
        headers = {"content-type": self.media_type, REQUEST_ID: request_id}
        headers["x-accel-buffering"] = "no"

        async def write(text: str) -> None:
            nonlocal has_started
            if not has_started:
                raw = [(name.encode(), value.encode()) for name, value in headers.items()]
                await send({"type": "http.response.start", "status": 200, "headers": raw})
                has_started = True
            await send({"type": "http.response.body", "body": text.encode(), "more_body": True})

        async def answer(body: Body, metadata: Metadata) -> None:
            await upstream.ready()
            async with aclosing(self.call(upstream, body, metadata)) as pieces:
                async for piece in pieces:
                    if isinstance(piece, str):
                        await write(piece)
                    else:
                        headers.update(piece)

        try:
            async with self.api.receive(request, request_id) as (body, metadata):
                # To cancel the answer is to cancel its search.
                endings = _fail_when_gone(receive), upstream.fail_when_stopping()
                await first_to_end(answer(body, metadata), *endings)
        except ClientDisconnect:
            return
        except LivebeamError as error:
            if not has_started:
                response = self.api.failure(error)
                response.headers[REQUEST_ID] = request_id
                await response(scope, receive, send)
                return
            await write(self.api.last_piece(error))
        if not has_started:
            await write("")
        await send({"type": "http.response.body"})


async def _fail_when_gone(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    raise ClientDisconnect
