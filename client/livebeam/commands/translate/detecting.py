"""A line or a string is often too short to tell its language, so it goes by its file's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from livebeam import AsyncClient
    from livebeam.v1.decoding_pb2 import Result

_TEXTS, _CHARACTERS, _SURE = 200, 1000, 0.5


async def file_language(client: AsyncClient, texts: Sequence[str], blank: Result) -> str | None:
    """blank: the result of an empty text, which shows whether the server detects languages."""
    if blank.text_options.source_language != "auto":
        return None
    start = " ".join(filter(str.strip, texts[:_TEXTS]))[:_CHARACTERS]
    (found,) = (await client.detect([start])).detections
    return found.language if found.probability >= _SURE else None
