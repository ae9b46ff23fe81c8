"""What a session takes in, and what it gives out."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from livebeam_server.common.errors import ResultWarning
from livebeam_server.speech.spoken_words import SpokenWord


class TextInput(NamedTuple):
    text: str
    replace: int = 0


class Flush:
    """The speaker has paused."""


Input = TextInput | bytes | Flush


@dataclass(frozen=True, slots=True)
class TrackUpdate:
    """live.proto says what each field means."""

    language: str
    covered: float
    transcript: bool = False
    settled: str = ""
    tails: Sequence[str] = ()
    span: tuple[float, float] = (0, 0)
    words: Sequence[SpokenWord] = ()
    sentence_ended: bool = False
    warnings: Sequence[ResultWarning] = ()
    source_language: str = ""


# It takes the session's checkpoint, so a track calls it as soon as its state has changed.
Send = Callable[[TrackUpdate], Awaitable[None]]


class Changes:
    """Wakes a session's tasks whenever its source or a track has moved on."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def announce(self, *_: object) -> None:
        self._event.set()
        self._event = asyncio.Event()

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._event.wait()
