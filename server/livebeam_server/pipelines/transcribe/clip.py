"""A piece of a session's audio. Positions count samples from the session's start."""

from dataclasses import dataclass, replace
from typing import Self

from livebeam_server.pipelines.transcribe.updates import SAMPLE_RATE


def samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


def seconds(position: int) -> float:
    return position / SAMPLE_RATE


@dataclass(frozen=True)
class Clip:
    start: int
    end: int
    pcm: bytes = b""  # empty for a silence that is skipped
    voices: tuple[range, ...] = ()  # where the detector hears one

    @property
    def voice_end(self) -> int:
        return self.voices[-1].stop if self.voices else self.start

    def voice_seconds(self, since: int = 0) -> float:
        since = max(since, self.start)
        return seconds(sum(max(voice.stop - max(voice.start, since), 0) for voice in self.voices))

    def after(self, position: int) -> Self:
        return replace(self, start=position, pcm=self.pcm[2 * (position - self.start) :])
