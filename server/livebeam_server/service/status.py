"""Turns failures into gRPC statuses, without leaking what an unexpected exception says."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2

from livebeam.v1 import errors_pb2
from livebeam_server.errors import Reason, RequestError

Context = grpc.aio.ServicerContext[Any, Any]

log = logging.getLogger(__name__)

_CODES = {
    Reason.INVALID_FIELD: grpc.StatusCode.INVALID_ARGUMENT,
    Reason.UNKNOWN_MODEL: grpc.StatusCode.NOT_FOUND,
    Reason.UNKNOWN_LANGUAGE: grpc.StatusCode.INVALID_ARGUMENT,
    Reason.TOO_LARGE: grpc.StatusCode.INVALID_ARGUMENT,
    Reason.UNSATISFIABLE: grpc.StatusCode.INVALID_ARGUMENT,
    Reason.BUSY: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Reason.UNAVAILABLE: grpc.StatusCode.UNAVAILABLE,
    Reason.MISSING_EXTRA: grpc.StatusCode.FAILED_PRECONDITION,
    Reason.INTERNAL: grpc.StatusCode.INTERNAL,
}
# The message travels twice in the trailers, once percent-encoded, and clients drop them past 8 KiB.
_MAX_MESSAGE_BYTES = 1200


def error_message(error: RequestError) -> errors_pb2.Error:
    """The error of one item in a call."""
    text = error.message.encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    return errors_pb2.Error(
        code=_CODES[error.reason].value[0],
        message=text,
        reason=error.reason.name,
        field=error.field,
    )


@asynccontextmanager
async def reporting_errors(context: Context) -> AsyncIterator[None]:
    """Ends the call with the fitting status if the body raises."""
    try:
        yield
    except RequestError as error:
        await _abort(context, error)
    except Exception:
        log.exception("a call failed")
        await _abort(context, RequestError(Reason.INTERNAL, "internal error; see the server's log"))


async def _abort(context: Context, error: RequestError) -> None:
    item = error_message(error)
    status = status_pb2.Status(code=item.code, message=item.message)
    metadata = {"field": item.field} if item.field else {}
    info = error_details_pb2.ErrorInfo(reason=item.reason, domain="livebeam", metadata=metadata)
    status.details.add().Pack(info)
    trailers = (("grpc-status-details-bin", status.SerializeToString()),)
    await context.abort(_CODES[error.reason], item.message, trailers)
