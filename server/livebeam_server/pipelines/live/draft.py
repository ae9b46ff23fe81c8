"""The translation of a sentence that is still growing: which words show, and which settle.

The sentence is translated again as each word comes. A word of the translation has an age: the
number of source words that have come since it, or one before it, changed. It shows once it has some
age, and the searches then lean towards it. It settles when it is much older, and they then start
from it.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from livebeam_server.pipelines.live.source import shared_length
from livebeam_server.text.settling import MOST_HELD_WORDS, shown_words
from livebeam_server.text.words import STOPS, WORD, ends_sentence, is_unspaced

# For the searches of a growing sentence. A stronger bias is steadier, but keeps early guesses.
GROWING_OPTIONS: dict[str, Any] = {"previous_bias": 0.1, "preset": "live", "n_best": 3}


@dataclass(frozen=True)
class Steadiness:
    held_words: int  # at the translation's end. They are guesses at how the sentence goes on.
    showing_age: int
    settling_age: int
    lull_seconds: float  # with no input, after which the held words show too

    @classmethod
    def at(cls, caution: float) -> Self:
        return cls(
            held_words=round(4 * caution),
            showing_age=round(2 * caution),
            settling_age=round(3 + 8 * caution + 8 * caution**2),
            lull_seconds=0.5 + 1.5 * caution,
        )


class _AgedWords:
    """The latest translation's words, each with the length of the source when it appeared.

    So a word owes nothing to the source past that length.
    """

    def __init__(self) -> None:
        self.source = ""
        self.words: list[str] = []
        self.appeared: list[int] = []

    def see(self, source: str, words: list[str]) -> None:
        kept = min(self.untouched_by(source), shared_length(self.words, words))
        length = len(source.rstrip(STOPS))  # a recogniser often takes its last stop back
        self.appeared[kept:] = [length] * (len(words) - kept)
        self.source, self.words = source, words

    def untouched_by(self, source: str) -> int:
        """How many words appeared before the place where this source revises the last."""
        same = shared_length(self.source, source)
        return sum(length <= same for length in self.appeared)

    def older_than(self, age: int, source: str) -> int:
        """How many words have outlasted so many words of the source."""
        ends = _word_ends(source[: shared_length(self.source, source)])
        latest = ends[-age - 1] if age < len(ends) else -1
        return sum(length <= latest for length in self.appeared)

    def drop(self, count: int) -> None:
        del self.words[:count], self.appeared[:count]


class Draft:
    """Its lists of words start after the settled text, and each word has the space before it."""

    def __init__(self, settled: str = "", reported: int = 0, basis: int = 0) -> None:
        self.settled, self.reported, self.basis = settled, reported, basis  # see TrackState
        self.tails: list[str] = []
        self._shown: list[str] = []
        self._latest = _AgedWords()
        self._firm = _AgedWords()  # of the source without a transcript's provisional words
        self._trusts_stops = True

    @property
    def source(self) -> str:
        return self._latest.source

    def previous_for(self, source: str) -> str:
        """The words to lean towards: none that may have come from text that has been revised."""
        return "".join(self._shown[: self._untouched_by(source)])

    def could_settle_on(self, firm: str, steadiness: Steadiness) -> bool:
        return firm != self._firm.source and len(_word_ends(firm)) > steadiness.held_words

    def weigh(self, firm: str, rest: str) -> None:
        """Takes a translation of text that is not provisional."""
        self._firm.see(firm, _words(rest))

    def show(self, source: str, rests: list[str], steadiness: Steadiness) -> None:
        """Takes the translations of all that has come, best first."""
        words, latest = _words(rests[0]), self._latest
        is_revised = self._untouched_by(source) < len(self._shown)
        self._trusts_stops = self.trusts_stop(source)
        latest.see(source, words)
        held = steadiness.held_words
        agreed = shared_length(self._shown, words)
        count = shown_words(
            len(words),
            trusted=latest.older_than(steadiness.showing_age, source),
            shown=agreed,
            least_held=held,
            most_held=held + MOST_HELD_WORDS * steadiness.showing_age,  # if many come at once
        )
        # Words on show give way only to others that have lasted, so that they change just once.
        if is_revised or count > agreed:
            self._shown = words[:count]
        others = ("".join(_words(rest)[: -held or None]) for rest in rests[1:])
        self._set_tails("".join(self._shown), *others)

    def copy(self, firm: str, tails: list[str]) -> str:
        """Takes a source that needs no translation, and returns the text that settles."""
        text, self.settled = firm[len(self.settled) :], firm
        self.reported = self.basis = len(firm)
        self._set_tails(*(tail if firm else tail.lstrip() for tail in tails))
        return text

    def trusts_stop(self, source: str) -> bool:
        """Some recognisers end all that they write with a stop, and then take it back."""
        last = self._latest.source
        return self._trusts_stops and (source.startswith(last) or not ends_sentence(last))

    def reveal(self) -> bool:
        """Shows the held words too, and says whether there were any."""
        whole = "".join(self._latest.words)
        whole = whole if ends_sentence(self.source) else whole.rstrip(STOPS).rstrip()
        before = self.tails
        self._set_tails(whole, *self.tails[1:])
        return self.tails != before

    def settle(self, firm: str, steadiness: Steadiness) -> str:
        """Returns the text that settles. `firm` is the source as it is now."""
        words = self._firm.words
        count = min(
            self._firm.older_than(steadiness.settling_age, firm),
            shared_length(words, self._shown),
            shared_length(words, self._latest.words),
            len(words) - steadiness.held_words - 1,
        )
        if count <= 0:
            return ""
        text = "".join(words[:count])
        self.settled += text
        self.basis = max(self.basis, self._firm.appeared[count - 1])
        share = len(self.settled) / (len(self.settled) + sum(map(len, words[count:])))
        ends = _word_ends(self._firm.source)
        estimate = min(ends, key=lambda end: abs(end - share * ends[-1]))
        self.reported = max(self.reported, min(estimate, self.basis))
        del self._shown[:count]
        self._latest.drop(count)
        self._firm.drop(count)
        self._set_tails(*(tail[len(text) :] for tail in self.tails if tail.startswith(text)))
        return text

    def _untouched_by(self, source: str) -> int:
        if source.startswith(self._latest.source.rstrip(STOPS)):
            return len(self._shown)
        return max(
            min(aged.untouched_by(source), shared_length(aged.words, self._shown))
            for aged in (self._latest, self._firm)
        )

    def _set_tails(self, best: str = "", *others: str) -> None:
        tails = list(dict.fromkeys([best, *filter(None, others)]))
        self.tails = tails if any(tails) else []


def _words(text: str) -> list[str]:
    ends = [0, *(word.end() for word in WORD.finditer(text))]
    return [text[start:end] for start, end in pairwise(ends)]


def _word_ends(text: str) -> list[int]:
    """A word of a script without spaces has about two characters."""
    found = enumerate(WORD.finditer(text))
    return [word.end() for index, word in found if not (index % 2 and is_unspaced(word[0]))]
