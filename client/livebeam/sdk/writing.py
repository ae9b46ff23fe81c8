"""Writes to an asyncio call, without losing the way in which the server ends it."""

from typing import Any

import grpc
from google.protobuf.message import Message


async def write(call: Any, request: Message) -> bool:
    """False once the call has ended. Its reader then learns why.

    Where a write meets the call's end, gRPC's own `write`, and so a request iterator, puts
    "Internal error from Core" in place of the server's status and drops the unread responses.
    """
    await call._metadata_sent.wait()
    if call.done():
        return False
    try:
        await call._cython_call.send_serialized_message(request.SerializeToString())
    except grpc.aio.InternalError:
        return False
    return True
