"""Word-for-word translators, so that a test knows what every track must say."""

import re

import numpy as np

WORDS = """we sold fifteen fifty cars to the city and then he she bought a house by river it was
small but they left dr smith home in spring""".split()  # noqa: SIM905
ENDINGS = {"it": "o", "ro": "u"}
_TOKEN = re.compile(r"\w+|[.,?]")


def translated(text, language="it"):
    return re.sub(r"\w+", lambda word: word[0].lower() + ENDINGS[language], text)


class Italian:
    languages = ("en", "it")
    end_token = 0

    def __init__(self):
        written = [translated(word, self.languages[1]) for word in WORDS]
        self.vocabulary = ["", " ?", ".", ",", *(f" {word}" for word in WORDS + written)]
        self._tokens = {piece.strip(): token for token, piece in enumerate(self.vocabulary)}

    def tokenize(self, text):
        return [self._tokens.get(word.lower(), 1) for word in _TOKEN.findall(text)]

    def next_logits(self, source, outputs):
        wanted = [token + len(WORDS) * (token > 3) for token in source] + [self.end_token]
        logits = np.full((len(outputs), len(self.vocabulary)), -30.0)
        for row, output in zip(logits, outputs, strict=True):
            row[wanted[min(len(output), len(source))]] = 0
        return logits


class Romanian(Italian):
    languages = ("en", "ro")
