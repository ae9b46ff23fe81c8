"""Builds the answer to a list of items piece by piece, and watches its size."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from google.protobuf.message import Message
from google.protobuf.wrappers_pb2 import BytesValue

from livebeam_server.common.errors import Reason, RequestError

_ITEMS_AT_ONCE = 64  # enough to fill a batch
_FRAMING_BYTES = 6  # the most that a field adds to its content

Item = TypeVar("Item")


class Overflow(RequestError):
    """Fails the whole call."""


class Replies:
    """For a response whose first field has one message for each item.

    Serialized messages can be joined, so no large one is ever serialized on the event loop.
    """

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._bytes = 0

    def counted(self, piece: Message) -> bytes:
        serialized = piece.SerializeToString()
        self._bytes += len(serialized) + _FRAMING_BYTES
        if self._bytes > self._max_bytes:
            message = (
                f"the answer would pass the limit of {self._max_bytes >> 20} MiB in one message."
                " Send less in each call, lower n_best, or stream a long text with Decode."
            )
            raise Overflow(Reason.TOO_LARGE, message)
        return serialized

    async def gather(
        self, reply: Callable[[Item], Awaitable[bytes]], items: Sequence[Item]
    ) -> bytes:
        fields, waiting = [b""] * len(items), enumerate(items)

        async def work() -> None:
            for index, item in waiting:
                # On the wire, bytes in a first field are the same as a message there.
                fields[index] = BytesValue(value=await reply(item)).SerializeToString()

        workers = [asyncio.create_task(work()) for _ in range(min(len(items), _ITEMS_AT_ONCE))]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
        return b"".join(fields)
