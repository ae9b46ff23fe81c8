"""What the speakers of a load test say, and when. The same seed gives the same parts and times."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from livebeam.sdk.options import LiveOptions
from livebeam.sound import BYTES_PER_SECOND

# As a microphone delivers it.
_CHUNK_BYTES = BYTES_PER_SECOND // 10
# Speakers start within this time, so that they do not all ask for their searches at once.
_STAGGER_SECONDS = 2.0
# Where Chinese or Japanese has no spaces, two characters count as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\s*(?:[{_UNSPACED}]{{1,2}}[^\s\w]*|[^\s{_UNSPACED}]+)")


class Utterance(NamedTuple):
    """A word or a piece of sound, and the second of its session at which it has been said."""

    seconds: float
    content: str | bytes


@dataclass(frozen=True)
class Talk:
    """`material` is words or samples. Each speaker starts at another place, and goes round."""

    material: Sequence[str] | bytes
    options: LiveOptions
    duration: float
    words_per_minute: float = 150.0
    seed: int = 0

    def settings(self) -> dict[str, object]:
        """For the JSON report."""
        settings = vars(self) | {"audio": isinstance(self.material, bytes)}
        del settings["material"]
        return settings

    def starts(self, speakers: int) -> list[float]:
        chance, spread = random.Random(self.seed), min(_STAGGER_SECONDS, self.duration)
        return [spread * (speaker + chance.random()) / speakers for speaker in range(speakers)]

    def part(self, speaker: int, speakers: int) -> Iterator[Utterance]:
        material = self.material
        if isinstance(material, bytes):
            size, step = _CHUNK_BYTES, _CHUNK_BYTES / BYTES_PER_SECOND
        else:
            size, step = 1, 60 / self.words_per_minute
        count = len(material) // size
        for number in range(max(round(self.duration / step), 1)):
            at = (count * speaker // speakers + number) % count * size
            content = material[at : at + size] if isinstance(material, bytes) else material[at]
            yield Utterance((number + 1) * step, content)


def words_of(lines: Sequence[str]) -> list[str]:
    """Each with the space before it. Lines run on, as they would from a speech recogniser."""
    return [word for line in lines for word in _WORD.findall(" " + " ".join(line.split()))]


def whole_chunks(pcm: bytes) -> bytes:
    return pcm + bytes(-len(pcm) % _CHUNK_BYTES)
