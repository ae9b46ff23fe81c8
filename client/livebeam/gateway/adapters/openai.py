"""What all of OpenAI's API shares: its errors, its events and its list of models."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request

from livebeam import LivebeamError, TooLargeError, UnknownModelError
from livebeam.gateway.api import Api
from livebeam.gateway.body import Body
from livebeam.gateway.relay import Answer
from livebeam.gateway.upstream import Metadata, Upstream

EVENTS = {"content-type": "text/event-stream"}
LAST_EVENT = "data: [DONE]\n\n"
ANY_SPEECH_MODEL = "whisper-1"

_CODES = {
    "UNAUTHENTICATED": "invalid_api_key",
    "UNKNOWN_MODEL": "model_not_found",
    "BUSY": "rate_limit_exceeded",
}
_STARTED = int(time.time())  # which stands for when a model was made


class OpenAi(Api):
    @asynccontextmanager
    async def receive(
        self, request: Request, request_id: str
    ) -> AsyncIterator[tuple[Body, Metadata]]:
        async with super().receive(request, request_id) as (body, metadata):
            yield body | request.path_params, metadata

    def status_of(self, error: LivebeamError) -> int:
        """413 is for the size of a body alone."""
        status = super().status_of(error)
        return 400 if status == 422 or (status == 413 and error.field) else status

    def error_json(self, error: LivebeamError, status: int) -> str:
        reason = error.reason or error.code
        code = _CODES.get(reason, reason.lower())
        if isinstance(error, TooLargeError) and error.field in ("messages", "prompt"):
            code = "context_length_exceeded"  # at which clients shorten a conversation
        kind = "rate_limit_error" if status == 429 else "invalid_request_error"
        fields = {
            "message": error.message,
            "type": "server_error" if status >= 500 else kind,
            "param": error.field or None,
            "code": code or None,
        }
        return json.dumps({"error": fields})

    def last_piece(self, error: LivebeamError) -> str:
        return f"data: {super().last_piece(error)}\n\n"


def event(data: Body) -> str:
    return f"data: {json.dumps(data)}\n\n"


async def models(upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    """All of them, or the one that the path names. Clients offer the first, so it can chat."""
    served = (await upstream.client.describe(metadata=metadata)).models
    served.sort(key=lambda model: (not model.generates, model.name != upstream.settings.model))
    names = [model.name for model in served]
    names += [ANY_SPEECH_MODEL] * any(model.speech_languages for model in served)
    listed = {
        name: {"id": name, "object": "model", "created": _STARTED, "owned_by": "livebeam"}
        for name in names
    }
    if not (name := body.get("model")):
        yield json.dumps({"object": "list", "data": list(listed.values())})
    elif name in listed:
        yield json.dumps(listed[name])
    else:
        message = f"the server has no model {name!r:.100}; GET /v1/models lists those that it has"
        raise UnknownModelError(message, reason="UNKNOWN_MODEL", field="model")
