"""Searches a clip until every voice in it has its words, each in the language that it is in.

A reading is checked against the voice detector. Where it leaves a voice out, or runs into another
language, the clip is cut at the pauses around that place, and the part is read by itself.
"""

import asyncio
import math
from collections.abc import Coroutine, Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any, TypeVar

from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.transcribe.hearing import (
    Heard,
    heard,
    speech_of,
    speech_segment,
)
from livebeam_server.pipelines.transcribe.updates import SpeechOptions
from livebeam_server.search.options import SearchOptions
from livebeam_server.speech.hallucinations import (
    DOUBTFUL_LOG_PROBABILITY,
    before_loop,
    has_echo,
    is_noise,
    near_voices,
    without_echoes,
)
from livebeam_server.speech.passages import LONGEST_CLIP, MARGIN, Clip, samples, seconds
from livebeam_server.speech.readings import (
    MISSED_VOICE,
    TELLING_VOICE,
    Languages,
    Reading,
    is_said,
    well_placed,
)
from livebeam_server.speech.spoken_words import (
    HeardWord,
    Script,
    text_of,
    tokens_of,
    with_likely_words,
)
from livebeam_server.text.languages.identification import language_shares

_LANGUAGE_SAMPLE = samples(5)
_FIRST_TOKEN, _GREEDY = SearchOptions(beam_width=1, max_tokens=1), SearchOptions(beam_width=1)
# A clip that starts in one language has this probability for it, whatever follows. So any later
# utterance is looked at, unless the model is confident of its words.
_ONE_LANGUAGE, _CONFIDENT = 0.95, -0.4
_MISSED_TRANSLATION = 3.0  # seconds of voice, since a translation's words do not keep its order

T = TypeVar("T")


