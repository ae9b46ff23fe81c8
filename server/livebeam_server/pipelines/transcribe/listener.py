"""Searches a clip, and keeps the words that were really said."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.transcribe import hearing
from livebeam_server.pipelines.transcribe.hearing import default_window, heard, speech_segment
from livebeam_server.pipelines.transcribe.updates import SpeechOptions
from livebeam_server.speech.hallucinations import before_loop, before_silence, is_noise
from livebeam_server.speech.passages import MARGIN, Clip, samples, seconds
from livebeam_server.speech.spoken_words import HeardWord, text_of, tokens_of

FULL_WINDOW = 30.0  # seconds, as the model was trained
_MISSED_VOICE = 0.8  # seconds after the last word
_LONGEST_WORD = 0.5  # seconds after the model last looked at it


class Reading(NamedTuple):
    """Its words' times count from the session's start."""

    language: str
    language_probability: float
    given: list[HeardWord]  # the prefix's
    words: list[HeardWord]  # after the prefix
    rivals: list[str]  # the other hypotheses' texts after the prefix
    looped: bool

    def explained(self, clip: Clip) -> int:
        """How far into the clip its words reach."""
        if not (words := self.words or self.given):
            return clip.start
        end = min(words[-1].end, max(words[-1].start, words[-1].attended) + _LONGEST_WORD)
        return min(max(samples(end), clip.start), clip.end)

    def stops_early(self, clip: Clip) -> bool:
        """Whether it has some words, and leaves out more. Whisper may stop after any sentence."""
        reached = self.explained(clip)
        return reached > clip.start + MARGIN and clip.voice_seconds(reached) > _MISSED_VOICE


class Listener:
    def __init__(self, lane: Lane, options: SpeechOptions) -> None:
        self._lane, self._options = lane, options

    async def read(
        self,
        clip: Clip,
        language: str,
        *,
        prefix: Sequence[HeardWord] = (),
        previous_text: str = "",
        most_tokens: int | None = None,
        full_window: bool = False,
    ) -> Reading:
        search, engine = self._options.search, self._lane.engine
        if most_tokens and search.min_tokens <= most_tokens < search.max_tokens:
            search = replace(search, max_tokens=most_tokens)
        window = default_window(seconds(clip.end - clip.start))
        segment = speech_segment(
            engine,
            clip.pcm,
            window_seconds=FULL_WINDOW if full_window else window,
            language=language,
            options=search,
            prefix=tokens_of(prefix),
            previous_text=previous_text,
            likely_words=self._options.likely_words,
            banned_phrases=self._options.banned_phrases,
        )
        found = await (await self._lane.submit(segment)).found()
        result = heard(engine, segment, found)
        best, *others = result.hypotheses
        given, words = _after_prefix(_moved(best.words, seconds(clip.start)), prefix)
        tokens = sum(len(word.tokens) for word in words) + 1
        if not prefix and is_noise(result.no_speech_probability, best.log_probability / tokens):
            words = []
        loop = before_loop(given + words)
        if loop is not None:
            words = words[: max(loop - len(given), 0)]
        words = words[: before_silence(words, seconds(clip.voice_end))]
        rivals = [text_of(_moved(one.words, 0))[len(text_of(given)) :] for one in others]
        language, probability = result.language, result.language_probability
        return Reading(language, probability, given, words, rivals, loop is not None)


def _moved(words: Sequence[hearing.HeardWord], by: float) -> list[HeardWord]:
    return [
        HeardWord(text, tokens, start + by, end + by, probability, attended + by)
        for text, tokens, start, end, probability, attended in words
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
