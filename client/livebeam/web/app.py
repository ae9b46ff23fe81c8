"""The bridge's routes."""

import asyncio
from functools import partial
from http import HTTPStatus
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from livebeam import AsyncClient
from livebeam.web.calls import Calls
from livebeam.web.failures import refusal
from livebeam.web.guard import Guard
from livebeam.web.relay import Relay
from livebeam.web.settings import Settings
from livebeam.web.supervisor import Supervisor

_PAGE = Path(__file__).with_name("page")


def create_app(
    client: AsyncClient, settings: Settings, stopping: asyncio.Event, supervisor: Supervisor
) -> ASGIApp:
    """Setting `stopping` ends the calls in progress."""
    calls = Calls(client, settings.model, supervisor)
    relay = partial(Relay, max_body_bytes=settings.max_body_bytes, stopping=stopping)
    routes = [
        Route("/", _index),
        Mount("/page", StaticFiles(directory=_PAGE)),
        Route("/v1/describe", relay(calls.describe, "application/json"), methods=["GET"]),
        Route("/v1/decode", relay(calls.decode, "application/x-ndjson"), methods=["POST"]),
        Route("/v1/score", relay(calls.score, "application/json"), methods=["POST"]),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _no_route, Exception: _fault})
    cors = CORSMiddleware(app, sorted(settings.origins), allow_methods=["GET", "POST"])
    return Guard(cors, settings)


async def _index(request: Request) -> Response:
    return FileResponse(_PAGE / "index.html")


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = (
        f"there is no {request.method} {request.scope['path']!r:.100}; "
        "the calls are GET /v1/describe, POST /v1/decode and POST /v1/score"
    )
    response = refusal(error.status_code, HTTPStatus(error.status_code).name, message)
    response.headers.update(error.headers or {})
    return response


async def _fault(request: Request, error: Exception) -> Response:
    return refusal(500, "INTERNAL", "internal error; see the bridge's standard error")
