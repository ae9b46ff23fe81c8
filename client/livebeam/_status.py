"""Turns gRPC statuses, and the errors of single items, into the SDK's exceptions."""

from typing import Any

import grpc

from livebeam import errors
from livebeam.errors import LivebeamError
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
    "INTERNAL": errors.InternalError,
}
# For a reason that a newer server has and this client lacks.
_BY_CODE: dict[str, type[LivebeamError]] = {
    "INVALID_ARGUMENT": errors.InvalidRequestError,
    "UNAVAILABLE": errors.UnavailableError,
    "INTERNAL": errors.InternalError,
}
_CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}


def item_error(error: errors_pb2.Error) -> LivebeamError:
    return _reported(error.message, error.reason, error.field, _CODE_NAMES.get(error.code, ""))


def call_error(error: grpc.RpcError, address: str) -> LivebeamError:
    code, details = error.code().name, error.details() or ""
    reason, field = _error_info(error)
    if reason:
        return _reported(details, reason, field, code)

    # What follows came from gRPC itself or from a proxy, in words that name no remedy.
    if code == "UNAVAILABLE":
        cause = details.rpartition(": ")[2]
        return errors.UnavailableError(
            f"cannot reach a server at {address} ({cause}); "
            "check the address, and that `livebeam serve` is running there",
            code=code,
        )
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


def _error_info(error: grpc.RpcError) -> tuple[str, str]:
    """The reason and field of the status's ErrorInfo, or two empty strings."""
    from google.rpc import error_details_pb2, status_pb2  # only a failure pays for these

    trailers: Any = error.trailing_metadata()
    for key, value in trailers or ():
        if key == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                info = error_details_pb2.ErrorInfo()
                if detail.Unpack(info) and info.domain == "livebeam":
                    return info.reason, info.metadata.get("field", "")
    return "", ""
