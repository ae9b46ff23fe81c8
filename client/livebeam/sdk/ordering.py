"""Runs calls side by side over a lazy input, and gives them back in the input's order.

In both forms, a failure of the input itself is raised only after the calls before it have been
given back, and closing the iterator cancels the calls that are left.
"""

import asyncio
from collections import deque
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Generator,
    Iterable,
)
from queue import SimpleQueue
from typing import Any, TypeVar

from livebeam.sdk.errors import InvalidRequestError, LivebeamError

Item = TypeVar("Item")
Value = TypeVar("Value")

# Enough sentences to fill a server's batch, with more waiting to take the places that they leave.
DEFAULT_CONCURRENCY = 64
# Finished calls may wait behind a slow one up to this many times the concurrency. With no such
# slack, one long text would drain the batch.
_SLACK = 4


def check_concurrency(concurrency: int) -> None:
    if concurrency < 1:
        raise InvalidRequestError(
            f"concurrency must be at least 1, not {concurrency}", field="concurrency"
        )


def in_order(
    start: Callable[[Item], Any], items: Iterable[Item], concurrency: int
) -> Generator[Any, None, None]:
    """Yields the future that `start` made for each item, once it is done.

    `items` is read on the caller's thread, since some iterables (database cursors) allow no other.
    """
    remaining = iter(items)
    window: deque[Any] = deque()
    finished: SimpleQueue[object] = SimpleQueue()
    running = 0
    has_more = True
    failure: Exception | None = None
    try:
        while has_more or window:
            if window and window[0].done():
                yield window.popleft()
            elif has_more and running < concurrency and len(window) < _SLACK * concurrency:
                try:
                    window.append(start(next(remaining)))
                except StopIteration:
                    has_more = False
                except Exception as error:
                    has_more, failure = False, error
                else:
                    window[-1].add_done_callback(finished.put)
                    running += 1
            else:
                finished.get()
                running -= 1
        if failure is not None:
            raise failure
    finally:
        for future in window:
            future.cancel()


async def in_order_async(
    work: Callable[[Item], Awaitable[Value]],
    items: Iterable[Item] | AsyncIterable[Item],
    concurrency: int,
    return_exceptions: bool,
) -> AsyncGenerator[Value | LivebeamError, None]:
    """Yields each item's value, or its error. A slow input holds back no finished value."""
    window: asyncio.Queue[asyncio.Task[Value] | None] = asyncio.Queue(_SLACK * concurrency)
    places = asyncio.Semaphore(concurrency)
    tasks: set[asyncio.Task[Any]] = set()

    async def run(item: Item) -> Value:
        try:
            return await work(item)
        finally:
            places.release()

    async def feed() -> Exception | None:
        failure = None
        try:
            async for item in _as_async(items):
                await places.acquire()
                task = asyncio.create_task(run(item))
                tasks.add(task)
                await window.put(task)
        except Exception as error:
            failure = error
        await window.put(None)
        return failure

    feeder = asyncio.create_task(feed())
    try:
        while (task := await window.get()) is not None:
            outcome: Value | LivebeamError
            try:
                outcome = await task
            except LivebeamError as error:
                if not return_exceptions:
                    raise
                outcome = error
            tasks.discard(task)
            yield outcome
        if failure := await feeder:
            raise failure
    finally:
        tasks.add(feeder)
        for left in tasks:
            left.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _as_async(items: Iterable[Item] | AsyncIterable[Item]) -> AsyncIterator[Item]:
    if isinstance(items, AsyncIterable):
        async for item in items:
            yield item
    else:
        for item in items:
            yield item
