"""The texts of a request, each tokenized once however many metrics and systems read it."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from livebeam_server.common.normal_forms import Form, normalize
from livebeam_server.scoring.ngrams import Matches, count_matches

# How a metric reads texts, such as by tokenizing them.
Reading = Callable[[list[str]], list[str]]
_FORMS: dict[str, Form] = {"nfc": "NFC", "nfkc": "NFKC"}


def normalized(text: str, form: str) -> str:
    return normalize(_FORMS[form], text) if form else text


class Texts:
    def __init__(self, texts: list[str], form: str = "") -> None:
        self.texts = [normalized(text, form) for text in texts] if form else texts
        self._readings: dict[Reading, list[str]] = {}

    def through(self, reading: Reading) -> list[str]:
        if reading not in self._readings:
            self._readings[reading] = reading(self.texts)
        return self._readings[reading]

    @cached_property
    def characters(self) -> int:
        return sum(map(len, self.texts))

    @cached_property
    def decomposed(self) -> dict[int, set[str]]:
        """By index, the characters that a text has only as other code points, if it has any."""
        return {
            index: set(normalize("NFC", text)).difference(text)
            for index, text in enumerate(self.texts)
            if not unicodedata.is_normalized("NFC", text)
        }


class References(Texts):
    """All segments' references, end to end. Blank ones are absent; a segment with none has ""."""

    def __init__(self, segments: Iterable[Sequence[str]], form: str = "") -> None:
        texts: list[str] = []
        self.counts: list[int] = []
        for segment in segments:
            present = [*filter(str.strip, segment)] or [""]
            texts += present
            self.counts.append(len(present))
        super().__init__(texts, form)
        self._bounds = [0, *accumulate(self.counts)]

    def of(self, segment: int) -> list[str]:
        return self.texts[self._bounds[segment] : self._bounds[segment + 1]]

    def indices_of(self, segment: int) -> range:
        return range(self._bounds[segment], self._bounds[segment + 1])


@dataclass(frozen=True)
class Corpus:
    """One system's candidates, and the references."""

    candidates: Texts
    references: References

    def matches(self, reading: Reading, order: int, *, by_character: bool = False) -> Matches:
        candidates, references = self.candidates.through(reading), self.references.through(reading)
        return count_matches(candidates, references, self.references.counts, order, by_character)
