"""Reads a request's body: one JSON object, of limited size, with known fields."""

import difflib
import json
import re
from collections.abc import Collection
from typing import Any

from starlette.requests import Request

from livebeam.gateway.settings import Settings
from livebeam.sdk.errors import InvalidRequestError, TooLargeError

_MAX_NAME_LENGTH = 60
# The contract nests its options in these. A body is flat, as the SDK's keywords are.
_GROUPS = ("text_options", "search", "steering", "options")


async def read_object(request: Request, settings: Settings) -> dict[str, Any]:
    if int(request.headers.get("content-length", 0)) > settings.max_body_bytes:
        raise too_large("body", settings)
    data = bytearray()
    async for chunk in request.stream():  # a chunked body declares no length
        data += chunk
        if len(data) > settings.max_body_bytes:
            raise too_large("body", settings)
    return parse_object(data, "body")


def parse_object(data: bytearray | str, what: str) -> dict[str, Any]:
    try:
        parsed = json.loads(data)
    except (ValueError, RecursionError) as error:
        message = f"the {what} is not JSON: {error}"
        raise InvalidRequestError(message, reason="INVALID_BODY") from None
    if not isinstance(parsed, dict):
        raise InvalidRequestError(f"the {what} must be a JSON object", reason="INVALID_BODY")
    return parsed


def keywords_of(
    body: dict[str, Any], required: Collection[str], optional: Collection[str]
) -> dict[str, Any]:
    """The fields by the SDK's names: beamWidth becomes beam_width.

    Also keeps a caller from the SDK's other keywords, such as `metadata`.
    """
    known, keywords = [*required, *optional], {}
    for given, value in body.items():
        name = re.sub(r"[A-Z]", lambda capital: f"_{capital[0].lower()}", given[:_MAX_NAME_LENGTH])
        if name not in known:
            message = f"unknown field {given!r:.60}{_hint(name, known)}"
            raise invalid_field(message, given[:_MAX_NAME_LENGTH])
        if name in keywords:
            raise invalid_field(f"{name} is given twice, in both spellings", name)
        keywords[name] = value
    for name in required:
        if name not in keywords:
            raise invalid_field(f"{name} is required", name)
    return keywords


def _hint(name: str, known: list[str]) -> str:
    if name in _GROUPS:
        return "; put its options in the body itself"
    close = difflib.get_close_matches(name, known, n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def invalid_field(message: str, field: str = "") -> InvalidRequestError:
    return InvalidRequestError(message, reason="INVALID_FIELD", field=field)


def too_large(what: str, settings: Settings) -> TooLargeError:
    most, flag = settings.max_body_bytes >> 20, f"{settings.flag_prefix}max-body-mb"
    message = f"the {what} is over {most} MiB: send less, or raise {flag}"
    return TooLargeError(message, reason="TOO_LARGE")
