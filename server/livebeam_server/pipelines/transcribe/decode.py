"""The pipeline of a Decode call with audio, which is one segment."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from livebeam_server.engine.messages import Found, Segment
from livebeam_server.pipelines.engines.lane import Lanes
from livebeam_server.pipelines.output import Hypothesis, Result, SegmentOutput
from livebeam_server.pipelines.request import Request
from livebeam_server.pipelines.transcribe.hearing import HeardWord, detected_in, heard_words


def transcribe(
    audio: Segment, text: str, request: Request, lanes: Lanes
) -> Iterator[SegmentOutput]:
    """audio: from `speech_segment`. There is no text."""
    segment = request.segment(audio.source, request.steering, audio.prompt)
    lane = lanes[request.text_options.model]
    yield _Transcript(replace(segment, aligned=audio.aligned), (0, 0), lane)


class _Transcript(SegmentOutput):
    async def read(self, found: Found) -> Result:
        result = await super().read(found)
        result.detected = detected_in(self.lane.engine, found)
        return result

    def _hypothesis(self, found: Found, rank: int, texts: list[str]) -> Hypothesis:
        heard = heard_words(self.lane.engine, found.hypotheses[rank], found.times[rank])
        return _timed(super()._hypothesis(found, rank, texts), heard)


def _timed(hypothesis: Hypothesis, heard: list[HeardWord]) -> Hypothesis:
    """Each word gets the times of the heard word that it is in. Punctuation that stands alone, and
    characters that share a token, are in the same one as a neighbour."""
    whole = "".join(word.text for word in heard)
    ends = list(
        accumulate((len(one.text) for one in heard), initial=len(whole.lstrip()) - len(whole))
    )
    within = (heard[bisect_right(ends, word.start) - 1] for word in hypothesis.words)
    words = zip(hypothesis.words, within, strict=True)
    return hypothesis._replace(
        words=[word._replace(seconds=(at.start, at.end)) for word, at in words]
    )
