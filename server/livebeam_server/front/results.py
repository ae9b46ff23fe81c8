"""Turns the tokens that a search found into a result that people can read."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from livebeam_server.common.errors import quoted
from livebeam_server.engine.messages import Found
from livebeam_server.front.document import Part
from livebeam_server.front.handle import Engine
from livebeam_server.front.lane import Lane
from livebeam_server.search.reports import Finished, StopReason
from livebeam_server.text.annotation import Word, token_texts, words_of
from livebeam_server.text.holding import shown_length


class WarningKind(IntEnum):
    """Numbered as in the proto."""

    TRUNCATED = 1
    UNREADABLE_CHARACTERS = 2
    DIVIDED = 3
    UNKNOWN_OUTPUT = 4


class ResultWarning(NamedTuple):
    kind: WarningKind
    message: str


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


async def result_of(part: Part, found: Found, lane: Lane) -> Result:
    hypotheses = []
    for rank, finished in enumerate(found.hypotheses):
        await lane.pause()
        hypothesis = _readable(finished, part, lane.engine)
        if found.required_lengths:
            hypothesis = _held_back(hypothesis, part, found.required_lengths[rank])
        hypotheses.append(hypothesis)
    return Result(
        hypotheses=hypotheses,
        stop_reason=found.stop_reason,
        source_tokens=part.segment.source.cost,
        steps=found.steps,
        rows=found.rows,
        queue_seconds=found.queue_seconds,
        search_seconds=found.search_seconds,
        warnings=_warnings(hypotheses[0], part, lane.engine.tokenizer.unknown_token),
    )


def _readable(finished: Finished, part: Part, engine: Engine) -> Hypothesis:
    card, pieces, tokens = engine.ready.card, engine.tokenizer.pieces, finished.tokens
    # A model may have more logits than its tokenizer has tokens.
    texts = token_texts(pieces[token] if token < len(pieces) else b"" for token in tokens)
    cut_short = card.forced_end is not None and finished.length == part.segment.options.max_tokens
    return Hypothesis(
        text="".join(texts),
        score=finished.score,
        log_prob=finished.log_prob,
        truncated=cut_short or tokens[-1] not in card.end_tokens,
        tokens=tokens,
        token_texts=texts,
        token_log_probs=finished.token_log_probs,
        words=words_of(texts, finished.token_log_probs),
    )


def _held_back(hypothesis: Hypothesis, part: Part, required_length: int) -> Hypothesis:
    text, words = hypothesis.text, hypothesis.words
    end = shown_length(text, words, part.text, part.segment.steering.previous)
    if end < required_length:  # nothing that a constraint asked for is held back
        end = next((word.end for word in words if word.end >= required_length), len(text))
    words = [word._replace(end=min(word.end, end)) for word in words if word.start < end]
    return hypothesis._replace(text=text[:end], words=words)


def _warnings(best: Hypothesis, part: Part, unknown_token: int | None) -> list[ResultWarning]:
    warnings = []
    if best.truncated and part.segment.given_output is None:
        message = f"the output was cut at max_tokens ({part.segment.options.max_tokens})"
        warnings.append(ResultWarning(WarningKind.TRUNCATED, message))
    if unreadable := "".join(dict.fromkeys(part.unreadable.replace(" ", ""))):
        message = f"the model cannot read these characters of the source: {quoted(unreadable)}"
        warnings.append(ResultWarning(WarningKind.UNREADABLE_CHARACTERS, message))
    if unknown_token is not None and unknown_token in best.tokens:
        message = _gap(best, best.tokens.index(unknown_token))
        warnings.append(ResultWarning(WarningKind.UNKNOWN_OUTPUT, message))
    if part.divided:
        message = "a sentence was too long for the model, and was translated in parts"
        warnings.append(ResultWarning(WarningKind.DIVIDED, message))
    return warnings


def _gap(hypothesis: Hypothesis, at: int) -> str:
    before, after = "".join(hypothesis.token_texts[:at]), "".join(hypothesis.token_texts[at:])
    word = f"{before.rpartition(' ')[2][-20:]}_{after.partition(' ')[0][:20]}"
    return (
        f"the model cannot spell something at {quoted(word)}, and left it out;"
        " ban_unknown makes it find other words"
    )
