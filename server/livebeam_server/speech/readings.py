"""What a model heard in a clip, checked against the clip's voices: what is left out, and whether
it is in another language."""

import math
from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest
from typing import NamedTuple, Self

from livebeam_server.common.errors import ResultWarning, WarningKind, quoted
from livebeam_server.speech.passages import Clip, samples, seconds
from livebeam_server.speech.spoken_words import HeardWord

# Seconds of voice. Less of it between two words is their drawn-out ends, or a hesitation.
MISSED_VOICE = 0.8
_MISSED_UTTERANCE = 0.3  # such as "Yes"
_SLACK = 0.3  # seconds, between a word and the peak of its attention
_FEW_WORDS, _LONG_VOICE = 1.0, 5.0
_LONGEST_WORD, _LONGER_BY = 0.5, 0.3  # seconds, and more for each further token or digit
# Another language takes over when the log of its odds, times the seconds of voice, has this value.
# So it needs 55 to 1 in two seconds, and never less than 10 to 1.
_EVIDENCE, _MOST_VOICE = 8.0, 3.5
# An accent spreads the probability over rare languages, so a share of what the leaders leave counts
# for the language so far. English is the likeliest to be spoken with one.
_DOUBT, _ENGLISH_DOUBT, _LEAST_PROBABILITY = 0.2, 0.05, 0.002
TELLING_VOICE = _EVIDENCE / -math.log(_LEAST_PROBABILITY)  # seconds. Less can show no change.

Languages = Mapping[str, float]  # each one's probability


class Reading(NamedTuple):
    """Its words' times count from the session's start."""

    clip: Clip
    language: str
    languages: Languages
    words: list[HeardWord]  # after the prefix
    given: Sequence[HeardWord] = ()  # the prefix's
    rivals: Sequence[str] = ()  # the other hypotheses' texts after the prefix
    looped: bool = False
    truncated: bool = False

    @property
    def language_probability(self) -> float:
        return self.languages.get(self.language, 0.0)

    @property
    def confidence(self) -> float:
        """The mean log-probability of its tokens."""
        total = sum(math.log(word.probability + 1e-30) for word in self.words)
        tokens = sum(len(word.tokens) for word in self.words)
        return total / tokens if tokens else -math.inf

    @property
    def is_bare(self) -> bool:
        """Whether its words account for next to none of its voice, as with song or laughter."""
        reaches = map(reach_of, self.words)
        worded = sum(self.clip.between(one.start, one.stop).voice_seconds for one in reaches)
        is_few = worded < _FEW_WORDS and self.clip.voice_seconds > _LONG_VOICE
        return not self.words or (is_few and not self.truncated)

    def within(self, clip: Clip) -> Self:
        """The reading of a part of its clip. A word goes by its middle."""
        first = -math.inf if clip.start == self.clip.start else seconds(clip.start)
        last = math.inf if clip.end == self.clip.end else seconds(clip.end)
        words = [word for word in self.words if first <= word.middle < last]
        has_last = bool(words) and words[-1] is self.words[-1]
        if words and clip.start != self.clip.start:
            words[0] = words[0]._replace(opens=True)
        return self._replace(
            clip=clip,
            words=words,
            looped=self.looped and has_last,
            truncated=self.truncated and clip.end == self.clip.end,
        )

    def after_prefix(self) -> Self:
        start = reach_of(self.given[-1]).stop if self.given else self.clip.start
        return self._replace(clip=self.clip.after(start), given=())

    def first_omission(self, least: float = MISSED_VOICE) -> Clip | None:
        """Voice without words. Whisper may skip any sentence, or stop after one."""
        reaches, clip = list(map(reach_of, self.words)), self.clip
        starts = [clip.start, *(reach.stop for reach in reaches)]
        ends = [*(reach.start for reach in reaches), clip.end]
        alone = [one.spoken for one in clip.utterances() if is_said(one)]
        for start, end in zip(starts, ends, strict=True):
            gap = clip.between(start, end)
            is_cut_off = self.truncated and end == clip.end and gap.voices
            is_skipped = any(start <= one.start and one.stop <= end for one in alone)
            if is_cut_off or is_skipped or gap.voice_seconds > least:
                return gap
        return None

    def other_language(self, than: str) -> str:
        return other_language(self.languages, than, self.clip.voice_seconds)

    def warnings(self) -> Iterator[ResultWarning]:
        times = times_of(self.clip)
        if self.looped:
            message = f"the model repeated itself {times}, and the repeats were left out"
            yield ResultWarning(WarningKind.REPETITION, message)
        if not self.words and is_said(self.clip):
            yield lost_speech(self.clip)
        yield from gaps_in(self.words)
        if other := self.other_language(self.language):
            message = f"the speech {times} seems to be in {other}, but was read as {self.language}"
            yield ResultWarning(WarningKind.OTHER_LANGUAGE, message)


