"""Turns the tokens that a search found into a result that people can read."""

from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

from livebeam_server.common.errors import RequestError, ResultWarning
from livebeam_server.engine.messages import Found
from livebeam_server.models.card import Card
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.engines.mailbox import Mailbox
from livebeam_server.pipelines.inputs.parts import Part
from livebeam_server.pipelines.outputs.filling import Filling
from livebeam_server.pipelines.outputs.linking import copied_links, links_of, with_sources
from livebeam_server.pipelines.outputs.warnings import output_warnings, source_warnings
from livebeam_server.pipelines.outputs.wording import Wording
from livebeam_server.pipelines.transcribe.hearing import HeardWord, detected_in, heard_words
from livebeam_server.search.reports import Finished, StopReason
from livebeam_server.text.annotation import Word, words_of
from livebeam_server.text.formats import Laid, Link, Span
from livebeam_server.text.holding import shown_length
from livebeam_server.text.words import WORD
from livebeam_server.tokenizers import GAP


class Hypothesis(NamedTuple):
    """A finished one."""

    text: str
    score: float
    log_prob: float
    truncated: bool
    tokens: list[int]
    token_texts: list[str]
    token_log_probs: list[float]
    words: list[Word]
    held_back: str = ""


@dataclass(slots=True)
class Result:
    hypotheses: list[Hypothesis]  # best first
    stop_reason: StopReason
    source_tokens: int = 0
    steps: int = 0
    rows: int = 0
    queue_seconds: float = 0.0
    search_seconds: float = 0.0
    warnings: list[ResultWarning] = field(default_factory=list)
    glossary_terms: list[str] = field(default_factory=list)
    detected: tuple[str, float, float] | None = None  # for audio: see detected_in
    english: str = ""  # the segment as a pivot's first model translated it


async def awaited_result(part: Part, mailbox: Mailbox, lane: Lane) -> Result:
    """Raises the error that its search ended with, if it did, in the user's own words."""
    if isinstance(outcome := await mailbox.closed(), RequestError):
        raise Wording(part, lane.engine.tokenizer).explained(outcome)
    return await result_of(part, outcome, lane)


async def result_of(part: Part, found: Found, lane: Lane) -> Result:
    assert part.segment
    tokenizer = lane.engine.tokenizer
    wording = Wording(part, tokenizer)
    filling = Filling(part.segment, wording.filler, lane)
    hypotheses, warnings = [], list(source_warnings(part))
    for rank, finished in enumerate(found.hypotheses):
        await lane.pause()
        written = wording.token_texts(finished.tokens)
        if GAP in written:
            written = await filling.filled(finished.tokens, written)
        hypothesis = _readable(finished, wording.restored(written), part, lane.engine.ready.card)
        if not rank:
            output = "".join(
                text or GAP * (token == tokenizer.unknown_token)
                for token, text in zip(finished.tokens, written, strict=True)
            )
            warnings += output_warnings(part, output, truncated=hypothesis.truncated)
        if found.required_lengths:
            required = wording.length_of(written, found.required_lengths[rank])
            hypothesis = _held_back(hypothesis, part, required)
        if found.times:
            hypothesis = _timed(hypothesis, heard_words(lane.engine, finished, found.times[rank]))
        links = []
        if found.attention:
            await lane.pause()
            links = links_of(part, hypothesis.token_texts, found.attention[rank])
            await lane.pause()
        hypotheses.append(_laid_back(hypothesis, part, links))
    return Result(
        hypotheses=hypotheses,
        stop_reason=found.stop_reason,
        source_tokens=part.segment.input_tokens,
        steps=found.steps,
        rows=found.rows,
        queue_seconds=found.queue_seconds,
        search_seconds=found.search_seconds,
        warnings=sorted(warnings, key=lambda warning: warning.kind),
        glossary_terms=_terms(part),
        detected=found.detected and detected_in(lane.engine, found),
    )


def copied_result(part: Part) -> Result:
    """For a part with nothing to translate."""
    text, (block, span) = part.protected.lead, part.sentence
    words = [Word(*found.span(), 1.0) for found in WORD.finditer(text)]
    if part.wants_sources:
        words = with_sources(words, copied_links(part), part)
    laid = _as_it_was(part) if text == part.sentence.text else block.lay_back(span, text)
    text, words = laid.text, [_placed(word, laid) for word in words]
    return Result(
        hypotheses=[Hypothesis(text, 0.0, 0.0, False, [], [], [], words)],
        stop_reason=StopReason.COPIED,
        warnings=list(source_warnings(part)),
        glossary_terms=_terms(part),
    )


def _as_it_was(part: Part) -> Laid:
    (block, (offset, _)), (start, end) = part.sentence, part.sentence.in_source
    text = block.copy((start, end))
    if len(text) != end - start:  # its lines have been joined
        return block.lay_back(part.sentence.span, part.sentence.text)

    def place(span: Span) -> Span:
        first, last = block.locate((offset + span[0], offset + span[1]))
        return first - start, last - start

    return Laid(text, place)


def _placed(word: Word, laid: Laid) -> Word:
    start, end = laid.place((word.start, word.end))
    return word._replace(start=start, end=end)


def _terms(part: Part) -> list[str]:
    return list(dict.fromkeys(term.source for term in part.protected.terms))


def _readable(finished: Finished, texts: list[str], part: Part, card: Card) -> Hypothesis:
    assert part.segment
    cut_short = card.forced_end is not None and finished.length == part.segment.options.max_tokens
    return Hypothesis(
        text="".join(texts),
        score=finished.score,
        log_prob=finished.log_prob,
        truncated=cut_short or finished.tokens[-1] not in card.end_tokens,
        tokens=finished.tokens,
        token_texts=texts,
        token_log_probs=finished.token_log_probs,
        words=words_of(texts, finished.token_log_probs),
    )


def _timed(hypothesis: Hypothesis, heard: list[HeardWord]) -> Hypothesis:
    """Each word gets the times of the heard word that it is in. Punctuation that stands alone, and
    characters that share a token, are in the same one as a neighbour."""
    whole = "".join(word.text for word in heard)
    ends = list(
        accumulate((len(one.text) for one in heard), initial=len(whole.lstrip()) - len(whole))
    )
    within = (heard[bisect_right(ends, word.start) - 1] for word in hypothesis.words)
    words = zip(hypothesis.words, within, strict=True)
    return hypothesis._replace(
        words=[word._replace(seconds=(at.start, at.end)) for word, at in words]
    )


def _held_back(hypothesis: Hypothesis, part: Part, required_length: int) -> Hypothesis:
    text, words = hypothesis.text, hypothesis.words
    end = shown_length(text, words, part.sentence.text, part.steering.previous)
    if end < required_length:  # nothing that a constraint asked for is held back
        end = next((word.end for word in words if word.end >= required_length), len(text))
    words = [word._replace(end=min(word.end, end)) for word in words if word.start < end]
    return hypothesis._replace(text=text[:end], words=words, held_back=text[end:])


def _laid_back(hypothesis: Hypothesis, part: Part, links: list[Link]) -> Hypothesis:
    """In the document's format. A tag goes with the token after it, or else with the last."""
    plain, texts = hypothesis.text, hypothesis.token_texts
    if part.wants_sources:
        hypothesis = hypothesis._replace(words=with_sources(hypothesis.words, links, part))
    laid = part.sentence.block.lay_back(part.sentence.span, plain, links)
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
