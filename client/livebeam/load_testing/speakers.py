"""Plays live sessions at speaking pace, and records how long their words took."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from time import perf_counter
from typing import TYPE_CHECKING

from livebeam.load_testing.delays import (
    Reached,
    TimedUpdate,
    TimedWord,
    progress_delays,
    transcript_delays,
)
from livebeam.load_testing.recording import Recording, sleep_until, timed_run
from livebeam.load_testing.workload import Talk, Utterance, size_of
from livebeam.sdk.errors import BusyError, DeadlineExceededError, LivebeamError

if TYPE_CHECKING:
    from livebeam import AsyncClient, AsyncSession, LiveUpdate


async def check_options(client: AsyncClient, talk: Talk) -> None:
    """Opens the connection, and raises what would fail every session."""
    first = next(talk.part(0, 1))
    with suppress(BusyError, DeadlineExceededError):  # these are for the run to count
        await _Speaker(perf_counter()).play(client, talk, [first._replace(seconds=0)])


async def run(client: AsyncClient, talk: Talk, recording: Recording) -> None:
    """Fills the recording, which holds the part that ran if this is cancelled."""

    async def speak(start: float, part: Iterable[Utterance]) -> None:
        await sleep_until(start)
        recording.sent += 1
        speaker = _Speaker(start)
        speakers.append(speaker)
        try:
            await speaker.play(client, talk, part)
        except LivebeamError as error:
            recording.add_error(error)
        else:
            recording.completed += 1

    speakers: list[_Speaker] = []
    count, now = int(size_of(recording.load)), perf_counter()
    try:
        async with timed_run(recording), asyncio.TaskGroup() as tasks:
            for number, start in enumerate(talk.starts(count)):
                tasks.create_task(speak(now + start, talk.part(number, count)))
    finally:  # only now, since this work would make the others' updates look late
        for speaker in speakers:
            speaker.record(recording)


class _Speaker:
    """Its times count from when each word was due, so that sending late cannot hide a wait."""

    def __init__(self, start: float) -> None:
        self._start = start
        self._is_done = False
        self._updates = 0
        self._words: list[Reached] = []
        self._transcript: list[TimedUpdate] = []
        # By the language of a translation.
        self._covered: dict[str, list[Reached]] = defaultdict(list)
        self._settled: dict[str, list[Reached]] = defaultdict(list)

    async def play(self, client: AsyncClient, talk: Talk, part: Iterable[Utterance]) -> None:
        async with client.live(**talk.options) as session:
            writing = asyncio.create_task(self._write(session, part))
            try:
                async for update in session:
                    self._note(update, perf_counter() - self._start)
            finally:
                writing.cancel()
        self._is_done = True

    async def _write(self, session: AsyncSession, part: Iterable[Utterance]) -> None:
        position = 0
        with suppress(LivebeamError):  # the reader meets it too
            for seconds, content in part:
                await sleep_until(self._start + seconds)
                if isinstance(content, bytes):
                    await session.write_audio(content)
                else:
                    position += len(content)
                    self._words.append(Reached(seconds, position))
                    await session.write(content)
            await session.finish()

    def _note(self, update: LiveUpdate, now: float) -> None:
        self._updates += 1
        if update.transcript:
            words = [TimedWord(word.text, word.end_seconds) for word in update.words]
            self._transcript.append(TimedUpdate(now, words, update.tail))
            self._words.extend(Reached(word.end, word.end) for word in words)
        else:
            self._covered[update.language].append(Reached(now, update.covered))
            if update.settled or update.sentence_ended:
                self._settled[update.language].append(Reached(now, update.end))

    def record(self, recording: Recording) -> None:
        """A session that failed or was interrupted gives the words that had come through."""
        recording.updates += self._updates
        recording.words += len(self._words)
        for word in transcript_delays(self._transcript):
            recording.transcript_shown.append(word.shown)
            recording.transcript_settled.append(word.settled)
        for tracks, samples in (
            (self._covered, recording.translation_shown),
            (self._settled, recording.translation_settled),
        ):
            for progress in tracks.values():
                reach = max(each.position for each in progress)
                words = [word for word in self._words if self._is_done or word.position <= reach]
                samples.extend(progress_delays(words, progress))
