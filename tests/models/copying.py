"""Word-for-word models, which copy the words that they have no translation for."""

import re

import numpy as np

FRENCH = {"le": "the", "la": "the", "chat": "cat", "voit": "sees", "maison": "house"}
ENGLISH = {"the": "das", "cat": "Tier", "sees": "sieht", "house": "Haus"}
NAMES = ["<end>", "?", "!", "X1", "Hütte", "Ein", "ein", "kleines", *FRENCH, *ENGLISH]
NAMES += ENGLISH.values()


class _Copying:
    vocabulary = tuple(" " * name[0].isalpha() + name for name in NAMES)
    end_token = 0

    def tokenize(self, text):
        words = re.findall(r"\w+|\S", text)
        return [NAMES.index(word if word in NAMES else "?") for word in words]

    def next_logits(self, source, outputs):
        logits = np.full((len(outputs), len(NAMES)), -9.0)
        for row, output in zip(logits, outputs, strict=True):
            word = NAMES[source[len(output)]] if len(output) < len(source) else "<end>"
            row[NAMES.index(self.words.get(word, word))] = 0
        return logits


class IntoEnglish(_Copying):
    languages, words = ("fr", "en"), FRENCH


class IntoGerman(_Copying):
    languages, words = ("en", "de"), ENGLISH


class Shouting:
    """It only changes case, a character at a time."""

    languages, end_token = ("en", "de"), 0
    vocabulary = ("<end>", *map(chr, range(32, 127)), *"©¬")

    def tokenize(self, text):
        return [self.vocabulary.index(character) for character in text]

    def next_logits(self, source, outputs):
        logits = np.full((len(outputs), len(self.vocabulary)), -9.0)
        for row, output in zip(logits, outputs, strict=True):
            ended = len(output) >= len(source)
            letter = "<end>" if ended else self.vocabulary[source[len(output)]].upper()
            row[self.vocabulary.index(letter)] = 0
        return logits
