"""Transcribes a recording: it is cut at pauses, and the passages are searched side by side.

Nothing here depends on when the audio arrives, so a recording always gives the same result.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from typing import NamedTuple

from livebeam_server.pipelines.transcribe.listener import Listener, Reading
from livebeam_server.pipelines.transcribe.updates import SpeechMark, TranscriptUpdate
from livebeam_server.speech.hallucinations import has_echo, loop_warning
from livebeam_server.speech.passages import AudioBuffer, Clip, Cutter, Passage, seconds
from livebeam_server.speech.spoken_words import Script

_SIDE_BY_SIDE = 8
_LANGUAGE_EVIDENCE = 4.0  # seconds of voice, times the probability of the language


class _Pending(NamedTuple):
    passage: Passage
    reading: asyncio.Task[Reading]


class Recording:
    def __init__(
        self, audio: AudioBuffer, changed: asyncio.Event, listener: Listener, language: str
    ) -> None:
        self._audio, self._changed = audio, changed
        self._listener, self._language = listener, language
        self._script = Script(seconds(audio.start))
        self._searches: deque[_Pending] = deque()
        # The passages that are yet to start with no language, although it may be known by then.
        self._undetected = 0

    async def updates(self) -> AsyncIterator[TranscriptUpdate]:
        cutter, searches = Cutter(self._audio), self._searches
        try:
            while searches or not cutter.done:
                if len(searches) < _SIDE_BY_SIDE and not cutter.done and (cut := cutter.next()):
                    searches.append(self._start(cut, "" if self._undetected else self._language))
                    self._undetected = max(self._undetected - 1, 0)
                elif not (searches and searches[0].reading.done() and self._has_language()):
                    await self._changed.wait()
                elif (reading := searches[0].reading.result()).words and (
                    reading.language != self._language
                ):
                    searches[0] = self._start(searches[0].passage, self._language)
                else:
                    yield self._update(searches.popleft().passage, reading)
        finally:
            for search in searches:
                search.reading.cancel()

    def _start(self, passage: Passage, language: str) -> _Pending:
        def ended(task: asyncio.Task[Reading]) -> None:
            if not task.cancelled():
                task.exception()  # only the first failure is raised, and the rest need no log
            self._audio.on_change()

        task = asyncio.create_task(self._read(passage.clip, language))
        task.add_done_callback(ended)
        return _Pending(passage, task)

    async def _read(self, clip: Clip, language: str) -> Reading:
        if not clip.pcm:
            return Reading(language, 0.0, [], [], [], looped=False)
        reading = await self._listener.read(clip, language)
        if reading.looped or has_echo(reading.words):  # a short window brings both on
            reading = await self._listener.read(clip, reading.language, full_window=True)
        if reading.stops_early(clip):
            rest = await self._read(clip.after(reading.explained(clip)), reading.language)
            words, looped = reading.words + rest.words, reading.looped or rest.looped
            return reading._replace(words=words, looped=looped)
        return reading

    def _has_language(self) -> bool:
        """Whether the first passage can be given out. A short one waits for others' votes."""
        if self._language or not self._searches[0].reading.result().words:
            return True
        votes: dict[str, float] = defaultdict(float)
        for count, (passage, task) in enumerate(self._searches, 1):
            if not task.done():
                return False
            if (reading := task.result()).words:
                weight = passage.clip.voice_seconds() * reading.language_probability
                votes[reading.language] += weight
            is_sure = max(votes.values()) >= _LANGUAGE_EVIDENCE
            if is_sure or passage.flushed or count == _SIDE_BY_SIDE:
                self._language = max(votes, key=votes.__getitem__)
                self._undetected = _SIDE_BY_SIDE - len(self._searches)
                return True
        return False

    def _update(self, passage: Passage, reading: Reading) -> TranscriptUpdate:
        clip = passage.clip
        return TranscriptUpdate(
            self._language,
            settled=self._script.settle(reading.words),
            tail=[],
            other_tails=[],
            covered=seconds(clip.end),
            paused=passage.paused,
            mark=SpeechMark(clip.end, "", self._language),
            warnings=[loop_warning(seconds(clip.start))] if reading.looped else [],
        )
