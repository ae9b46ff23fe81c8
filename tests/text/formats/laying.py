"""Translates a document with a stand-in for the model, as the server's front would."""

import re

from livebeam_server.text.formats import InputFormat, Link, read
from livebeam_server.text.words import WORD

_SENTENCE = re.compile(r"\S.*?(?:[.!?](?= |$)|(?=\s*$))")


def _spans(block):
    text = block.text
    for start, end in block.verbatim:
        text = text[:start] + "x" * (end - start) + text[end:]
    return [found.span() for found in _SENTENCE.finditer(text)]


def reading_of(text, name="text", languages=("en", "de"), **options):
    return read(text, InputFormat[name.upper()], languages=languages, **options)


def blocks_of(text, name="text", **options):
    return reading_of(text, name, **options).blocks


def warnings_of(text, name="text", **options):
    return list(reading_of(text, name, **options).omissions.values())


def _sentences(reading):
    """With where each is in the source. One that holds others comes after them."""
    blocks = [*reading.blocks, *reading.asides]
    found = [
        (block.span_in_source(span), block, span) for block in blocks for span in _spans(block)
    ]
    return sorted(found, key=lambda one: (one[0][1], -one[0][0]))


def sentences_of(text, name="text", **options):
    """What the model would see."""
    reading = reading_of(text, name, **options)
    return [block.text[start:end] for _, block, (start, end) in _sentences(reading)]


def shouting(sentence):
    """It only changes case."""
    return sentence.upper(), range(len(WORD.findall(sentence)))


def unchanged(sentence):
    """A model gives its translation, and for each word the index of the word that it came from."""
    return sentence, range(len(WORD.findall(sentence)))


def saying(translation, *origins):
    return lambda sentence: (translation, origins)


def _run(model, block, sentence):
    """As protection does, it hides what is verbatim from the model."""
    text = block.text[slice(*sentence)]
    translation, origins = model(text)
    if model is shouting:
        letters = [one.upper() for one in block.text]
        for start, end in block.verbatim:
            letters[start:end] = block.text[start:end]
        translation = "".join(letters[slice(*sentence)])
    sources = [word.span() for word in WORD.finditer(block.text, *sentence)]
    words = zip(WORD.finditer(translation), origins, strict=False)
    return translation, [Link(word.span(), sources[origin]) for word, origin in words]


def translate(text, name="text", model=unchanged, **options):
    reading, done = reading_of(text, name, **options), []
    for span, block, sentence in _sentences(reading):
        while done and done[-1][0][0] >= span[0]:
            reading.replace(*done.pop()[:2])
        done.append((span, block.lay_back(sentence, *_run(model, block, sentence)).text, block))
    output, position = [], 0
    for (start, end), laid, block in done:
        assert position <= start < end
        output += block.copy((position, start)), laid
        position = end
    return "".join(output) + reading.copy((position, len(text)))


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
