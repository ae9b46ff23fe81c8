"""When a word of a live transcript becomes final.

A word is mostly wrong for want of the sound after it, which all hypotheses of one beam lack alike.
So it waits until some of that has been heard: less if the model is sure of it, and less if the
search before had it too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from livebeam_server.pipelines.transcribe.hearing import HeardWord
from livebeam_server.pipelines.transcribe.inventions import sound_of

_SURE = 0.6  # a word's probability
# Shares of the wait, for a word with none, one or both of the two signs that it is right.
_SHARES = (2.0, 1.0, 0.6)


@dataclass(frozen=True)
class SettlingRule:
    caution: float  # from 0 to 1

    @property
    def wait(self) -> float:
        """Seconds: 0.4 at the least caution, 1 by default, and 2.5 at the most."""
        return float(0.4 * 6.25**self.caution)

    @property
    def pause(self) -> float:
        """The seconds of quiet that settle everything."""
        return 0.6 + 0.8 * self.caution

    def count(self, words: Sequence[HeardWord], before: Sequence[HeardWord], heard: float) -> int:
        """How many of the words settle, with audio up to `heard`. before: the last search's tail.

        The last word never does, since its ending and its punctuation are still open.
        """
        earlier = {sound_of(word): word for word in reversed(before[:-1])}
        for index, word in enumerate(words[:-1]):
            signs = (word.probability >= _SURE) + (sound_of(word) in earlier)
            if heard - word.end < self.wait * _SHARES[signs]:
                return index
        return max(len(words) - 1, 0)
