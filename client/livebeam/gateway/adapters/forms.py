"""Reads a form's fields as the values that a JSON body would have."""

import asyncio
import json
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import parse_qsl

from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from livebeam import InvalidRequestError
from livebeam.gateway.body import SLOW_BYTES, Body, Chunks

_MOST_FIELDS = 4200  # a list of texts may come as one field for each


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


@asynccontextmanager
async def multipart(
    request: Request, chunks: Chunks, texts: Collection[str], most_text_bytes: int
) -> AsyncIterator[Body]:
    """A file is an `UploadFile`, which is deleted afterwards. See `_values` for `texts`."""
    parser = MultiPartParser(
        request.headers, chunks, max_files=1, max_fields=_MOST_FIELDS, max_part_size=most_text_bytes
    )
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise _unreadable(getattr(error, "message", "its parts are damaged")) from None
    try:
        yield await asyncio.to_thread(_values, form.multi_items(), texts)
    finally:
        await form.close()


async def urlencoded(data: bytes | bytearray, texts: Collection[str]) -> Body:
    def parse() -> Body:
        try:
            pairs = parse_qsl(data.decode(), True, errors="strict", max_num_fields=_MOST_FIELDS)
        except ValueError as error:
            is_too_long = not isinstance(error, UnicodeError)
            cause = f"it has over {_MOST_FIELDS} fields" if is_too_long else "it is not in UTF-8"
            raise _unreadable(cause) from None
        return _values(pairs, texts)

    return await asyncio.to_thread(parse) if len(data) > SLOW_BYTES else parse()


def _values(pairs: Iterable[tuple[str, Any]], texts: Collection[str]) -> Body:
    """A name that is repeated, or that ends in [], gives a list of texts.

    Any other value is read as JSON if it can be, unless its name is among `texts`.
    """
    lists: dict[str, list[Any]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    body: Body = {}
    for name, values in lists.items():
        if name.endswith("[]") or len(values) > 1:
            body[name.removesuffix("[]")] = values
        else:
            is_plain = name in texts or not isinstance(values[0], str)
            body[name] = values[0] if is_plain else _parsed(values[0])
    return body


def _parsed(text: str) -> Any:
    try:
        # Python's clients write True, and an empty field is one that was not filled in.
        return json.loads({"True": "true", "False": "false", "": "null"}.get(text, text))
    except (ValueError, RecursionError):
        return text


def _unreadable(cause: str) -> InvalidRequestError:
    return InvalidRequestError(f"the form cannot be read: {cause}", reason="INVALID_BODY")
