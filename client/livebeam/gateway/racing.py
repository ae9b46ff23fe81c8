"""Runs a call beside the things that can end it early."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from livebeam.sdk.errors import UnavailableError


async def first_to_end(*work: Coroutine[Any, Any, None]) -> None:
    """Cancels the others, and raises what that one raised. A tie goes to the earlier argument."""
    tasks = [asyncio.create_task(one) for one in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    next(task for task in tasks if task in done).result()


async def fail_when(stopping: asyncio.Event) -> None:
    await stopping.wait()
    raise UnavailableError("the bridge is stopping", reason="UNAVAILABLE")
