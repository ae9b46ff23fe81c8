"""Links a hypothesis's words to the text that they came from, through all that protection did."""

from collections.abc import Iterator, Sequence

from livebeam_server.pipelines.inputs.parts import Part
from livebeam_server.text.alignment import Attention, token_links, word_sources
from livebeam_server.text.annotation import Word
from livebeam_server.text.formats import Link, Span
from livebeam_server.text.words import WORD


def links_of(part: Part, token_texts: Sequence[str], attention: Attention) -> list[Link]:
    """token_texts: restored, so with the lead and the trail, which the model never saw."""
    protected, (start, end) = part.protected, part.sentence.span
    length = sum(map(len, token_texts))
    first, last = len(protected.lead), length - len(protected.trail)
    spans = [(start + a, start + b) for a, b in map(protected.locate, part.token_spans)]
    links = [
        Link((max(target[0], first), min(target[1], last)), source, weight)
        for target, source, weight in token_links(token_texts, attention, spans)
    ]
    links += _copied(protected.lead, 0, start)
    links += _copied(protected.trail, last, end - len(protected.trail))
    return links


def copied_links(part: Part) -> list[Link]:
    """For a part with nothing to translate. A glossary or a prefix may have changed its text."""
    text, sentence = part.protected.lead, part.sentence
    if text == sentence.text:
        return list(_copied(text, 0, sentence.span[0]))
    return [Link((0, len(text)), sentence.span)]


def with_sources(words: list[Word], links: Sequence[Link], part: Part) -> list[Word]:
    block, sentence = part.sentence
    sources = word_sources([(word.start, word.end) for word in words], links, block.text, sentence)
    return [
        word._replace(source=source and block.locate(source))
        for word, source in zip(words, sources, strict=True)
    ]


def _copied(text: str, target: int, source: int) -> Iterator[Link]:
    def moved(span: Span, by: int) -> Span:
        return span[0] + by, span[1] + by

    return (Link(moved(w.span(), target), moved(w.span(), source)) for w in WORD.finditer(text))
