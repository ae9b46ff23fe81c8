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
from starlette.types import ASGIApp, Scope

from livebeam import LivebeamError
from livebeam.gateway import adapters, calls
from livebeam.gateway.adapters.fields import WARNINGS
from livebeam.gateway.api import Api
from livebeam.gateway.body import Bodies
from livebeam.gateway.guard import Guard, Refusal
from livebeam.gateway.live import LiveRelay
from livebeam.gateway.relay import Relay
from livebeam.gateway.settings import Settings
from livebeam.gateway.upstream import REQUEST_ID, Upstream

_PAGE = Path(__file__).with_name("page")
_DESCRIPTION = Path(__file__).with_name("openapi.json")
_HEALTH_SECONDS = 5


def create_app(upstream: Upstream) -> ASGIApp:
    settings = upstream.settings
    bodies = Bodies(settings.max_body_mb, "body", settings.raising("max-body-mb"))
    own, adapted = Api(upstream, bodies), adapters.routes(upstream, bodies)
    relay = partial(Relay, own)

    def refusal(scope: Scope, status: int, reason: str, message: str) -> Response:
        """A failure that is the gateway's own, in the shape of the API that the path is of."""
        relays = (route.endpoint for route in adapted if route.path_regex.match(scope["path"]))
        api = next((one.api for one in relays if isinstance(one, Relay)), own)
        return api.failure(LivebeamError(message, reason=reason), status)

    routes: list[BaseRoute] = [
        Route("/v1/translate", relay(calls.translate), methods=["POST"]),
        Route("/v1/decode", relay(calls.decode, "application/x-ndjson"), methods=["POST"]),
        Route("/v1/likelihood", relay(calls.likelihood), methods=["POST"]),
        Route("/v1/detect", relay(calls.detect), methods=["POST"]),
        Route("/v1/score", relay(calls.score), methods=["POST"]),
        Route("/v1/describe", relay(calls.describe), methods=["GET"]),
        Route("/v1/health", partial(_health, upstream, refusal, "SERVING")),
        Route("/health", partial(_health, upstream, refusal, "ok")),  # LibreTranslate's and vLLM's
        Route("/openapi.json", partial(_description, settings)),
        WebSocketRoute("/v1/live", LiveRelay(upstream)),
        *adapted,
    ]
    if not settings.checks_tokens:  # the page has no token to send
        routes.append(Route("/v1/subtitles", relay(calls.subtitles), methods=["POST"]))
        routes += [Route("/", _index), Mount("/page", StaticFiles(directory=_PAGE))]
    handlers = {HTTPException: partial(_no_route, refusal), Exception: partial(_fault, refusal)}
    app = Starlette(routes=routes, exception_handlers=handlers)
    cors = CORSMiddleware(
        app,
        settings.allow_origin,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],  # OpenAI's clients send many of their own
        expose_headers=["retry-after", REQUEST_ID, WARNINGS],
    )
    return Guard(cors, settings, refusal)


async def _index(request: Request) -> Response:
    return FileResponse(_PAGE / "index.html")


async def _health(upstream: Upstream, refusal: Refusal, status: str, request: Request) -> Response:
    if await upstream.client.is_serving(_HEALTH_SECONDS):
        return JSONResponse({"status": status})
    message = "the server is starting, stopping or out of reach"
    return refusal(request.scope, 503, "UNAVAILABLE", message)


async def _description(settings: Settings, request: Request) -> Response:
    description = json.loads(_DESCRIPTION.read_bytes())
    if not settings.checks_tokens:
        description["security"] = []
    return JSONResponse(description)


async def _no_route(refusal: Refusal, request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = (
        f"there is no {request.scope.get('method', 'WebSocket')} {request.scope['path']!r:.100}; "
        "the calls are POST /v1/translate, /v1/decode, /v1/likelihood and /v1/score, "
        "GET /v1/describe, /v1/health and /openapi.json, and the WebSocket /v1/live. "
        "It also has OpenAI's chat, completions and audio under /v1, and LibreTranslate's calls"
    )
    response = refusal(
        request.scope, error.status_code, HTTPStatus(error.status_code).name, message
    )
    response.headers.update(error.headers or {})
    return response


async def _fault(refusal: Refusal, request: Request, error: Exception) -> Response:
    return refusal(
        request.scope, 500, "INTERNAL", "internal error; see the bridge's standard error"
    )
