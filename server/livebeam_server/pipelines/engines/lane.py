"""One call's share of an engine, and of the event loop."""

import asyncio
import time
from collections import deque
from typing import Self

from livebeam_server.engine.messages import Segment
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.pipelines.engines.mailbox import Mailbox

_MOST_SEGMENTS = 64
# A text has about this many rows in the engine, or done and unread. That bounds its memory, and a
# client that stops reading stops only its own text.
_WINDOW_ROWS = 128
_SLICE_SECONDS = 0.003
# Some work cannot be cut, such as tokenizing one long source. A call that passes its slice by this
# much then rests, since another call needs several rounds of the loop to be answered.
_OVERRUN_SECONDS, _REST_SECONDS = 0.015, 0.03


class Lane:
    """A call is admitted as one segment. It gets more in the engine only while there is room for
    everybody's, so a long document or list costs a busy server no more than a sentence does.

    Leaving its `with` block cancels all that it has there.
    """

    def __init__(self, engine: Engine, beam_width: int) -> None:
        self.engine = engine
        self._width = beam_width
        self._call = engine.new_call()
        self._open: set[Mailbox] = set()
        self._waiters: deque[asyncio.Future[None]] = deque()
        self._slice_ends = self._rest_ends = 0.0
        self._others: dict[Engine, Lane] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for mailbox in list(self._open):
            self.cancel(mailbox)
        for other in self._others.values():
            other.__exit__()

    def beside(self, engine: Engine, beam_width: int) -> "Lane":
        """The same call's lane in another engine, which ends with this one."""
        if engine is not self.engine and engine not in self._others:
            self._others[engine] = Lane(engine, beam_width)
        return self._others.get(engine, self)

    def has_room(self) -> bool:
        # Twice a step's rows, so that the next segments are there as others end.
        share = 2 * self.engine.max_rows // max(self.engine.busy_calls, 1) // self._width
        return len(self._open) < max(min(share, _MOST_SEGMENTS), 1)

    def has_room_after(self, started: int) -> bool:
        """Whether a text may start a segment, when it has started so many that are still unread."""
        return not started or (started < max(_WINDOW_ROWS // self._width, 2) and self.has_room())

    async def submit(self, segment: Segment) -> Mailbox:
        """Waits for room."""
        while not self.has_room():
            self._waiters.append(asyncio.get_running_loop().create_future())
            await self._waiters[-1]
        mailbox = self.engine.submit(self._call, segment, self._forget)
        self.engine.busy_calls += not self._open
        self._open.add(mailbox)
        self._wake_one()
        return mailbox

    def cancel(self, mailbox: Mailbox) -> None:
        """Does nothing if its segment has ended."""
        if mailbox in self._open:
            self.engine.cancel(mailbox)
            self._forget(mailbox)

    async def pause(self) -> None:
        """To be awaited between short pieces of work. Once the call's tasks have had their slice of
        this round of the event loop, it waits for the next round."""
        while True:
            now = time.monotonic()
            if self._slice_ends and now > self._slice_ends + _OVERRUN_SECONDS:
                self._rest_ends = now + _REST_SECONDS
            if now >= self._rest_ends and not 0 < self._slice_ends < now:
                break
            await asyncio.sleep(max(self._rest_ends - now, 0))
        if not self._slice_ends:
            self._slice_ends = now + _SLICE_SECONDS
            asyncio.get_running_loop().call_soon(self._end_slice)

    def _end_slice(self) -> None:
        self._slice_ends = 0.0

    def _forget(self, mailbox: Mailbox) -> None:
        self._open.remove(mailbox)
        self.engine.busy_calls -= not self._open
        self._wake_one()

    def _wake_one(self) -> None:
        while self._waiters and self.has_room():
            if not (waiter := self._waiters.popleft()).done():
                waiter.set_result(None)
                return
