"""What a model reads. All but the model and the front that made it see only its cost."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol


class Source(Protocol):
    @property
    def cost(self) -> int:
        """The cache slots that it fills, which also measure the work of encoding it."""


@dataclass(frozen=True, slots=True)
class TokenSource:
    tokens: tuple[int, ...]

    @property
    def cost(self) -> int:
        return len(self.tokens)


# A language model's, which reads only its prompt.
NO_SOURCE = TokenSource(())


SAMPLE_RATE = 16000
SAMPLE_BYTES = 2
HOP_SAMPLES = 160  # between two frames of a spectrogram
ROW_SAMPLES = 2 * HOP_SAMPLES  # for each row that Whisper's encoder gives
ROW_SECONDS = ROW_SAMPLES / SAMPLE_RATE


class Padding(NamedTuple):
    """Spares an encoder most of the silence with which it was trained to read `whole` rows.

    A shorter source's last `rows` rows stand for themselves and for all the missing ones: their
    positions are spread over that span, and attention counts each of them many times.
    """

    rows: int = 0
    whole: int = 0

    def times(self, length: int) -> float:
        """How many times each of them counts, in a source of this length."""
        return (self.whole - length + self.rows) / self.rows if self.rows else 1.0

    def positions(self, length: int) -> list[int]:
        first, step = length - self.rows, self.times(length)
        return [*range(first), *(first + int((row + 0.5) * step) for row in range(self.rows))]


NO_PADDING = Padding()


@dataclass(frozen=True, slots=True)
class AudioSource:
    pcm: bytes  # mono, 16-bit little-endian
    cost: int  # the rows of the encoder's window. Silence fills Whisper's after the audio.
    padding: Padding = NO_PADDING  # the model's

    @property
    def seconds(self) -> float:
        return len(self.pcm) / (SAMPLE_BYTES * SAMPLE_RATE)


class TokenTimes(NamedTuple):
    """For each token of a transcript, in seconds from the start of its audio."""

    starts: list[float]
    ends: list[float]
    peaks: list[float]  # of its attention, which may lie after the audio
