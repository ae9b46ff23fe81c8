"""How a failure looks over HTTP."""

from starlette.responses import Response

from livebeam import errors
from livebeam.commands.reporting import json_error_line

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


def error_response(error: errors.LivebeamError, status: int | None = None) -> Response:
    status = status or next((code for kind, code in _STATUSES if isinstance(error, kind)), 502)
    headers = {"Retry-After": "1"} if isinstance(error, errors.BusyError) else None
    return Response(json_error_line(error), status, headers, "application/json")


def refusal(status: int, reason: str, message: str) -> Response:
    """A failure that is the bridge's own."""
    return error_response(errors.LivebeamError(message, reason=reason), status)
