"""What every call goes through: it gets an id, can be ended from outside, and is accounted for."""

import asyncio
import errno
import logging
import math
import os
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from livebeam_server.common.errors import Reason, RequestError
from livebeam_server.service.status import REQUEST_ID, CallContext, abort, set_failure

log = logging.getLogger(__name__)

_is_usable_id = re.compile(r"[\w.:=/+-]{1,128}", re.ASCII).fullmatch
# A client's clock passes the deadline a little before ours, and it then cancels the call.
_DEADLINE_SLACK = 0.05
LOGGED_CHARACTERS = 200
_REFUSAL_BATCH_SECONDS = 0.25


class _ClientGoneError(Exception):
    pass


class Call:
    requests: AsyncIterator[bytes]  # only of a call that takes a stream

    def __init__(self, method: str, context: CallContext) -> None:
        self.method = method
        self.context = context
        self.request_id = _request_id(context)
        self.started = time.monotonic()
        remaining = context.time_remaining()
        self.deadline = math.inf if remaining is None else self.started + remaining
        self.cache_scope: bytes | None = None  # see Access.cache_scope
        self.model = self.text = ""
        self.outcome = "OK"
        self.seconds = 0.0
        self.failed_items = 0
        self.first_update_seconds: float | None = None
        self.updates = self.inputs = 0
        self.writing = self.reading = False
        self.is_waiting: Callable[[], bool] | None = None  # it has nothing to do until input comes
        self.interruption: RequestError | None = None
        self._task = asyncio.current_task()
        self._first_write: asyncio.Task[bool] | None = None
        self._swept_updates, self._stalled_seconds = 0, 0.0
        self._swept_inputs, self._idle_seconds = 0, 0.0

    async def write(self, update: object) -> None:
        """Ends the call if its client has gone."""
        self.updates += 1
        self.writing = True
        if self._first_write:
            is_sent = await self._send(update)
        else:
            self._first_write = asyncio.create_task(self._send(update))
            is_sent = await asyncio.shield(self._first_write)
        if not is_sent:
            raise _ClientGoneError
        self.writing = False

    async def finish_first_write(self) -> None:
        """It carries the headers, and gRPC notes that only when it ends.

        After one that was cut off, gRPC would send them again with the status. That fails, and
        the client then waits for ever.
        """
        if self._first_write:
            await self._first_write

    async def read(self) -> bytes | None:
        """None at the end of the client's stream."""
        self.reading = True
        serialized = await anext(self.requests, None)
        self.reading = False
        self.inputs += serialized is not None
        return serialized

    def interrupt(self, error: RequestError) -> None:
        """Frees all that the call holds, and ends it with this error."""
        if self._task and not self.interruption:
            self.interruption = error
            self._task.cancel()

    def stalled_after(self, seconds: float) -> float:
        """How long one write has been blocked, given the time since this was last asked."""
        stuck = self.writing and self.updates == self._swept_updates
        self._stalled_seconds = self._stalled_seconds + seconds if stuck else 0.0
        self._swept_updates = self.updates
        return self._stalled_seconds

    def idle_after(self, seconds: float) -> float:
        """How long it has only waited for input, given the time since this was last asked."""
        idle = self.is_waiting and self.inputs == self._swept_inputs and self.is_waiting()
        self._idle_seconds = self._idle_seconds + seconds if idle else 0.0
        self._swept_inputs = self.inputs
        return self._idle_seconds

    def abandon(self) -> None:
        """The client has gone."""
        expired = time.monotonic() > self.deadline - _DEADLINE_SLACK
        self.outcome = "DEADLINE_EXCEEDED" if expired else "CANCELLED"

    async def _send(self, update: object) -> bool:
        try:
            await self.context.write(update)
        except Exception:  # of several kinds
            return False
        return True


Handler = Callable[[Any, Call], Awaitable[Any]]


