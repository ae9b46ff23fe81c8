"""How a failure looks over HTTP."""

import math

from starlette.responses import Response

from livebeam.commands.reporting import json_error_line
from livebeam.sdk import errors

# The first match wins, so a subclass comes before its base.
_STATUSES = (
    (errors.UnknownModelError, 404),
    (errors.TooLargeError, 413),
    (errors.InvalidRequestError, 400),
    (errors.BusyError, 429),
    (errors.InternalError, 500),
    (errors.StrictError, 422),
    (errors.MissingExtraError, 501),
    (errors.UnavailableError, 503),
    (errors.DeadlineExceededError, 504),
)


def error_response(error: errors.LivebeamError, *, checks_tokens: bool) -> Response:
    """Unless callers bring the token, one that the server refuses is the bridge's own."""
    if checks_tokens and isinstance(error, errors.AuthenticationError):
        return _response(error, 401, {"WWW-Authenticate": "Bearer"})
    status = next((code for kind, code in _STATUSES if isinstance(error, kind)), 502)
    wait = {"Retry-After": str(max(1, math.ceil(error.retry_after)))}
    return _response(error, status, wait if isinstance(error, errors.BusyError) else {})


def refusal(status: int, reason: str, message: str) -> Response:
    """A failure that is the bridge's own."""
    return _response(errors.LivebeamError(message, reason=reason), status, {})


def _response(error: errors.LivebeamError, status: int, headers: dict[str, str]) -> Response:
    return Response(json_error_line(error), status, headers, "application/json")
