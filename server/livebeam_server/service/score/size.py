"""Holds a ScoreRequest to the limit on segments, even before any worker has parsed it."""

import asyncio

from livebeam.v1.scoring_pb2 import ScoreRequest
from livebeam_server.common.errors import Reason, RequestError

_LENGTH_DELIMITED = 2
_REFERENCES = ScoreRequest.DESCRIPTOR.fields_by_name["references"].number << 3 | _LENGTH_DELIMITED
_FIELDS_A_TURN = 500


def check_segments(segments: int, most: int) -> None:
    if segments > most:
        message = f"one Score call takes at most {most:,} segments, and this one has more"
        raise RequestError(Reason.TOO_LARGE, message, "references")


async def count_segments(serialized: bytes, most: int) -> int:
    """At most their true number. It hops over the fields, and lets the event loop run between.

    It ends at the first field that is not a text or a message: encoders write those after the
    references, and the worker has the last word on whatever is unusual.
    """
    segments = position = 0
    for fields in range(1, 2 * most + _FIELDS_A_TURN):
        if segments > most or position >= len(serialized):
            break
        tag = serialized[position]
        if tag & 0x87 != _LENGTH_DELIMITED:
            break
        segments += tag == _REFERENCES
        size = 0
        for index, byte in enumerate(serialized[position + 1 : position + 6]):
            size |= (byte & 0x7F) << 7 * index
            position += 1
            if byte < 0x80:
                break
        position += 1 + size
        if fields % _FIELDS_A_TURN == 0:
            await asyncio.sleep(0)
    return segments
