"""A word-for-word translator, whose beam search picks the articles that agree with their nouns.

cd examples
livebeam translate --model custom_model:Dictionary "the cat sees the house"
"""

import numpy as np

WORDS = {"the": ["der", "die", "das"], "cat": ["Katze"], "house": ["Haus"], "sees": ["sieht"]}
ARTICLES = {"Katze": "die", "Haus": "das"}
NAMES = ["<end>", "?", *WORDS, *(word for words in WORDS.values() for word in words)]


class Dictionary:
    vocabulary = tuple(f" {name}" for name in NAMES)
    end_token = 0
    languages = ("en", "de")

    def tokenize(self, text: str) -> list[int]:
        return [NAMES.index(word if word in NAMES else "?") for word in text.split()]

    def next_logits(self, source: tuple[int, ...], outputs: list[tuple[int, ...]]) -> np.ndarray:
        logits = np.full((len(outputs), len(NAMES)), -np.inf)
        for row, output in zip(logits, outputs, strict=True):
            if len(output) >= len(source):
                row[self.end_token] = 0
                continue
            row[NAMES.index("?")] = -5
            previous = NAMES[output[-1]] if output else ""
            for word in WORDS.get(NAMES[source[len(output)]], []):
                row[NAMES.index(word)] = 0 if ARTICLES.get(word, previous) == previous else -5
        return logits
