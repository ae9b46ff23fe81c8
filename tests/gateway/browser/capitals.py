"""A model whose right answer a test can tell at sight: it writes its source in capitals."""

import numpy as np

LETTERS = ["<end>", *map(chr, range(32, 127)), "。", "好"]
IDS = {letter: index for index, letter in enumerate(LETTERS)}
# A word may also start with one of these, which gives it alternatives.
INITIALS = "QZ"


class Capitals:
    vocabulary = tuple(LETTERS)
    end_token = 0
    languages = ("en", "de")

    def tokenize(self, text):
        return [IDS.get(letter, IDS["?"]) for letter in text]

    def next_logits(self, source, outputs):
        text = (
            "".join(LETTERS[token] for token in source)
            .upper()
            .replace("。", ".")
            .replace("好", "A")
        )
        logits = np.full((len(outputs), len(LETTERS)), -np.inf)
        for row, output in zip(logits, outputs, strict=True):
            place = len(output)
            if place >= len(text):
                row[self.end_token] = 0
                continue
            if text[place].isalpha() and text[place - 1 : place] in ("", " "):
                row[[IDS[letter] for letter in INITIALS]] = -4
            row[IDS[text[place]]] = 0
        return logits


class FrenchCapitals(Capitals):
    languages = ("en", "fr")