class Calls:
    def __init__(
        self,
        retry_seconds: Callable[[], float],
        cache_scope_of: Callable[[CallContext], bytes | None],
        *,
        log_text: bool,
    ) -> None:
        self.active: set[Call] = set()
        self.observe: Callable[[Call], None] | None = None  # is given each call as it ends
        self.hold: Callable[[CallContext, int], None] = lambda *_: None  # see MessageMemory
        self._retry_seconds = retry_seconds
        self._cache_scope_of = cache_scope_of
        self._log_text = log_text
        self._refused: list[tuple[Call, RequestError]] = []

    def behavior(
        self, method: str, handler: Handler
    ) -> Callable[[Any, CallContext], Awaitable[Any]]:
        """Wraps it for gRPC, and never leaks what an unexpected exception says."""

        async def handle(request: Any, context: CallContext) -> Any:
            call = Call(method, context)
            context.set_trailing_metadata(((REQUEST_ID, call.request_id),))
            error = None
            self.active.add(call)
            try:
                if call.deadline <= call.started:
                    raise RequestError(Reason.DEADLINE_EXCEEDED, "the deadline has already passed")
                call.cache_scope = self._cache_scope_of(context)
                answer = await handler(request, call)
                self.hold(context, len(answer) if isinstance(answer, bytes) else 0)
                return answer
            except RequestError as raised:
                error = raised.with_traceback(None)  # which would keep the call's work in a cycle
            except _ClientGoneError:
                call.abandon()
                return None
            except asyncio.CancelledError:
                if not (error := call.interruption):
                    call.abandon()
                    raise
            except Exception as raised:
                error = _unexpected(raised, call.request_id)
            finally:
                self._end(call, error)
            await call.finish_first_write()
            return await abort(context, error, call.request_id, self._retry_seconds())

        return handle

    def refusal(
        self, method: str, reason: Reason, message: str
    ) -> Callable[[Any, CallContext], Awaitable[None]]:
        """Fails each call at the least cost. Only for a handler whose response is a stream."""
        error = RequestError(reason, message)

        async def refuse(request: object, context: CallContext) -> None:
            call = Call(method, context)
            if not self._refused:
                loop = asyncio.get_running_loop()
                loop.call_later(_REFUSAL_BATCH_SECONDS, self.account_for_refusals)
            self._refused.append((call, error))
            set_failure(context, error, call.request_id, self._retry_seconds())

        return refuse

    def account_for_refusals(self) -> None:
        """Logs and counts them together, as each alone would find the processor's caches cold."""
        refused, self._refused = self._refused, []
        for call, error in refused:
            self._account_for(call, error)

    def drop_stalled(self, seconds_passed: float, timeout: float) -> None:
        for call in self.active:
            if call.stalled_after(seconds_passed) >= timeout:
                message = f"the client read nothing for {timeout:g} s, so its stream was dropped"
                call.interrupt(RequestError(Reason.READER_STALLED, message))

    def drop_idle(self, seconds_passed: float, timeout: float) -> None:
        for call in self.active:
            if call.idle_after(seconds_passed) >= timeout:
                message = f"the session sent nothing for {timeout:g} s, so it was dropped"
                call.interrupt(RequestError(Reason.SESSION_IDLE, message))

    def _end(self, call: Call, error: RequestError | None) -> None:
        self.active.remove(call)
        call.seconds = time.monotonic() - call.started
        self._account_for(call, error)

    def _account_for(self, call: Call, error: RequestError | None) -> None:
        if error:
            call.outcome = error.reason.name
        if self.observe:
            self.observe(call)
        if log.isEnabledFor(logging.INFO):
            log.info("call", extra={"fields": self._fields(call, error)})

    def _fields(self, call: Call, error: RequestError | None) -> dict[str, object]:
        first = call.first_update_seconds
        fields = {
            "request_id": call.request_id,
            "method": call.method,
            "outcome": call.outcome,
            "field": error and error.field,
            "failed_items": call.failed_items,
            "model": call.model,
            "seconds": round(call.seconds, 6),
            "first_update_seconds": first and round(first, 6),
            "inputs": call.inputs,
            "updates": call.updates,
        }
        if self._log_text:  # an error's message may quote the request
            fields |= {"text": call.text[:LOGGED_CHARACTERS], "error": error and error.message}
        return {name: value for name, value in fields.items() if value}


def _unexpected(error: Exception, request_id: str) -> RequestError:
    fields = {"fields": {"request_id": request_id}}
    if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
        log.warning("out of file descriptors; raise the limit with ulimit -n", extra=fields)
        return RequestError(Reason.BUSY, "the server is out of file descriptors; try again shortly")
    log.exception("a call failed", extra=fields)
    return RequestError(Reason.INTERNAL, "internal error; see the server's log")


def _request_id(context: CallContext) -> str:
    """The client's or its proxy's, unless that would be unsafe in a header or a log."""
    for key, value in context.invocation_metadata() or ():
        if key == REQUEST_ID and isinstance(value, str) and _is_usable_id(value):
            return value
    return os.urandom(8).hex()
