"""Shows one speaker's captions to many viewers, at a secret link.

It holds only the text, and no client, so a viewer can reach nothing else. Each viewer reads the
text from a position of their own, so one who is slow gets larger pieces and delays nobody.
"""

import asyncio
import ipaddress
import json
import secrets
import socket
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

import segno
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from livebeam import LiveUpdate
from livebeam.gateway.connections import WatchingServer, listen, make_room
from livebeam.gateway.guard import SAFE_HEADERS
from livebeam.subtitles import TextWriter

MOST_VIEWERS = 1000
_HEARTBEAT_SECONDS = 15
_GONE_MILLISECONDS = 60_000  # after which a viewer who answers nothing gives up their place
_PIECES_AN_EVENT = 500
_HERE = Path(__file__).parent
_FILES = {
    "": ("viewer/index.html", "text/html"),
    "viewer.css": ("viewer/viewer.css", "text/css"),
    "viewer.js": ("viewer/viewer.js", "text/javascript"),
    "icon.svg": ("page/icon.svg", "image/svg+xml"),
}
_HEADERS = SAFE_HEADERS | {
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Accel-Buffering": "no",
}


class _Track:
    def __init__(self) -> None:
        self.pieces: list[str] = []  # of the settled text, which has a sentence on each line
        self.tail, self.ended = "", False
        self._writer = TextWriter()
        self._changed = asyncio.Event()

    def add(self, update: LiveUpdate) -> None:
        self._change(self._writer.add(update.message), update.tail)

    def end(self) -> None:
        self.ended = True
        self._change(self._writer.finish(), "")

    def wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def events(self, position: int) -> AsyncIterator[str]:
        while True:
            changed, pieces = self._changed, self.pieces[position : position + _PIECES_AN_EVENT]
            position += len(pieces)
            has_all = position == len(self.pieces)
            event = {"settled": "".join(pieces), "position": position}
            event |= {"tail": self.tail if has_all else "", "ended": self.ended and has_all}
            yield f"data: {json.dumps(event)}\n\n"
            if event["ended"]:
                return
            await (changed.wait() if has_all else asyncio.sleep(0))

    def _change(self, settled: str, tail: str) -> None:
        if settled or tail != self.tail or self.ended:
            self.pieces += [settled] * bool(settled)
            self.tail = tail
            self.wake()


class Sharing:
    """It serves from a thread of its own, within `with`."""

    def __init__(self, address: str, spoken: str, translations: Sequence[str]) -> None:
        """Raises OSError if it cannot listen there."""
        self._listener = listen(address, "--share")
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            self._listener.setsockopt(
                socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _GONE_MILLISECONDS
            )
        self._key = secrets.token_urlsafe(16)
        self.link = f"http://{_public_address(address, self._listener)}/{self._key}/"
        self.is_local = ipaddress.ip_address(self._listener.getsockname()[0]).is_loopback
        self.qr_code = segno.make(self.link, micro=False)
        self.most_viewers = make_room(MOST_VIEWERS)
        self.viewers = 0
        self.was_watched = False
        self._tracks = {language: _Track() for language in ("", *translations)}
        self._fixed: dict[str, Callable[[], Response]] = {
            name: partial(Response, (_HERE / path).read_bytes(), media_type=kind)
            for name, (path, kind) in _FILES.items()
        }
        picture = self.qr_code.svg_inline(omitsize=True, light="#fff")
        picture = picture.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"')
        self._fixed["qr.svg"] = partial(Response, picture, media_type="image/svg+xml")
        self._fixed["tracks"] = partial(
            JSONResponse, {"spoken": spoken, "translations": translations}
        )
        self._server = WatchingServer(self._answer, ws="none", interface="asgi3")
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()
        self._server.should_exit = True
        self._thread.join()
        self._loop.close()

    def add(self, update: LiveUpdate) -> None:
        track = self._tracks["" if update.transcript else update.language]
        self._loop.call_soon_threadsafe(track.add, update)

    def end(self) -> None:
        """Viewers can still catch up."""
        for track in self._tracks.values():
            self._loop.call_soon_threadsafe(track.end)

    def _run(self) -> None:
        async def beat() -> None:
            while True:
                await asyncio.sleep(_HEARTBEAT_SECONDS)
                for track in self._tracks.values():
                    track.wake()

        with self._listener:
            self._loop.create_task(beat())
            self._loop.run_until_complete(self._server.serve([self._listener]))
            for task in (left := asyncio.all_tasks(self._loop)):
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(left))

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = self._response_to(Request(scope))
        response.headers.update(_HEADERS)
        is_viewer = isinstance(response, StreamingResponse)
        self.viewers, self.was_watched = self.viewers + is_viewer, self.was_watched or is_viewer
        try:
            with suppress(asyncio.CancelledError):  # at the end, for a viewer who reads nothing
                await response(scope, receive, send)
        finally:
            self.viewers -= is_viewer

    def _response_to(self, request: Request) -> Response:
        key, slash, name = request.scope["path"].removeprefix("/").partition("/")
        has_key = secrets.compare_digest(key.encode(errors="replace"), self._key.encode())
        if not (has_key and request.method == "GET" and (name in self._fixed or name == "events")):
            return PlainTextResponse("There are no captions at this link.", 404)
        if not slash:  # the page's own links are relative
            return Response(status_code=307, headers={"Location": f"{key}/?{request.url.query}"})
        if name in self._fixed:
            return self._fixed[name]()
        track = self._tracks.get(request.query_params.get("track", ""))
        position = request.query_params.get("from", "0")
        if not (track and position.isdecimal() and int(position[:12]) <= len(track.pieces)):
            return PlainTextResponse("There is no such track, or no such position in it.", 400)
        if self.viewers >= self.most_viewers:
            message = f"The captions have {self.most_viewers} viewers, and can have no more."
            return PlainTextResponse(message, 503, {"Retry-After": "10"})
        return StreamingResponse(track.events(int(position[:12])), media_type="text/event-stream")


def _public_address(asked: str, listener: socket.socket) -> str:
    """For all of this machine's addresses, the link has the one of its default route."""
    host, (bound, port, *_) = asked.rpartition(":")[0], listener.getsockname()
    if ipaddress.ip_address(bound).is_unspecified:
        is_six, host = listener.family == socket.AF_INET6, socket.gethostname()
        # This only looks up the route to an address that is set aside for examples.
        with suppress(OSError), socket.socket(listener.family, socket.SOCK_DGRAM) as probe:
            probe.connect(("2001:db8::1" if is_six else "192.0.2.1", 9))
            host = f"[{probe.getsockname()[0]}]" if is_six else probe.getsockname()[0]
    return f"{host}:{port}"
