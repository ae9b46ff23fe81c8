"""The pipeline of a Decode call with audio, which is one segment, as the model writes it."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from livebeam_server.engine.messages import Found, Segment
from livebeam_server.pipelines.engines.lane import Lanes
from livebeam_server.pipelines.output import Hypothesis, Result, SegmentOutput
from livebeam_server.pipelines.request import Request
from livebeam_server.pipelines.transcribe.hearing import heard
from livebeam_server.speech.spoken_words import SpokenWord


def transcribe(
    audio: Segment, language: str, text: str, request: Request, lanes: Lanes
) -> Iterator[SegmentOutput]:
    """audio: from `speech_segment`. There is no text."""
    yield Transcript(audio, request, lanes, language)


class Transcript(SegmentOutput):
    def __init__(self, audio: Segment, request: Request, lanes: Lanes, language: str) -> None:
        steering = replace(request.steering, likely_words=audio.steering.likely_words)
        segment = request.segment(audio.source, steering, audio.prompt)
        lane, self._language = lanes[request.text_options.model], language
        super().__init__(replace(segment, aligned=audio.aligned), (0, 0), lane)

    async def read(self, found: Found) -> Result:
        self.heard = language, languages, no_speech, _ = heard(
            self.lane.engine, found, self._language
        )
        result = await super().read(found)
        result.detected = language, languages[language], no_speech
        return result

    def _hypothesis(self, found: Found, rank: int, texts: list[str]) -> Hypothesis:
        spoken = [
            SpokenWord(word.text, word.start, word.end, word.probability, self.heard.language)
            for word in self.heard.hypotheses[rank].words
        ]
        return timed(super()._hypothesis(found, rank, texts), spoken)


def timed(hypothesis: Hypothesis, spoken: Sequence[SpokenWord]) -> Hypothesis:
    """Each word gets the times of the spoken word that it is in. Punctuation that stands alone, and
    characters that share a token, are in the same one as a neighbour."""
    whole = "".join(word.text for word in spoken)
    ends = list(
        accumulate((len(one.text) for one in spoken), initial=len(whole.lstrip()) - len(whole))
    )
    last = len(spoken)  # a choice, as it was given, may be longer than its tokens
    within = (spoken[bisect_right(ends, word.start, hi=last) - 1] for word in hypothesis.words)
    words = [
        word._replace(seconds=(at.start, at.end), language=at.language)
        for word, at in zip(hypothesis.words, within, strict=True)
    ]
    return hypothesis._replace(words=words)
