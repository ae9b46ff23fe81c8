"""Makes the page's subtitle files, so that they are cut as `livebeam caption` cuts them."""

import asyncio
from typing import Any

from google.protobuf.json_format import ParseDict, ParseError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from livebeam import LivebeamError
from livebeam.gateway.body import invalid_field, keywords_of, read_object
from livebeam.gateway.failures import error_response
from livebeam.gateway.settings import Settings
from livebeam.subtitles import FORMATS, render
from livebeam.v1.live_pb2 import LiveResponse

_MOST_SECONDS = 1e9


async def subtitles(settings: Settings, request: Request) -> Response:
    """The body has a `format`, and one track's `updates`. The answer has the file's `text`."""
    try:
        body = keywords_of(await read_object(request, settings), ["format", "updates"], [])
        text = await asyncio.to_thread(_rendered, body["updates"], body["format"])
    except LivebeamError as error:
        return error_response(error, checks_tokens=False)
    except ClientDisconnect:
        return Response()
    return JSONResponse({"text": text})


def _rendered(given: Any, caption_format: Any) -> str:
    if caption_format not in FORMATS:
        raise invalid_field(f"format must be one of {', '.join(FORMATS)}", "format")
    try:
        updates = [ParseDict(one, LiveResponse()) for one in given]
    except (ParseError, TypeError, ValueError, OverflowError, SystemError):
        raise invalid_field("updates must be a list of LiveResponse", "updates") from None
    spans = [(one.start, one.end) for one in updates]
    spans += [(word.start_seconds, word.end_seconds) for one in updates for word in one.words]
    if not all(0 <= time <= _MOST_SECONDS for span in spans for time in span):
        raise invalid_field(f"times must be from 0 to {_MOST_SECONDS:.0f} seconds", "updates")
    return render(updates, caption_format)
