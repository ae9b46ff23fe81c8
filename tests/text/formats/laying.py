"""Translates a document with a stand-in for the model, as the server's front would."""

import re

from livebeam_server.text.formats import InputFormat, Link, read_blocks
from livebeam_server.text.words import WORD

_SENTENCE = re.compile(r"\S.*?(?:[.!?](?= |$)|(?=\s*$))")


def _spans(block):
    text = block.text
    for start, end in block.verbatim:
        text = text[:start] + "x" * (end - start) + text[end:]
    return [found.span() for found in _SENTENCE.finditer(text)]


def blocks_of(text, name="text", **options):
    return list(read_blocks(text, InputFormat[name.upper()], **options))


def sentences_of(text, name="text", **options):
    """What the model would see."""
    return [
        block.text[start:end]
        for block in blocks_of(text, name, **options)
        for start, end in _spans(block)
    ]


def unchanged(sentence):
    """A model gives its translation, and for each word the index of the word that it came from."""
    return sentence, range(len(WORD.findall(sentence)))


def saying(translation, *origins):
    return lambda sentence: (translation, origins)


def translate(text, name="text", model=unchanged, **options):
    output, position = [], 0
    for block in blocks_of(text, name, **options):
        for sentence in _spans(block):
            translation, origins = model(block.text[slice(*sentence)])
            sources = [word.span() for word in WORD.finditer(block.text, *sentence)]
            links = [
                Link(word.span(), sources[origin])
                for word, origin in zip(WORD.finditer(translation), origins, strict=False)
            ]
            start, end = block.span_in_source(sentence)
            assert position <= start < end
            output += block.copy((position, start)), block.lay_back(sentence, translation, links)[0]
            position = end
    return "".join(output) + text[position:]


def scrambling(random, alphabet="abcxyzäß"):
    """A model that writes any number of any words, and links them anywhere."""

    def model(sentence):
        count = len(WORD.findall(sentence))
        words = [
            "".join(random.choices(alphabet, k=random.randint(1, 5)))
            for _ in range(random.randint(1, 2 * count + 1))
        ]
        translation = " ".join(words)
        return translation, random.choices(range(count), k=len(translation))

    return model
