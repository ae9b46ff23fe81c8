"""Transcribes a recording: it is cut at pauses, and the passages are searched side by side.

Nothing here depends on when the audio arrives, so a recording always gives the same result.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Iterator
from typing import NamedTuple

from livebeam_server.pipelines.transcribe.listener import Listener
from livebeam_server.pipelines.transcribe.updates import SpeechMark, TranscriptUpdate
from livebeam_server.speech.passages import AudioBuffer, Cutter, Passage, seconds
from livebeam_server.speech.readings import Reading, with_ends
from livebeam_server.speech.spoken_words import Script

_SIDE_BY_SIDE = 8
_LANGUAGE_EVIDENCE = 4.0  # seconds of voice, times the probability of the language


class _Pending(NamedTuple):
    passage: Passage
    readings: asyncio.Task[list[Reading]]


class Recording:
    def __init__(
        self, audio: AudioBuffer, changed: asyncio.Event, listener: Listener, language: str
    ) -> None:
        self._audio, self._changed = audio, changed
        self._listener, self._language = listener, language
        self._script = Script(seconds(audio.needed))
        self._searches: deque[_Pending] = deque()

    async def updates(self) -> AsyncIterator[TranscriptUpdate]:
        cutter, searches = Cutter(self._audio), self._searches
        try:
            while searches or not cutter.done:
                if len(searches) < _SIDE_BY_SIDE and not cutter.done and (cut := cutter.next()):
                    searches.append(self._start(cut))
                elif searches and searches[0].readings.done() and self._has_language():
                    passage, task = searches.popleft()
                    readings = await self._listener.in_language(task.result(), self._language)
                    for update in self._updates(passage, readings):
                        yield update
                else:
                    await self._changed.wait()
        finally:
            for search in searches:
                search.readings.cancel()

    def _start(self, passage: Passage) -> _Pending:
        def ended(task: asyncio.Task[list[Reading]]) -> None:
            if not task.cancelled():
                task.exception()  # only the first failure is raised, and the rest need no log
            self._audio.on_change()

        task = asyncio.create_task(self._listener.transcribe(passage.clip))
        task.add_done_callback(ended)
        return _Pending(passage, task)

    def _has_language(self) -> bool:
        """Whether the first passage can be given out. A short one waits for others' votes."""
        if self._language or not any(one.words for one in self._searches[0].readings.result()):
            return True
        votes: dict[str, float] = defaultdict(float)
        for count, (passage, task) in enumerate(self._searches, 1):
            if not task.done():
                return False
            for reading in task.result():
                if reading.words and max(votes.values(), default=0) < _LANGUAGE_EVIDENCE:
                    weight = reading.clip.voice_seconds * reading.language_probability
                    votes[reading.language] += weight
            is_sure = max(votes.values()) >= _LANGUAGE_EVIDENCE
            if is_sure or passage.flushed or count == _SIDE_BY_SIDE:
                self._language = max(votes, key=votes.__getitem__)
                return True
        return False

    def _updates(self, passage: Passage, readings: list[Reading]) -> Iterator[TranscriptUpdate]:
        for reading, end in with_ends(readings, passage.clip, self._language):
            self._language = reading.language
            yield TranscriptUpdate(
                self._language,
                settled=self._script.settle(reading.words),
                tail=[],
                other_tails=[],
                covered=seconds(end),
                paused=not reading.words or (passage.paused and end == passage.clip.end),
                mark=SpeechMark(end, "", self._language),
                warnings=list(reading.warnings()),
            )
