"""Reads a request's body: one JSON object, of limited size, with known fields."""

import difflib
import json
from collections.abc import Collection
from typing import Any

from starlette.requests import Request

from livebeam.errors import InvalidRequestError, TooLargeError


async def read_object(request: Request, max_bytes: int) -> dict[str, Any]:
    too_large = TooLargeError(
        f"the body is over {max_bytes >> 20} MiB: send less, or raise --max-body-mb",
        reason="TOO_LARGE",
    )
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    data = bytearray()
    async for chunk in request.stream():  # a chunked body declares no length
        data += chunk
        if len(data) > max_bytes:
            raise too_large
    try:
        body = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InvalidRequestError(f"the body is not JSON: {error}", reason="INVALID_BODY") from None
    if not isinstance(body, dict):
        raise InvalidRequestError("the body must be a JSON object", reason="INVALID_BODY")
    return body


def check_fields(
    body: dict[str, Any], required: Collection[str], optional: Collection[str]
) -> None:
    """Also keeps a caller from the SDK's other keywords, such as `metadata`."""
    known = [*required, *optional]
    for name in body:
        if name not in known:
            close = difflib.get_close_matches(name[:60], known, n=1)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise invalid_field(f"unknown field {name!r:.60}{hint}", name[:60])
    for name in required:
        if name not in body:
            raise invalid_field(f"{name} is required", name)


def invalid_field(message: str, field: str = "") -> InvalidRequestError:
    return InvalidRequestError(message, reason="INVALID_FIELD", field=field)
