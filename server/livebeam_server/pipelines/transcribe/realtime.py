"""Transcribes speech as it comes.

Each search reads a window of the newest audio, and is forced to start with the window's settled
words. The window moves on through settled words, and starts afresh after a pause. No word
settles while a voice before it has none, or before the language of its utterance is known.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from itertools import pairwise

from livebeam_server.common.errors import ResultWarning, WarningKind
from livebeam_server.pipelines.transcribe.listener import Listener
from livebeam_server.pipelines.transcribe.updates import SpeechMark, TranscriptUpdate
from livebeam_server.speech.passages import (
    LONGEST_CLIP,
    MARGIN,
    AudioBuffer,
    Clip,
    samples,
    seconds,
)
from livebeam_server.speech.readings import Reading, gaps_in, other_language, with_ends
from livebeam_server.speech.spoken_words import HeardWord, Script, text_of, tokens_of
from livebeam_server.text.words import STOPS

_FREE_CLIP = samples(7.5)  # a shorter one saves too little to be worth its lost context
_NEW_AUDIO = samples(0.5)  # at least, between two searches
_SILENCE_REPORTS = samples(1)
_CONTEXT = samples(2)  # of settled audio, which a window keeps when it moves on
# A transducer has no earlier text to lean on, so it gets more sound on both sides of a word.
_TRANSDUCER_CONTEXT, _TRANSDUCER_WAIT = samples(5), 1.3
_STUCK_VOICE = 1.5  # seconds after the last word, which show that the model will not go on
_PREVIOUS_TEXT = 120  # code points before the window, which keep its spelling and punctuation going
_LONGEST_PREFIX = 160  # tokens
# These bound what a loop costs. The rate grows for a script that needs more.
_TOKENS_A_SECOND, _MOST_TOKENS_A_SECOND, _SPARE_TOKENS = 20, 80, 8
# Until the language is known, nothing settles, and a short pause ends nothing.
_SURE_LANGUAGE, _LANGUAGE_VOICE, _MOST_LANGUAGE_VOICE = 0.8, 1.0, 5.0
_FIRST_PAUSE = samples(3)
# An utterance is in the language so far if it has this much voice, and that language has a
# probability of 1, less this much for each second of it.
_FIRST_LOOK, _DOUBT_A_SECOND = 0.8, 0.3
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
        self._context = _CONTEXT
        if listener.is_transducer:
            self._wait, self._context = _TRANSDUCER_WAIT * self._wait, _TRANSDUCER_CONTEXT
        self._pause = samples(0.6 + 0.8 * caution)  # of quiet, which settles everything
        self._script = Script(seconds(audio.needed))
        self._start = audio.needed  # of the window
        self._covered = covered
        self._settled = list(settled)  # in the window
        self._before = ""  # the text before the window
        self._last: Reading | None = None  # the last search, less what has settled
        self._token_rate = _TOKENS_A_SECOND
        self._identified = audio.needed  # utterances that start before this are in the language
        self._warned = 0  # how far it has been said that the speech is in another language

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
            clip = audio.clip(self._start, min(end, self._start + LONGEST_CLIP))
            closes = clip.end == end and (pause is not None or audio.is_flushed)
            is_old = clip.end == end and (end < self._covered + _NEW_AUDIO or self._has_read(clip))
            if is_old and not closes:
                await self._changed.wait()
                continue
            for update in await self._step(clip, closes=closes):
                yield update

    def _has_read(self, clip: Clip) -> bool:
        """Whether the last search had all the voice that this clip has."""
        needed = min(clip.spoken.stop + MARGIN // 2, clip.end)
        return bool(self._last and self._last.clip.end >= needed)

    async def _step(self, clip: Clip, *, closes: bool) -> list[TranscriptUpdate]:
        if closes and self._last and self._has_read(clip) and not self._last.looped:
            reading = self._last._replace(clip=clip, given=list(self._settled))
        else:
            reading = await self._read(clip)
        if not self._language and _shows_language(reading):
            self._language = reading.language
        unsettled = reading.after_prefix()
        unknown, language = await self._unidentified(reading, unsettled.clip)
        if language:
            updates = await self._close(unsettled.within(unsettled.clip.before(unknown)))
            self._language, self._before = language, ""
            return updates
        if closes:
            return await self._close(unsettled, paused=True)
        omission = unsettled.first_omission(self._listener.missed_voice)
        if omission and self._is_stuck(reading, omission):
            return await self._go_past(unsettled, omission, unknown)
        update = self._go_on(reading, min(unknown, omission.start if omission else clip.end))
        if clip.end - clip.start == LONGEST_CLIP and not update.settled:
            # No more audio fits, so this reading is the best that there will be.
            return await self._close(unsettled)
        return [update]

    async def _read(self, clip: Clip) -> Reading:
        unsettled = seconds(clip.end) - max(self._script.end, seconds(clip.start))
        reading = await self._listener.read(
            clip,
            self._language,
            prefix=self._settled,
            previous_text=self._before,
            most_tokens=int(self._token_rate * unsettled) + _SPARE_TOKENS,
        )
        self._settled = list(reading.given)
        if reading.truncated and self._token_rate < _MOST_TOKENS_A_SECOND:
            self._token_rate *= 2
            return await self._read(clip)
        return reading

    async def _unidentified(self, reading: Reading, unsettled: Clip) -> tuple[int, str]:
        """Where the speech starts that may be in a new language, and that language if it is."""
        clip = reading.clip
        if not (self._language and self._listener.follows_language):
            return clip.end, ""
        start, longest, spoken = clip.end, 0, clip.start - _FREE_CLIP
        for one in clip.utterances():
            pause, spoken = one.spoken.start - spoken, one.spoken.stop
            if one.spoken.start < self._identified:
                continue
            if pause > longest:  # a few words go with the side to which they are nearer
                start, longest = one.start, pause
            part = clip.between(start, one.end)
            if (voice := part.voice_seconds) < _FIRST_LOOK:
                continue
            languages = reading.languages if part == clip else await self._listener.identify(part)
            if other := other_language(languages, self._language, voice):
                self._identified = one.spoken.start + 1
                return max(start, unsettled.start), other
            if languages[self._language] >= 1 - _DOUBT_A_SECOND * voice:
                start, longest, self._identified = clip.end, 0, one.spoken.stop
        if start == clip.end and (other := reading.other_language(self._language)):
            return unsettled.start, other  # it has changed without a pause
        return start, ""

    def _is_stuck(self, reading: Reading, omission: Clip) -> bool:
        """Whether waiting for more sound will not bring the words that are left out."""
        after = reading.clip.after(omission.end)
        if after.voices:
            return after.voice_seconds > _STUCK_VOICE
        if reading.given or reading.words or self._before:
            return omission.voice_seconds > _STUCK_VOICE
        return reading.clip.end - reading.clip.start > _FREE_CLIP

    async def _go_past(
        self, unsettled: Reading, omission: Clip, sound_until: int
    ) -> list[TranscriptUpdate]:
        """Settles the words before an omission, and has it read without them."""
        clip = unsettled.clip
        around = clip.utterances_around(omission)
        cut = min(around.start if around.start > clip.start else omission.start, sound_until)
        words = unsettled.within(clip.before(cut)).words if self._language else []
        if words or self._settled or self._before:
            if not (words or self._settled):
                self._before = ""  # the same sentence may have been said again
            self._restart(cut if words else clip.start, words)
            tail, warnings = unsettled.words[len(words) :], [*gaps_in(words)]
            return [self._update(self._start, words, tail, warnings=warnings)]
        # It has been read so already. The newest sound may be half a word, and is left for later.
        end = around.end
        if end == clip.end:
            end = omission.end if omission.end < end else clip.after(end - _CONTEXT).halves()[0].end
        return await self._close(unsettled.within(clip.before(end)))

    def _go_on(self, reading: Reading, sound_until: int) -> TranscriptUpdate:
        """While the speaker talks. sound_until: no word after this may settle yet."""
        clip, count = reading.clip, 0
        if self._language:
            allowed = sum(word.middle < seconds(sound_until) for word in reading.words)
            count = min(self._count_final(reading.words, seconds(clip.end)), allowed)
        settled, tail = reading.words[:count], reading.words[count:]
        self._settled += settled
        self._last = reading._replace(words=tail)
        if reading.looped or len(tokens_of(self._settled)) > _LONGEST_PREFIX:
            # The model is stuck on what the window starts with, or has no room left.
            self._restart(reading._replace(given=self._settled).after_prefix().clip.start)
            self._before = ""
        elif clip.end + _NEW_AUDIO > clip.start + _FREE_CLIP + self._context - _CONTEXT:
            self._move_on()
        rivals = [text for text in reading.rivals if text.startswith(text_of(settled))]
        others = [text.removeprefix(text_of(settled)) for text in rivals]
        warnings = self._new_warnings(reading, WarningKind.OTHER_LANGUAGE) if settled else []
        warnings += gaps_in(settled)
        return self._update(clip.end, settled, tail, others, warnings=warnings)

    def _count_final(self, words: Sequence[HeardWord], heard: float) -> int:
        """How many of the words settle, with audio up to `heard`.

        A word is mostly wrong for want of the sound after it, which all hypotheses of one beam lack
        alike. So it waits until some of that has been heard: less if the model is sure of it, and
        less if the search before had it too. The last word's ending and punctuation are still open.
        """
        earlier = {word.sound for word in self._last.words[:-1]} if self._last else set()
        for index, word in enumerate(words[:-1]):
            signs = (word.probability >= _SURE_WORD) + (word.sound in earlier)
            if heard - word.end < self._wait * _SHARES[signs]:
                return index
        return max(len(words) - 1, 0)

    async def _close(self, unsettled: Reading, *, paused: bool = False) -> list[TranscriptUpdate]:
        """Settles a reading, once all its voices have their words, and starts afresh after it."""
        clip, updates = unsettled.clip, []
        readings = await self._listener.mend(unsettled)
        readings = await self._listener.in_language(readings, self._language)
        for reading, end in with_ends(readings, clip, self._language):
            self._restart(end, reading.words)
            # Text without punctuation would have the model go on without any.
            if reading.language != self._language or not set(self._before) & set(STOPS):
                self._language, self._before = reading.language, ""
            warnings = self._new_warnings(reading, *WarningKind)
            ends = paused and end == clip.end
            updates.append(self._update(end, reading.words, paused=ends, warnings=warnings))
        return updates

    def _new_warnings(self, reading: Reading, *kinds: WarningKind) -> list[ResultWarning]:
        """Windows overlap, and each stretch in another language is named once."""
        is_new = reading.clip.spoken.stop > self._warned + _FREE_CLIP or (
            reading.clip.spoken.start >= self._warned
        )
        warnings = [one for one in reading.warnings() if one.kind in kinds]
        if self._listener.follows_language or not is_new:
            return [one for one in warnings if one.kind != WarningKind.OTHER_LANGUAGE]
        if reading.other_language(reading.language):
            self._warned = reading.clip.spoken.stop
        return warnings

    def _move_on(self) -> None:
        """To the longest gap between settled words that leaves enough of them, and room to grow."""
        latest = self._settled[-1].end - seconds(self._context) if self._settled else 0.0
        gaps = [
            (after.start - word.end + 0.2 * (word.end - latest), index)
            for index, (word, after) in enumerate(pairwise(self._settled), 1)
            if seconds(self._start) < word.end <= latest
        ]
        if gaps:
            index = max(gaps)[1]
            word, after = self._settled[index - 1 : index + 1]
            self._move_to(samples((word.end + after.start) / 2), index)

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
        warnings: Sequence[ResultWarning] = (),
    ) -> TranscriptUpdate:
        self._covered = max(self._covered, covered)
        end = max(samples(self._settled[-1].end), 0) if self._settled else 0
        text = text_of(self._settled)
        return TranscriptUpdate(
            self._language,
            settled=self._script.settle(settled),
            tail=self._script.show(tail),
            other_tails=list(other_tails),
            covered=seconds(self._covered),
            paused=paused,
            mark=SpeechMark(self._start, text, self._language, self._covered, end),
            warnings=warnings,
        )


def _shows_language(reading: Reading) -> bool:
    voice = reading.clip.voice_seconds
    is_sure = voice >= _LANGUAGE_VOICE and reading.language_probability >= _SURE_LANGUAGE
    return bool(reading.words) and (is_sure or voice >= _MOST_LANGUAGE_VOICE)
