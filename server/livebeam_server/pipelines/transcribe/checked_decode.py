"""A Decode call with audio, whose transcript is checked against the sound as a session's is."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace

from livebeam_server.common.errors import WarningKind
from livebeam_server.common.source import AudioSource
from livebeam_server.engine.messages import Found, Progress, Segment
from livebeam_server.pipelines.engines.lane import Lanes
from livebeam_server.pipelines.output import Hypothesis, Result, SegmentOutput
from livebeam_server.pipelines.request import Request
from livebeam_server.pipelines.transcribe.decode import Transcript, timed
from livebeam_server.pipelines.transcribe.listener import Listener
from livebeam_server.pipelines.transcribe.updates import SpeechOptions
from livebeam_server.speech.passages import clip_of
from livebeam_server.speech.readings import Reading, lost_speech
from livebeam_server.speech.spoken_words import Script
from livebeam_server.text.annotation import decoded, trimmed, words_of


def transcribe_checked(
    audio: Segment,
    options: SpeechOptions,
    text: str,
    request: Request,
    lanes: Lanes,
    *,
    is_steered: bool,
) -> Iterator[SegmentOutput]:
    """is_steered: the call demands words or a length, so a fault gets only a warning."""
    yield _Checked(audio, request, lanes, options, is_steered)


class _Checked(Transcript):
    def __init__(
        self,
        audio: Segment,
        request: Request,
        lanes: Lanes,
        options: SpeechOptions,
        is_steered: bool,
    ) -> None:
        super().__init__(audio, request, lanes, options.language)
        self._listener, self._options = Listener(self.lane, options), options
        self._is_steered = is_steered

    async def submit(self) -> None:
        assert self.segment and isinstance(self.segment.source, AudioSource)
        source = self.segment.source
        self._clip = await asyncio.to_thread(clip_of, source.pcm)
        self.segment = replace(self.segment, source=replace(source, pcm=self._clip.levelled()))
        await super().submit()

    def advance(self, progress: Progress) -> tuple[str, list[str]]:
        """Until the check, a sentence may yet be put before any word."""
        return super().advance(progress._replace(settles=progress.settles and self._is_steered))

    async def read(self, found: Found) -> Result:
        result, listener = await super().read(found), self._listener
        # A reading warns of those too, with their times.
        result.warnings = [one for one in result.warnings if one.kind != WarningKind.UNKNOWN_OUTPUT]
        first = listener.reading_of(self.heard, self._clip)
        if self._is_steered:
            omission = first.first_omission(listener.missed_voice)
            result.warnings += [lost_speech(omission)] if omission else first.warnings()
            return result
        readings = await listener.mend(await listener.with_likely_words(first))
        readings = await listener.in_language(readings, listener.language)
        mended = self._joined(readings)
        if mended.text != result.hypotheses[0].text:
            result.hypotheses, result.warnings = [mended], []
        result.warnings += [warning for reading in readings for warning in reading.warnings()]
        if result.detected and (worded := [one for one in readings if one.words]):
            main = max(worded, key=lambda one: one.clip.voice_seconds)
            result.detected = main.language, main.language_probability, result.detected[2]
        return result

    def _joined(self, readings: Sequence[Reading]) -> Hypothesis:
        """Its tokens come from several searches, and none of their end tokens is kept."""
        words = [word for reading in readings for word in reading.words]
        languages = [reading.language for reading in readings for _ in reading.words]
        spoken, texts = [], []
        for word, own, language in zip(words, Script(0).show(words), languages, strict=True):
            spoken.append(own._replace(language=language))
            pieces = decoded(self.lane.engine.tokenizer.pieces[token] for token in word.tokens)
            texts += pieces if "".join(pieces) == own.text else [own.text, *[""] * len(pieces[1:])]
        texts, tokens = trimmed(texts), [token for word in words for token in word.tokens]
        log_probs = [one for word in words for one in word.log_probabilities]
        score = sum(log_probs) / max(len(tokens), 1) ** self._options.search.length_penalty
        hypothesis = Hypothesis(
            text="".join(texts),
            score=score,
            log_prob=sum(log_probs),
            truncated=False,
            tokens=tokens,
            token_texts=texts,
            token_log_probs=log_probs,
            words=words_of(texts, log_probs),
        )
        return timed(hypothesis, spoken)
