"""The gateway's routes."""

import json
from functools import partial
from http import HTTPStatus
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from livebeam.gateway import calls
from livebeam.gateway.body import Bodies, refusal
from livebeam.gateway.guard import Guard
from livebeam.gateway.live import LiveRelay
from livebeam.gateway.relay import Relay
from livebeam.gateway.settings import Settings
from livebeam.gateway.upstream import REQUEST_ID, Upstream

_PAGE = Path(__file__).with_name("page")
_DESCRIPTION = Path(__file__).with_name("openapi.json")
_HEALTH_SECONDS = 5


def create_app(upstream: Upstream) -> ASGIApp:
    settings = upstream.settings
    relay = partial(Relay, upstream, Bodies(settings))
    routes: list[BaseRoute] = [
        Route("/v1/translate", relay(calls.translate), methods=["POST"]),
        Route("/v1/decode", relay(calls.decode, "application/x-ndjson"), methods=["POST"]),
        Route("/v1/likelihood", relay(calls.likelihood), methods=["POST"]),
        Route("/v1/detect", relay(calls.detect), methods=["POST"]),
        Route("/v1/score", relay(calls.score), methods=["POST"]),
        Route("/v1/describe", relay(calls.describe), methods=["GET"]),
        Route("/v1/health", partial(_health, upstream)),
        Route("/openapi.json", partial(_description, settings)),
        WebSocketRoute("/v1/live", LiveRelay(upstream)),
    ]
    if not settings.checks_tokens:  # the page has no token to send
        routes.append(Route("/v1/subtitles", relay(calls.subtitles), methods=["POST"]))
        routes += [Route("/", _index), Mount("/page", StaticFiles(directory=_PAGE))]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _no_route, Exception: _fault})
    cors = CORSMiddleware(
        app,
        settings.allow_origin,
        allow_methods=["GET", "POST"],
        allow_headers=["authorization", REQUEST_ID],
        expose_headers=["retry-after", REQUEST_ID],
    )
    return Guard(cors, settings)


async def _index(request: Request) -> Response:
    return FileResponse(_PAGE / "index.html")


async def _health(upstream: Upstream, request: Request) -> Response:
    if await upstream.client.is_serving(_HEALTH_SECONDS):
        return JSONResponse({"status": "SERVING"})
    return refusal(503, "UNAVAILABLE", "the server is starting, stopping or out of reach")


async def _description(settings: Settings, request: Request) -> Response:
    description = json.loads(_DESCRIPTION.read_bytes())
    if not settings.checks_tokens:
        description["security"] = []
    return JSONResponse(description)


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = (
        f"there is no {request.scope.get('method', 'WebSocket')} {request.scope['path']!r:.100}; "
        "the calls are POST /v1/translate, /v1/decode, /v1/likelihood and /v1/score, "
        "GET /v1/describe, /v1/health and /openapi.json, and the WebSocket /v1/live"
    )
    response = refusal(error.status_code, HTTPStatus(error.status_code).name, message)
    response.headers.update(error.headers or {})
    return response


async def _fault(request: Request, error: Exception) -> Response:
    return refusal(500, "INTERNAL", "internal error; see the bridge's standard error")
