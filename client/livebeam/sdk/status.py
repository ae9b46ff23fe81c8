"""Turns gRPC statuses, and the errors of single items, into the SDK's exceptions."""

import re
from typing import Any

import grpc

from livebeam.sdk import errors
from livebeam.sdk.errors import LivebeamError
from livebeam.v1 import errors_pb2

_BY_REASON: dict[str, type[LivebeamError]] = {
    "INVALID_FIELD": errors.InvalidRequestError,
    "UNKNOWN_MODEL": errors.UnknownModelError,
    "UNKNOWN_LANGUAGE": errors.UnknownLanguageError,
    "TOO_LARGE": errors.TooLargeError,
    "UNSATISFIABLE": errors.UnsatisfiableError,
    "BUSY": errors.BusyError,
    "UNAVAILABLE": errors.UnavailableError,
    "MISSING_EXTRA": errors.MissingExtraError,
    "MODEL_FAILED": errors.ModelFailedError,
    "INTERNAL": errors.InternalError,
    "UNAUTHENTICATED": errors.AuthenticationError,
    "DEADLINE_EXCEEDED": errors.DeadlineExceededError,
    "READER_STALLED": errors.ReaderStalledError,
    "STRICT": errors.StrictError,
    "SESSION_BEHIND": errors.SessionBehindError,
    "SESSION_IDLE": errors.SessionIdleError,
}
# For a reason that a newer server has and this client lacks.
_BY_CODE: dict[str, type[LivebeamError]] = {
    "INVALID_ARGUMENT": errors.InvalidRequestError,
    "UNAVAILABLE": errors.UnavailableError,
    "INTERNAL": errors.InternalError,
    "UNAUTHENTICATED": errors.AuthenticationError,
    "PERMISSION_DENIED": errors.AuthenticationError,
}
_CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}
# gRPC reports these as UNAVAILABLE, but no retry would mend them.
_TLS_FAULTS = {
    "CERTIFICATE_VERIFY_FAILED": "has a certificate that is not trusted; name its authority",
    "is not in peer certificate|Hostname Verification": "has a certificate for another name",
    "WRONG_VERSION_NUMBER": "does not use TLS",
}
# How a proxy's loss of its server, or a server's last moment, can look.
_CUT = re.compile(r"RST_STREAM|Stream removed|without grpc-status|Socket closed", re.IGNORECASE)


def item_error(error: errors_pb2.Error, request_id: str) -> LivebeamError:
    reported = _reported(error.message, error.reason, error.field, _CODE_NAMES.get(error.code, ""))
    reported.request_id = request_id
    return reported


def call_error(error: grpc.RpcError, address: str) -> LivebeamError:
    code, details = error.code().name, error.details() or ""
    if reported := _reported_in_trailers(error, details, code):
        return reported

    # What follows came from gRPC itself or from a proxy, in words that name no remedy.
    if code == "UNAVAILABLE":
        for pattern, fault in _TLS_FAULTS.items():
            if re.search(pattern, details):
                return errors.AuthenticationError(f"the server at {address} {fault}", code=code)
        cause = details.rpartition(": ")[2]
        advice = (
            "check the path, and that `livebeam serve` is still running there"
            if address.startswith("unix:")
            else "check the address, that `livebeam serve` is running there, and whether it needs "
            "TLS or a client certificate"
        )
        return errors.UnavailableError(
            f"cannot reach a server at {address} ({cause}); {advice}", code=code
        )
    if code == "CANCELLED" or (code in ("INTERNAL", "UNKNOWN") and _CUT.search(details)):
        return errors.UnavailableError(f"the call to {address} was cut off ({details})", code=code)
    if code == "DEADLINE_EXCEEDED":
        return errors.DeadlineExceededError(
            "timeout passed before the server had finished; allow more time",
            field="timeout",
            code=code,
        )
    if code == "RESOURCE_EXHAUSTED" and "larger than max" in details:
        return errors.TooLargeError(f"{details}; send less in one call", code=code)
    if code == "UNIMPLEMENTED":
        return LivebeamError(
            f"the server at {address} lacks this call; check that it is livebeam, and up to date",
            code=code,
        )
    return _reported(f"the call to {address} ended with {code}: {details}", "", "", code)


def _reported(message: str, reason: str, field: str, code: str) -> LivebeamError:
    kind = _BY_REASON.get(reason) or _BY_CODE.get(code, LivebeamError)
    return kind(message, reason=reason, field=field, code=code)


def _reported_in_trailers(error: grpc.RpcError, message: str, code: str) -> LivebeamError | None:
    """None unless the status has livebeam's ErrorInfo."""
    from google.rpc import error_details_pb2, status_pb2  # only a failure pays for these

    info, hint = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo()
    trailers: Any = error.trailing_metadata()
    for key, value in trailers or ():
        if key == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                _ = detail.Unpack(info) or detail.Unpack(hint)
    if info.domain != "livebeam":
        return None
    reported = _reported(message, info.reason, info.metadata.get("field", ""), code)
    reported.retry_after = hint.retry_delay.ToMilliseconds() / 1000
    return reported
