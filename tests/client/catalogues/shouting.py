"""A model that only puts its source in capitals. Its target language has three plural forms."""

import numpy as np

CHARACTERS = ["", *map(chr, range(32, 127)), *"éÉ’…"]


class Shouting:
    vocabulary, end_token, languages = CHARACTERS, 0, ("en", "ro")

    def tokenize(self, text):
        return [CHARACTERS.index(one) for one in text.upper()]

    def next_logits(self, source, outputs):
        logits = np.full((len(outputs), len(CHARACTERS)), -np.inf)
        for row, output in zip(logits, outputs, strict=True):
            row[source[len(output)] if len(output) < len(source) else 0] = 0
        return logits