class Listener:
    def __init__(self, lane: Lane, options: SpeechOptions) -> None:
        self._lane, self._options = lane, options
        self._speech = speech = speech_of(lane.engine)
        self.is_transducer = speech.is_transducer
        # Tuning a model for one language or task spoils its sense of the others.
        self.tells_languages = len(speech.languages) > 1 and not (
            speech.language or speech.always_translates
        )
        # The transcript's, if it is known in advance.
        self.language = "en" if speech.always_translates else options.language or speech.language
        self.follows_language = self.tells_languages and not options.language
        self.missed_voice = _MISSED_TRANSLATION if speech.always_translates else MISSED_VOICE

    async def transcribe(self, clip: Clip, language: str = "") -> list[Reading]:
        """The readings of its parts, in order. A part that is read again guesses its language."""
        if not clip.voices:
            return []
        return await self.mend(await self.read(clip, language or self._options.language))

    async def mend(self, reading: Reading) -> list[Reading]:
        """The same, from a first reading."""
        if reading.looped or has_echo(reading.words):  # a short window brings both on
            reading = await self.read(reading.clip, reading.language, full_window=True)
        return await self._checked(reading)

    async def in_language(self, readings: Sequence[Reading], language: str) -> list[Reading]:
        """Keeps to the language that was spoken before, until a reading is clearly in another.
        With none before, that is the language of the longest reading."""
        kept: list[Reading] = []
        if not language and (worded := [one for one in readings if one.words]):
            language = max(worded, key=lambda one: one.clip.voice_seconds).language
        for index, reading in enumerate(readings):
            # The first words in a new language may be too few to show it by themselves.
            if reading.words and any(
                one.other_language(language) == reading.language for one in readings[index:][:2]
            ):
                language = reading.language
            if reading.language == language:
                kept.append(reading)
            elif reading.words:
                again = await self.transcribe(reading.clip, language)
                is_whole = [one.clip for one in again] == [reading.clip]
                kept += again if is_whole else await self.in_language(again, language)
                language = kept[-1].language if kept else language
            elif language and is_said(reading.clip) and reading.clip.voice_seconds < TELLING_VOICE:
                # It was tried in the next sentence's language, and may be the last one's end.
                kept.append(_unless_doubtful(await self.read(reading.clip, language)))
            else:
                kept.append(reading._replace(language=language, languages={}))
        return kept

    async def identify(self, clip: Clip) -> Languages:
        start = max(clip.spoken.start - MARGIN, clip.start)
        sample = clip.between(start, min(clip.spoken.stop + MARGIN, start + _LANGUAGE_SAMPLE))
        search = _GREEDY if self.is_transducer else _FIRST_TOKEN
        return (await self._search(sample, "", search)).languages

    async def translate(self, clip: Clip, language: str) -> str:
        """Into English. It is empty if the model finds nothing to say."""
        if clip.end - clip.start > LONGEST_CLIP:
            if len(parts := clip.halves()) == 1:
                parts = [
                    clip.before(clip.start + LONGEST_CLIP),
                    clip.after(clip.start + LONGEST_CLIP),
                ]
            texts = await _together(self.translate(part, language) for part in parts)
            return " ".join(filter(None, texts))
        for full_window in (False, True):
            reading = await self._read(clip, language, full_window=full_window, translate=True)
            if reading.words and not (reading.looped or has_echo(reading.words)):
                break
        return "".join(word.text for word in Script(0).show(reading.words)).strip()

    async def read(self, clip: Clip, language: str, **how: Any) -> Reading:
        """One search, less the words that were not really said. how: as for `_read`."""
        return await self.with_likely_words(await self._read(clip, language, **how), **how)

    async def with_likely_words(self, reading: Reading, **how: Any) -> Reading:
        """A prompt sways every word, so nothing else is taken from the search that has one."""
        if not ((likely := self._options.likely_words) and reading.words):
            return reading
        prompted = await self._read(reading.clip, reading.language, likely_words=likely, **how)
        return reading._replace(words=with_likely_words(reading.words, prompted.words, likely))

    def reading_of(self, result: Heard, clip: Clip, prefix: Sequence[HeardWord] = ()) -> Reading:
        best, *others = result.hypotheses
        given, words = _after_prefix(_moved(best.words, seconds(clip.start)), prefix)
        words = well_placed(words)
        tokens = sum(len(word.tokens) for word in words) + 1
        if not prefix and is_noise(result.no_speech_probability, best.log_probability / tokens):
            words = []
        loop = before_loop(given + words, clip, truncated=best.truncated)
        if loop is not None:
            words = words[: max(loop - len(given), 0)]
        elif best.truncated:
            words = words[:-1]  # which may be half a word
        words = near_voices(without_echoes(given + words, len(given))[len(given) :], clip)
        if not (prefix or any(word.sound for word in words)):
            words = []
        if words and not prefix:
            words[0] = words[0]._replace(opens=True)
        rivals = [text_of(one.words)[len(text_of(given)) :] for one in others]
        language = "en" if self._speech.always_translates else result.language
        languages = result.languages if self.tells_languages else {language: 1.0}
        is_cut_off = best.truncated and loop is None
        return Reading(
            clip, language, languages, words, given, rivals, loop is not None, is_cut_off
        )

    async def _read(
        self,
        clip: Clip,
        language: str,
        *,
        prefix: Sequence[HeardWord] = (),
        most_tokens: int = 0,
        **how: Any,
    ) -> Reading:
        search = self._options.search
        most_tokens += len(tokens_of(prefix)) * self.is_transducer  # which writes those again
        if most_tokens and search.min_tokens <= most_tokens < search.max_tokens:
            search = replace(search, max_tokens=most_tokens)
        found = await self._search(clip, language, search, prefix, **how)
        return self.reading_of(found, clip, prefix)

    async def _search(
        self,
        clip: Clip,
        language: str,
        search: SearchOptions,
        prefix: Sequence[HeardWord] = (),
        full_window: bool = False,
        **how: Any,
    ) -> Heard:
        engine, prefix = self._lane.engine, _moved(prefix, -seconds(clip.start))
        language = language if self.tells_languages else self._options.language
        segment = speech_segment(
            engine,
            clip.levelled(),
            window_seconds=math.inf if full_window else None,
            language=language,
            options=search,
            prefix=tokens_of(prefix),
            banned_phrases=self._options.banned_phrases,
            **how,
        )
        return heard(engine, await (await self._lane.submit(segment)).found(), language, prefix)

    async def _checked(self, reading: Reading) -> list[Reading]:
        clip = reading.clip
        omission = reading.first_omission(self.missed_voice)
        fault = omission or await self._first_in_other_language(reading)
        if not fault:
            return [reading]
        if reading.is_bare:
            return await self._second_try(reading)
        part = clip.utterances_around(fault)
        if part == clip and len(clip.utterances()) > 1:
            return await _joined(self._afresh(half, reading) for half in clip.halves())
        if part == clip:  # it has no pause
            part = fault
        if part == clip:
            return [reading._replace(words=[])]
        before, after = clip.before(part.start), clip.after(part.end)
        # Words that were placed in the faulty part may belong after it.
        rest = self._afresh if reading.within(part).words else self._kept
        return await _joined(
            [
                self._kept(before, reading),
                self._afresh(part, reading),
                rest(after, reading),
            ]
        )

    async def _first_in_other_language(self, reading: Reading) -> Clip | None:
        utterances = reading.clip.utterances()
        if len(utterances) < 2 or not self.tells_languages:
            return None
        is_mixed = max(reading.languages.values()) < _ONE_LANGUAGE
        expected = reading.other_language(reading.language) or reading.language
        for one in utterances:
            least = _CONFIDENT if is_mixed or one is not utterances[0] else DOUBTFUL_LOG_PROBABILITY
            own = reading.within(one)
            if one.voice_seconds < TELLING_VOICE:
                continue
            if own.confidence < least:
                own = own._replace(languages=await self.identify(one))
            elif self.is_transducer:  # it may change its language as it goes
                shares = language_shares(text_of(own.words), self._speech.languages)
                own = own._replace(languages=shares)
            else:
                continue
            if own.other_language(expected):
                return one
        return None

    async def _kept(self, part: Clip, whole: Reading) -> list[Reading]:
        """Checks the words that a reading has for a part of its clip."""
        reading = whole.within(part)
        if not reading.words:
            return await self._afresh(part, whole)
        if whole.language_probability < _ONE_LANGUAGE and part.voice_seconds >= TELLING_VOICE:
            reading = reading._replace(languages=await self.identify(part))
            if self.follows_language and reading.other_language(whole.language):
                return await self.transcribe(part)
        return await self._checked(reading)

    async def _afresh(self, part: Clip, whole: Reading) -> list[Reading]:
        if not is_said(part):
            return []
        if part.voice_seconds >= TELLING_VOICE:
            return await self.transcribe(part)
        return [_unless_doubtful(await self.read(part, whole.language))]

    async def _second_try(self, reading: Reading) -> list[Reading]:
        """For a clip with next to no words. There is no third try, since it may well be music."""
        asked, halves = self._options.language, reading.clip.halves()
        again = await _together(
            self.read(half, asked, full_window=len(halves) == 1) for half in halves
        )
        again = list(map(_unless_doubtful, again))
        if all(one.is_bare for one in again):
            return [reading._replace(words=[])]
        return await _joined(self._checked(one) for one in again)


