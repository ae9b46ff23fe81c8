"""Transcribes speech as it comes.

Each search reads a window of the newest audio, and is forced to start with the window's settled
words. The window moves on through settled words, and starts afresh after a pause.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from itertools import pairwise

from livebeam_server.pipelines.transcribe.listener import Listener, Reading
from livebeam_server.pipelines.transcribe.updates import SpeechMark, TranscriptUpdate
from livebeam_server.speech.hallucinations import loop_warning
from livebeam_server.speech.passages import (
    LONGEST_CLIP,
    MARGIN,
    AudioBuffer,
    Clip,
    samples,
    seconds,
)
from livebeam_server.speech.spoken_words import HeardWord, Script, text_of, tokens_of

_FREE_CLIP = samples(7.5)  # a shorter one saves too little to be worth its lost context
_NEW_AUDIO = samples(0.5)  # at least, between two searches
_SILENCE_REPORTS = samples(1)
_CONTEXT = samples(2)  # of settled audio, which a window keeps when it moves on
_STUCK_VOICE = 1.5  # seconds after the last word, which show that the model will not go on
_PREVIOUS_TEXT = 120  # code points before the window, which keep its spelling and punctuation going
_LONGEST_PREFIX = 160  # tokens
_TOKENS_A_SECOND, _SPARE_TOKENS = 20, 8  # bounds what a loop costs
# Until the language is known, nothing settles, and a short pause ends nothing.
_SURE_LANGUAGE, _LANGUAGE_VOICE, _MOST_LANGUAGE_VOICE = 0.8, 1.0, 5.0
_FIRST_PAUSE = samples(3)
_SURE_WORD = 0.6  # its probability
# Shares of the wait, for a word with none, one or both of the two signs that it is right.
_SHARES = (2.0, 1.0, 0.6)


class Realtime:
    def __init__(
        self,
        audio: AudioBuffer,
        changed: asyncio.Event,
        listener: Listener,
        caution: float,
        language: str,
        settled: Sequence[HeardWord],
        covered: int,
    ) -> None:
        """settled, covered: of the session that this one goes on from."""
        self._audio, self._changed = audio, changed
        self._listener, self._language = listener, language
        self._wait = 0.4 * 6.25**caution  # seconds: from 0.4 to 2.5, and 1 by default
        self._pause = samples(0.6 + 0.8 * caution)  # of quiet, which settles everything
        self._script = Script(seconds(audio.start))
        self._start = audio.start  # of the window
        self._covered = covered
        self._settled = list(settled)  # in the window
        self._before = ""  # the text before the window
        self._last: tuple[Clip, Reading] | None = None  # the last search, less what has settled

    async def updates(self) -> AsyncIterator[TranscriptUpdate]:
        audio = self._audio
        while audio.end < self._covered and not audio.is_flushed:
            await self._changed.wait()
        while True:
            voice = audio.first_voice(self._start)
            if voice is None:
                self._restart(max(audio.end - 2 * MARGIN, self._start))
                if audio.is_flushed:
                    self._restart(audio.end)
                    goes_on = audio.pass_flush()
                    yield self._update(self._start, paused=True)
                    if not goes_on:
                        return
                elif audio.end >= self._covered + _SILENCE_REPORTS:
                    yield self._update(audio.end)
                else:
                    await self._changed.wait()
                continue
            if not (self._settled or self._last):
                self._restart(max(voice - MARGIN, self._start))
            quiet = self._pause if self._language else _FIRST_PAUSE
            pause = audio.first_pause(max(voice, self._covered - quiet), quiet)
            end = audio.end if pause is None else pause + MARGIN
            if end > (limit := self._start + LONGEST_CLIP):
                yield await self._go_on(audio.clip(self._start, limit))
            elif pause is not None or audio.is_flushed:
                yield await self._close(audio.clip(self._start, end))
            elif end < self._covered + _NEW_AUDIO or self._has_read(audio.clip(self._start, end)):
                await self._changed.wait()
            else:
                yield await self._go_on(audio.clip(self._start, end))

    def _has_read(self, clip: Clip) -> bool:
        """Whether the last search had all the voice that this clip has."""
        return bool(self._last and self._last[0].end >= min(clip.voice_end + MARGIN // 2, clip.end))

    async def _read(self, clip: Clip) -> Reading:
        unsettled = seconds(clip.end) - max(self._script.end, seconds(clip.start))
        reading = await self._listener.read(
            clip,
            self._language,
            prefix=self._settled,
            previous_text=self._before,
            most_tokens=int(_TOKENS_A_SECOND * unsettled) + _SPARE_TOKENS,
        )
        self._settled = reading.given
        return reading

    async def _go_on(self, clip: Clip) -> TranscriptUpdate:
        """While the speaker talks."""
        reading, count = await self._read(clip), 0
        voice = clip.voice_seconds()
        is_sure = voice >= _LANGUAGE_VOICE and reading.language_probability >= _SURE_LANGUAGE
        if reading.words and (is_sure or voice >= _MOST_LANGUAGE_VOICE):
            self._language = self._language or reading.language
        if self._language:
            count = self._count_final(reading.words, seconds(clip.end))
        settled, tail = reading.words[:count], reading.words[count:]
        self._settled += settled
        self._last = clip, reading._replace(given=list(self._settled), words=tail)
        reached = reading.explained(clip)
        if clip.end - clip.start == LONGEST_CLIP and not settled:
            # No more audio fits, so this reading is the best that there will be.
            settled, tail = tail, []
            self._restart(max(reached, clip.end - _FREE_CLIP), settled)
        elif (
            reading.looped
            or clip.voice_seconds(reached) > _STUCK_VOICE
            or len(tokens_of(self._settled)) > _LONGEST_PREFIX
        ):
            self._drop_context(clip)
        elif clip.end + _NEW_AUDIO > clip.start + _FREE_CLIP:
            self._move_on()
        rivals = [text for text in reading.rivals if text.startswith(text_of(settled))]
        others = [text.removeprefix(text_of(settled)) for text in rivals]
        return self._update(clip.end, settled, tail, others)

    def _count_final(self, words: Sequence[HeardWord], heard: float) -> int:
        """How many of the words settle, with audio up to `heard`.

        A word is mostly wrong for want of the sound after it, which all hypotheses of one beam lack
        alike. So it waits until some of that has been heard: less if the model is sure of it, and
        less if the search before had it too. The last word's ending and punctuation are still open.
        """
        earlier = {word.sound for word in self._last[1].words[:-1]} if self._last else set()
        for index, word in enumerate(words[:-1]):
            signs = (word.probability >= _SURE_WORD) + (word.sound in earlier)
            if heard - word.end < self._wait * _SHARES[signs]:
                return index
        return max(len(words) - 1, 0)

    async def _close(self, clip: Clip) -> TranscriptUpdate:
        """When the speaker has paused."""
        if self._last and self._has_read(clip) and not self._last[1].looped:
            reading = self._last[1]
        else:
            reading = await self._read(clip)
        if reading.words:
            self._language = self._language or reading.language
        missed = reading.stops_early(clip)
        self._restart(reading.explained(clip) if missed else clip.end, reading.words)
        return self._update(clip.end, reading.words, paused=not missed, looped=reading.looped)

    def _move_on(self) -> None:
        """To the longest gap between settled words that leaves enough of them, and room to grow."""
        latest = self._settled[-1].end - seconds(_CONTEXT) if self._settled else 0.0
        gaps = [
            (after.start - word.end + 0.2 * (word.end - latest), index)
            for index, (word, after) in enumerate(pairwise(self._settled), 1)
            if seconds(self._start) < word.end <= latest
        ]
        if gaps:
            index = max(gaps)[1]
            word, after = self._settled[index - 1 : index + 1]
            self._move_to(samples((word.end + after.start) / 2), index)

    def _drop_context(self, clip: Clip) -> None:
        """The model is stuck on what the window starts with."""
        if self._settled:
            self._move_to(min(samples(self._settled[-1].end), clip.end), len(self._settled))
        elif self._last and not self._last[1].words:
            # It is a sound that only the detector takes for a voice.
            self._move_to(clip.end - _FREE_CLIP + _CONTEXT, 0)
        self._before = ""

    def _restart(self, start: int, settling: Sequence[HeardWord] = ()) -> None:
        self._settled += settling
        self._move_to(start, len(self._settled))
        self._last = None

    def _move_to(self, start: int, words: int) -> None:
        self._start = max(start, self._start)
        self._before = (self._before + text_of(self._settled[:words]))[-_PREVIOUS_TEXT:]
        del self._settled[:words]
        self._audio.drop_before(self._start)

    def _update(
        self,
        covered: int,
        settled: Sequence[HeardWord] = (),
        tail: Sequence[HeardWord] = (),
        other_tails: Sequence[str] = (),
        *,
        paused: bool = False,
        looped: bool = False,
    ) -> TranscriptUpdate:
        self._covered = max(self._covered, covered)
        return TranscriptUpdate(
            self._language,
            settled=self._script.settle(settled),
            tail=self._script.show(tail),
            other_tails=list(other_tails),
            covered=seconds(self._covered),
            paused=paused,
            mark=SpeechMark(self._start, text_of(self._settled), self._language, self._covered),
            warnings=[loop_warning(self._script.end)] if looped else [],
        )
