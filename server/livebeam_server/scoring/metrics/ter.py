"""TER: the edits that turn a candidate into its closest reference, for each reference word."""

import re
from array import array
from dataclasses import dataclass, replace

import numpy as np

from livebeam_server.scoring import shifts
from livebeam_server.scoring.corpus import Corpus
from livebeam_server.scoring.metrics.base import Figures, ratio
from livebeam_server.scoring.metrics.error_rate import ErrorRate
from livebeam_server.scoring.ngrams import Ints
from livebeam_server.scoring.tokenizers import DASH, DIGIT, ENTITIES, MARK, class_table, space_out

# Statistics are whole numbers, so a mean length is kept in these parts of a word. Every count of
# references up to 22 divides it.
_PARTS = 232_792_560

_PUNCTUATION = '.,?:;!"()'
_ASIAN_PUNCTUATION = (
    "\u3001\u3002\u3008-\u3011\u3014-\u301f\u30fb\uff61-\uff65"
    "\uff01\uff02\uff08\uff09\uff0c\uff0e\uff1a\uff1b\uff1f"
)
_IDEOGRAPHS = "\u2e80-\u2eff\u31c0-\u31ef\u3200-\u4dbf\u4e00-\u9fff\uf900-\ufaff\ufe30-\ufe4f"
_SYMBOL = re.compile(r"""[!"#$%&()*+/:;<=>?@\[\\\]^_`{|}~]""")
_ASIAN_CHARACTER = re.compile(f"[{_IDEOGRAPHS}{_ASIAN_PUNCTUATION}]")
_AROUND_NUMBERS = class_table({MARK: ".,", DIGIT: "0123456789", DASH: "-"})


@dataclass(frozen=True)
class _Words:
    """Tercom's tokenizer."""

    case_sensitive: bool
    normalized: bool
    no_punct: bool
    asian_support: bool
    passes: int = 1

    def __call__(self, texts: list[str]) -> list[str]:
        for _ in range(self.passes):
            texts = list(map(self._separate, texts))
        return texts

    def _separate(self, text: str) -> str:
        text = text.rstrip() if self.case_sensitive else text.rstrip().lower()
        if self.normalized:
            text = text.replace("\n-", "").replace("\n", " ")
            for entity, character in ENTITIES:
                text = text.replace(entity, character)
            text = _SYMBOL.sub(r" \g<0> ", f" {text} ").replace("'s ", " 's ")
            text = space_out(text, _AROUND_NUMBERS)
            if self.asian_support:
                text = _ASIAN_CHARACTER.sub(r" \g<0> ", text)
        if self.no_punct:
            text = re.sub(f"[{_PUNCTUATION}{_ASIAN_PUNCTUATION * self.asian_support}]", "", text)
        return " ".join(text.split())


class Ter(ErrorRate):
    """A row is the fewest edits for any reference, and the references' mean length in _PARTS."""

    @property
    def width(self) -> int:
        return 2

    def least_steps(self, length: int, reference_length: int) -> int:
        return length * min(2 * shifts.BAND, reference_length) + reference_length

    def statistics(self, corpus: Corpus) -> Ints:
        options = self.options
        how = options.ter_case_sensitive, options.ter_normalized, options.ter_no_punct
        words = _Words(*how, options.ter_asian_support)
        # sacreBLEU tokenizes references twice, which splits "it's." further than a candidate's.
        twice = replace(words, passes=2) if options.ter_normalized else words
        rows = []
        for candidate, references in self.segments(corpus, words, twice):
            numbers = {word: number for number, word in enumerate(candidate)}
            numbered = array("i", [numbers[word] for word in candidate])
            edits = min(
                self._edits(numbered, array("i", [numbers.get(word, -1) for word in reference]))
                for reference in references
            )
            rows.append((edits, sum(map(len, references)) * _PARTS // len(references)))
        return np.array(rows, np.int64).reshape(-1, 2)

    def _edits(self, candidate: "array[int]", reference: "array[int]") -> int:
        edits, trials = shifts.count_edits(candidate, reference)
        self.spend(trials * self.least_steps(len(candidate), len(reference)))
        return edits

    def figures(self, statistics: Ints) -> Figures:
        edits, length = statistics[:, 0], statistics[:, 1] / _PARTS
        rate = np.where(length > 0, ratio(edits, length), edits > 0)
        return {"score": 100 * rate, "edits": edits, "mean_reference_length": length}

    def signature(self) -> dict[str, object]:
        options = self.options
        return {
            "case": "mixed" if options.ter_case_sensitive else "lc",
            "tok": "tercom",
            "norm": options.ter_normalized,
            "punct": not options.ter_no_punct,
            "asian": options.ter_asian_support,
        }