def _unless_doubtful(reading: Reading) -> Reading:
    """For a sound that the model has passed over once. It would write something for a cough too."""
    return reading._replace(words=[]) if reading.confidence < DOUBTFUL_LOG_PROBABILITY else reading


async def _together(searches: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    tasks = [asyncio.create_task(search) for search in searches]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def _joined(parts: Iterable[Coroutine[Any, Any, list[Reading]]]) -> list[Reading]:
    return list(chain.from_iterable(await _together(parts)))


def _moved(words: Sequence[HeardWord], by: float) -> list[HeardWord]:
    return [
        word._replace(start=word.start + by, end=word.end + by, attended=word.attended + by)
        for word in words
    ]


def _after_prefix(
    words: list[HeardWord], prefix: Sequence[HeardWord]
) -> tuple[list[HeardWord], list[HeardWord]]:
    """Parts the prefix's words from the rest. The model may have added to the last of them."""
    prefix_tokens, prefix_length = len(tokens_of(prefix)), len(text_of(prefix))
    ends = list(accumulate(len(word.tokens) for word in words))
    whole = sum(end <= prefix_tokens for end in ends)
    given, rest = words[:whole], words[whole:]
    if tokens := prefix_tokens - len(tokens_of(given)):
        word, length = rest[0], prefix_length - len(text_of(given))
        given.append(word._replace(text=word.text[:length], tokens=word.tokens[:tokens]))
        rest[0] = word._replace(text=word.text[length:], tokens=word.tokens[tokens:])
    return given, rest
