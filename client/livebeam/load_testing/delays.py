"""How long after its end each word of a live session's input is shown, and settled.

Nothing here knows the SDK, so it can measure any captioner. Times are seconds from the moment at
which the input began to be spoken.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

# A character of a script without spaces (Thai, Lao, Burmese, Khmer, kana, Han), or a run of other
# letters. Case and punctuation may change without the reader having waited for the word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_UNIT = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")


class TimedWord(NamedTuple):
    text: str
    end: float


class TimedUpdate(NamedTuple):
    """An update of a transcript: when it arrived, the words that it settled, and the text after."""

    seconds: float
    settled: Sequence[TimedWord]
    tail: str = ""


class WordDelay(NamedTuple):
    text: str
    shown: float
    settled: float


def transcript_delays(updates: Iterable[TimedUpdate]) -> Iterator[WordDelay]:
    """A word is shown when the display first holds it at the place where it later settles."""
    place = 0  # of the first unit that has not settled
    first_shown: dict[int, dict[str, float]] = {}
    for now, settled, tail in updates:
        for text, end in settled:
            if units := _units(text):
                times = [
                    first_shown.pop(at, {}).get(unit, now) for at, unit in enumerate(units, place)
                ]
                place += len(units)
                yield WordDelay(text, max(times) - end, now - end)
        for at, unit in enumerate(_units(tail), place):
            first_shown.setdefault(at, {}).setdefault(unit, now)


class Reached(NamedTuple):
    """At this time, something had come to this position in the input."""

    seconds: float
    position: float


def progress_delays(words: Iterable[Reached], progress: Sequence[Reached]) -> Iterator[float]:
    """For each word's end, the wait until a track's `progress` first came as far.

    A translation has no words of the input to look for, so it is judged by the positions that its
    updates state. A word that none of them reaches has waited until the last.
    """
    index = 0
    for word in words if progress else ():
        while index < len(progress) - 1 and progress[index].position < word.position:
            index += 1
        yield progress[index].seconds - word.seconds


def _units(text: str) -> list[str]:
    return _UNIT.findall(text.casefold())
