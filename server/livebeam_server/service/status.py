"""Turns failures into gRPC statuses."""

import asyncio
from functools import lru_cache
from typing import Any, NoReturn

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from livebeam.v1 import errors_pb2
from livebeam_server.common.errors import Reason, RequestError

CallContext = grpc.aio.ServicerContext[Any, Any]

REQUEST_ID = "x-request-id"
_REASON = "x-error-reason"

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
    Reason.UNAUTHENTICATED: grpc.StatusCode.UNAUTHENTICATED,
    Reason.DEADLINE_EXCEEDED: grpc.StatusCode.DEADLINE_EXCEEDED,
    Reason.READER_STALLED: grpc.StatusCode.ABORTED,
    Reason.STRICT: grpc.StatusCode.FAILED_PRECONDITION,
    Reason.SESSION_BEHIND: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Reason.SESSION_IDLE: grpc.StatusCode.ABORTED,
    Reason.MODEL_FAILED: grpc.StatusCode.FAILED_PRECONDITION,
}
# The message travels twice in the trailers, once percent-encoded, and clients drop them past 8 KiB.
_MAX_MESSAGE_BYTES = 1200


def error_message(error: RequestError) -> errors_pb2.Error:
    """The error of one item in a call."""
    text = error.message.encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    text = text.strip()  # as a proxy would strip the header, which must equal the details
    return errors_pb2.Error(
        code=_CODES[error.reason].value[0],
        message=text,
        reason=error.reason.name,
        field=error.field,
    )


async def abort(
    context: CallContext, error: RequestError, request_id: str, retry_seconds: float
) -> NoReturn:
    code, message, trailers = _status(error.reason, error.message, error.field, retry_seconds)
    try:
        await context.abort(code, message, ((REQUEST_ID, request_id), *trailers))
    except grpc.aio.InternalError:  # the client has gone, which gRPC would log as a fault
        raise asyncio.CancelledError from None


def set_failure(
    context: CallContext, error: RequestError, request_id: str, retry_seconds: float
) -> None:
    """Cheaper than `abort`, but only for a stream's handler: a unary one would send a message."""
    code, message, trailers = _repeated(error.reason, error.message, error.field, retry_seconds)
    context.set_code(code)
    context.set_details(message)
    context.set_trailing_metadata(((REQUEST_ID, request_id), *trailers))


def _status(
    reason: Reason, message: str, field: str, retry_seconds: float
) -> tuple[grpc.StatusCode, str, list[tuple[str, str | bytes]]]:
    item = error_message(RequestError(reason, message, field))
    status = status_pb2.Status(code=item.code, message=item.message)
    metadata = {"field": item.field} if item.field else {}
    info = error_details_pb2.ErrorInfo(reason=item.reason, domain="livebeam", metadata=metadata)
    status.details.add().Pack(info)
    trailers: list[tuple[str, str | bytes]] = [(_REASON, item.reason)]
    if reason is Reason.BUSY:
        milliseconds = round(retry_seconds * 1000)
        hint = error_details_pb2.RetryInfo()
        hint.retry_delay.FromMilliseconds(milliseconds)
        status.details.add().Pack(hint)
        trailers.append(("grpc-retry-pushback-ms", str(milliseconds)))  # for gRPC's own retries
    sent = rpc_status.to_status(status)
    return sent.code, sent.details, [*trailers, *sent.trailing_metadata]


_repeated = lru_cache(maxsize=4)(_status)  # a flood gets one refusal over and over
