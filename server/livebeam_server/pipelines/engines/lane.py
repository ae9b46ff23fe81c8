"""One call's share of an engine."""

import asyncio
from collections import deque
from collections.abc import Mapping
from typing import Self

from livebeam_server.engine.messages import Segment
from livebeam_server.pipelines.engines.handle import Engine
from livebeam_server.pipelines.engines.mailbox import Mailbox

_MOST_SEGMENTS = 64
_MOST_LIST_BYTES = 16 << 20  # in all of them, since each carries a copy of the call's own choices
# A text has about this many rows in the engine, or done and unread. That bounds its memory, and a
# client that stops reading stops only its own text.
_WINDOW_ROWS = 128


class Lane:
    """A call is admitted as one segment. It gets more in the engine only while there is room for
    everybody's, so a long document or list costs a busy server no more than a sentence does.

    Leaving its `with` block cancels all that it has there.
    """

    def __init__(self, engine: Engine, beam_width: int) -> None:
        self.engine = engine
        self.width = beam_width
        self._call, self._most_segments = engine.new_call(), _MOST_SEGMENTS
        self._open: set[Mailbox] = set()
        self._waiters: deque[asyncio.Future[None]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for mailbox in list(self._open):
            self.cancel(mailbox)

    def has_room(self) -> bool:
        # Twice a step's rows, so that the next segments are there as others end.
        share = 2 * self.engine.max_rows // max(self.engine.busy_calls, 1) // self.width
        return len(self._open) < max(min(share, self._most_segments), 1)

    def has_room_after(self, started: int) -> bool:
        """Whether a text may start a segment, when it has started so many that are still unread."""
        return not started or (started < max(_WINDOW_ROWS // self.width, 2) and self.has_room())

    async def submit(self, segment: Segment) -> Mailbox:
        """Waits for room."""
        if restriction := segment.steering.restriction:
            self._most_segments = min(_MOST_LIST_BYTES // len(restriction.content), _MOST_SEGMENTS)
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

    def _forget(self, mailbox: Mailbox) -> None:
        self._open.remove(mailbox)
        self.engine.busy_calls -= not self._open
        self._wake_one()

    def _wake_one(self) -> None:
        while self._waiters and self.has_room():
            if not (waiter := self._waiters.popleft()).done():
                waiter.set_result(None)
                return


Lanes = Mapping[str, Lane]  # a call's, by the names of their models