def times_of(clip: Clip) -> str:
    return f"from {seconds(clip.spoken.start):.1f} to {seconds(clip.spoken.stop):.1f} s"


def lost_speech(clip: Clip) -> ResultWarning:
    message = f"there is a voice {times_of(clip)}, but the model found no words for it"
    return ResultWarning(WarningKind.SPEECH_LOST, message)


def gaps_in(words: Sequence[HeardWord]) -> Iterator[ResultWarning]:
    for word in words:
        if word.has_gap:
            place = f"{quoted(word.text.strip())}, at {word.start:.1f} s"
            message = f"the model cannot spell something in {place}, and left it out"
            yield ResultWarning(WarningKind.UNKNOWN_OUTPUT, message)


def with_ends(readings: Sequence[Reading], clip: Clip, language: str) -> list[tuple[Reading, int]]:
    """The readings of a clip's parts, and how far each gets in it. There is always one."""
    readings = readings or [Reading(Clip(clip.start, clip.end), language, {}, [])]
    return list(zip(readings, [*(one.clip.start for one in readings[1:]), clip.end], strict=True))


def other_language(languages: Languages, than: str, voice_seconds: float) -> str:
    """The language that is clearly spoken in place of the expected one, if any."""
    leaders = nlargest(2, languages, key=languages.__getitem__)
    if not leaders or leaders[0] == than:
        return ""
    # Kindred languages, such as Hindi and Urdu, share their probability.
    likely, expected = sum(languages[one] for one in leaders if one != than), languages.get(than, 0)
    doubt = _ENGLISH_DOUBT if leaders[0] == "en" else _DOUBT
    expected += doubt * max(1 - likely - expected, 0) + _LEAST_PROBABILITY
    evidence = math.log(likely / expected) * min(voice_seconds, _MOST_VOICE)
    return leaders[0] if evidence >= _EVIDENCE else ""


def well_placed(words: Sequence[HeardWord]) -> list[HeardWord]:
    """The alignment has to put some word on a skipped sentence, and takes the next one's first.
    Such a word is moved to where the model looked, if that is just before its neighbour."""
    placed = list(words)
    for index in reversed(range(len(words) - 1)):
        word, following = placed[index], placed[index + 1].start
        if word.end + _SLACK < word.attended <= following + _SLACK and word.text[-1:].isalnum():
            end = min(word.attended + _SLACK, following)
            placed[index] = word._replace(start=max(end - _SLACK, word.start), end=end)
    return placed


def reach_of(word: HeardWord) -> range:
    """The samples that it accounts for. Its own times may stretch over a skipped sentence."""
    extra = len(word.tokens) - 1 + sum(map(str.isdigit, word.text))
    longest, middle = (
        _LONGEST_WORD + _LONGER_BY * extra,
        min(max(word.attended, word.start), word.end),
    )
    return range(
        samples(max(word.start, middle - longest)), samples(min(word.end, middle + longest))
    )


def is_said(clip: Clip) -> bool:
    """Whether it has enough voice for a word. One that it starts in may be the end of the last."""
    is_cut = 0 < clip.start == clip.spoken.start
    return clip.voice_seconds >= (MISSED_VOICE if is_cut else _MISSED_UTTERANCE)
