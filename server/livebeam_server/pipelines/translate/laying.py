"""Lays a translation back into its document, by the text that each of its words came from."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from livebeam_server.pipelines.output import Hypothesis
from livebeam_server.pipelines.translate.sentence import Sentence
from livebeam_server.text.alignment import Attention, token_links, word_sources
from livebeam_server.text.annotation import Word
from livebeam_server.text.formats import Laid, Link, Span
from livebeam_server.text.words import WORD


def links_of(sentence: Sentence, token_texts: Sequence[str], attention: Attention) -> list[Link]:
    """token_texts: restored, so with the lead and the trail, which the model never saw."""
    protected, (start, end) = sentence.protected, sentence.span
    length = sum(map(len, token_texts))
    first, last = len(protected.lead), length - len(protected.trail)
    spans = [(start + a, start + b) for a, b in map(protected.locate, sentence.token_spans)]
    links = [
        Link((max(target[0], first), min(target[1], last)), source, weight)
        for target, source, weight in token_links(token_texts, attention, spans)
    ]
    links += _copied(protected.lead, 0, start)
    links += _copied(protected.trail, last, end - len(protected.trail))
    return links


def laid_back(hypothesis: Hypothesis, sentence: Sentence, links: list[Link]) -> Hypothesis:
    """In the document's format. A tag goes with the token after it, or else with the last."""
    plain, texts = hypothesis.text, hypothesis.token_texts
    if sentence.wants_sources:
        hypothesis = hypothesis._replace(words=_with_sources(hypothesis.words, links, sentence))
    laid = sentence.block.lay_back(sentence.span, plain, links)
    if laid.text == plain:
        return hypothesis
    ends = [
        end and laid.place((end - 1, end))[1]
        if end < len(plain)
        else end - len(plain) + len(laid.text)
        for end in accumulate(map(len, texts))
    ]
    whole = laid.text + hypothesis.held_back
    return hypothesis._replace(
        text=laid.text,
        token_texts=[whole[start:end] for start, end in pairwise([0, *ends])],
        words=[_placed(word, laid) for word in hypothesis.words],
    )


def copied(sentence: Sentence) -> Hypothesis:
    """For a sentence with nothing to translate."""
    text = sentence.protected.lead
    words = [Word(*found.span(), 1.0) for found in WORD.finditer(text)]
    if sentence.wants_sources:
        words = _with_sources(words, _copied_links(sentence), sentence)
    laid = (
        _as_it_was(sentence)
        if text == sentence.text
        else sentence.block.lay_back(sentence.span, text)
    )
    words = [_placed(word, laid) for word in words]
    return Hypothesis(laid.text, 0.0, 0.0, False, [], [], [], words)


def _as_it_was(sentence: Sentence) -> Laid:
    block, offset, (start, end) = sentence.block, sentence.span[0], sentence.in_source
    text = block.copy((start, end))
    if len(text) != end - start:  # its lines have been joined
        return block.lay_back(sentence.span, sentence.text)

    def place(span: Span) -> Span:
        first, last = block.locate((offset + span[0], offset + span[1]))
        return first - start, last - start

    return Laid(text, place)


def _placed(word: Word, laid: Laid) -> Word:
    start, end = laid.place((word.start, word.end))
    return word._replace(start=start, end=end)


def _copied_links(sentence: Sentence) -> list[Link]:
    """A glossary or a prefix may have changed its text."""
    text = sentence.protected.lead
    if text == sentence.text:
        return list(_copied(text, 0, sentence.span[0]))
    return [Link((0, len(text)), sentence.span)]


def _with_sources(words: list[Word], links: Sequence[Link], sentence: Sentence) -> list[Word]:
    block, span = sentence.block, sentence.span
    sources = word_sources([(word.start, word.end) for word in words], links, block.text, span)
    return [
        word._replace(source=source and block.locate(source))
        for word, source in zip(words, sources, strict=True)
    ]


def _copied(text: str, target: int, source: int) -> Iterator[Link]:
    def moved(span: Span, by: int) -> Span:
        return span[0] + by, span[1] + by

    return (Link(moved(w.span(), target), moved(w.span(), source)) for w in WORD.finditer(text))
