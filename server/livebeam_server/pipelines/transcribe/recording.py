"""Transcribes a recording: it is cut at pauses, and the passages are searched side by side.

Nothing here depends on when the audio arrives, so a recording always gives the same result.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from typing import NamedTuple

from livebeam_server.pipelines.transcribe.clip import Clip, samples, seconds
from livebeam_server.pipelines.transcribe.inventions import has_echo
from livebeam_server.pipelines.transcribe.listener import LONGEST_CLIP, Listener, Reading
from livebeam_server.pipelines.transcribe.script import Script, loop_warning
from livebeam_server.pipelines.transcribe.tape import MARGIN, Tape
from livebeam_server.pipelines.transcribe.updates import SpeechMark, TranscriptUpdate

_SIDE_BY_SIDE = 8
_PAUSE = samples(2)  # always ends a passage, so the model hears no long silence
_LOOKAHEAD = LONGEST_CLIP + _PAUSE
_LANGUAGE_EVIDENCE = 4.0  # seconds of voice, times the probability of the language


class Passage(NamedTuple):
    clip: Clip
    paused: bool  # the speaker stops here
    flushed: bool = False


class Cutter:
    def __init__(self, tape: Tape) -> None:
        self._tape, self._at = tape, tape.start
        self.done = False

    def next(self) -> Passage | None:
        """None if it needs more audio. Silence makes passages too, so that progress shows."""
        tape, at = self._tape, self._at
        voice = tape.first_voice(at)
        quiet_until = tape.end - MARGIN if voice is None else voice
        if quiet_until >= at + _LOOKAHEAD:
            return self._take(Clip(at, at + LONGEST_CLIP), paused=True)
        if voice is None:
            return self._take_flushed(Clip(at, tape.end))
        start = max(voice - MARGIN, at)
        limit, pause = start + LONGEST_CLIP, tape.first_pause(voice, _PAUSE)
        if pause is not None and pause + MARGIN <= limit:
            return self._take(tape.clip(start, pause + MARGIN), paused=True)
        if tape.end <= limit:
            return self._take_flushed(tape.clip(start, tape.end)) if tape.is_flushed else None
        if tape.is_flushed or tape.end >= start + _LOOKAHEAD:
            cut = tape.best_cut(start + LONGEST_CLIP // 2, limit)
            return self._take(tape.clip(start, cut), paused=False)
        return None

    def _take(self, clip: Clip, *, paused: bool) -> Passage:
        self._at = clip.end
        self._tape.drop_before(clip.end)
        return Passage(clip, paused)

    def _take_flushed(self, clip: Clip) -> Passage | None:
        if not self._tape.is_flushed:
            return None
        self.done = not self._tape.pass_flush()
        return self._take(clip, paused=True)._replace(flushed=True)


class _Search(NamedTuple):
    passage: Passage
    reading: asyncio.Task[Reading]


class Recording:
    def __init__(self, tape: Tape, listener: Listener, language: str) -> None:
        self._tape, self._listener, self._language = tape, listener, language
        self._script = Script(seconds(tape.start))
        self._searches: deque[_Search] = deque()
        # The passages that are yet to start with no language, although it may be known by then.
        self._undetected = 0

    async def updates(self) -> AsyncIterator[TranscriptUpdate]:
        cutter, searches = Cutter(self._tape), self._searches
        try:
            while searches or not cutter.done:
                if len(searches) < _SIDE_BY_SIDE and not cutter.done and (cut := cutter.next()):
                    searches.append(self._start(cut, "" if self._undetected else self._language))
                    self._undetected = max(self._undetected - 1, 0)
                elif not (searches and searches[0].reading.done() and self._has_language()):
                    await self._tape.change()
                elif (reading := searches[0].reading.result()).words and (
                    reading.language != self._language
                ):
                    searches[0] = self._start(searches[0].passage, self._language)
                else:
                    yield self._update(searches.popleft().passage, reading)
        finally:
            for search in searches:
                search.reading.cancel()

    def _start(self, passage: Passage, language: str) -> _Search:
        def ended(task: asyncio.Task[Reading]) -> None:
            if not task.cancelled():
                task.exception()  # only the first failure is raised, and the rest need no log
            self._tape.wake()

        task = asyncio.create_task(self._read(passage.clip, language))
        task.add_done_callback(ended)
        return _Search(passage, task)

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
