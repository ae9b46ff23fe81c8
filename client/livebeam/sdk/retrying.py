"""When to try a call again. No call changes anything on the server, so each is safe to repeat."""

import os
import random
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

import grpc

from livebeam.sdk.channel import Endpoint
from livebeam.sdk.errors import BusyError, LivebeamError, ReaderStalledError, UnavailableError
from livebeam.sdk.status import call_error

_REQUEST_ID = "x-request-id"
_PASSING = (BusyError, UnavailableError, ReaderStalledError)
_FIRST_DELAY = 0.25
_MAX_DELAY = 8.0
_jitter = random.SystemRandom().uniform  # leaves a program's seeded sequence alone


class Attempts:
    """One call's tries, which share its timeout and its request id."""

    def __init__(
        self, endpoint: Endpoint, timeout: float | None, metadata: Mapping[str, str] | None
    ) -> None:
        self.endpoint = endpoint
        timeout, headers = endpoint.call_settings(timeout, metadata)
        self.request_id = headers.setdefault(_REQUEST_ID, os.urandom(8).hex())
        self.failures = 0  # in a row
        self._metadata = tuple(headers.items())
        self._deadline = None if timeout is None else time.monotonic() + timeout

    def start(self, method: Callable[..., Any], request: object) -> Any:
        self.check_open()  # closing wakes a call that waits, before the channel has closed
        left = None if self._deadline is None else max(0.0, self._deadline - time.monotonic())
        try:
            return method(request, timeout=left, metadata=self._metadata)
        except (ValueError, grpc.aio.UsageError):
            self.check_open()
            raise

    def delay_after(self, failure: grpc.RpcError) -> float:
        """Seconds to wait before the next try. Raises the call's error if there is to be none."""
        self.check_open()
        error = call_error(failure, self.endpoint.address)
        error.request_id = self.request_id
        if isinstance(error, _PASSING) and self.failures < self.endpoint.retries:
            backoff = min(_FIRST_DELAY * 2 ** min(self.failures, 16), _MAX_DELAY)
            # Clients that were refused together must not come back together.
            delay = error.retry_after + backoff * _jitter(0.5, 1.5)
            if self._deadline is None or time.monotonic() + delay < self._deadline:
                self.failures += 1
                return delay
        raise error from None

    def check_open(self) -> None:
        if self.endpoint.closed.is_set():
            message = "the client has been closed"
            raise LivebeamError(message, code="CANCELLED", request_id=self.request_id) from None


class RetriedCall(Future[Any]):
    """A unary call in the background, which waits out its delays beside the others."""

    def __init__(self, method: Any, request: object, attempts: Attempts) -> None:
        super().__init__()
        self.request_id = attempts.request_id
        self._method, self._request, self._attempts = method, request, attempts
        self._pending: Any = None
        self._try()

    def cancel(self) -> bool:
        cancelled = super().cancel()
        if pending := self._pending:
            pending.cancel()
        return cancelled

    def _try(self) -> None:
        try:
            self._pending = call = self._attempts.start(self._method.future, self._request)
        except Exception as error:
            self._fail(error)
            return
        call.add_done_callback(self._ended)
        if self.cancelled():  # as the call was starting
            call.cancel()

    def _ended(self, call: Any) -> None:
        self._pending = None
        try:
            if call.code() is grpc.StatusCode.OK:
                self.set_result(call.result())
            elif not self.cancelled():
                self._pending = timer = threading.Timer(self._attempts.delay_after(call), self._try)
                timer.daemon = True
                timer.start()
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        with suppress(InvalidStateError):  # it has been cancelled
            self.set_exception(error)
