"""Reads what an engine writes for one segment: settled text and tails, a trace, and a result."""

from dataclasses import dataclass, field
from itertools import accumulate
from os.path import commonprefix
from typing import NamedTuple

from livebeam_server.common.errors import ResultWarning, WarningKind, quoted
from livebeam_server.engine.messages import Found, Progress, Segment
from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.pipelines.engines.mailbox import Mailbox
from livebeam_server.search.reports import Fate, Finished, Stopped, StopReason, Traced
from livebeam_server.text.annotation import Word, respelled, token_texts, words_of
from livebeam_server.text.formats import Span
from livebeam_server.text.settling import MOST_HELD_WORDS, Settler, shown_length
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
    stop: str = ""
    choice_index: int | None = None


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
    detected: tuple[str, float, float] | None = None  # as in detected_in, for a text too
    english: str = ""  # the segment as a pivot's first model translated it


class ShownStep(NamedTuple):
    step: int
    candidates: list[Traced]
    texts: list[str]  # what each candidate's token adds


class SegmentOutput:
    """It takes the model's text as it stands. Each pipeline overrides what it words differently."""

    def __init__(self, segment: Segment | None, span: Span, lane: Lane) -> None:
        """segment: None if there is nothing to search. span: in the call's text."""
        self.segment, self.span, self.lane = segment, span, lane
        self.mailbox: Mailbox | None = None
        self.warnings: list[ResultWarning] = []  # of its markup, besides those of its result
        self.shown_length = 0  # of the text that `advance` has settled
        is_growing = segment and segment.steering.source_incomplete
        self._settler = Settler(MOST_HELD_WORDS if is_growing else 0)
        self._traced: list[tuple[bytes, str]] = []  # the last step's candidates, and as shown

    async def submit(self) -> None:
        if self.segment:
            self.mailbox = await self.lane.submit(self.segment)

    async def started(self) -> "SegmentOutput":
        """The output to read. That is another one if its source has to be searched for first."""
        return self

    def cancel(self) -> None:
        if self.mailbox:
            self.lane.cancel(self.mailbox)

    def gap_before(self, position: int, last_character: str) -> str:
        """Given where the last segment ended in the text, and how its output ended."""
        return ""

    def advance(self, progress: Progress) -> tuple[str, list[str]]:
        """The newly settled text, and each hypothesis's tail."""
        texts, certain = self._starts([shown.text for shown in progress.beam])
        settled, tails = self._settler.advance(texts, certain if progress.settles else 0)
        settled = settled and self._laid(settled)
        self.shown_length += len(settled)
        return settled, tails

    def trace(self, last_step: int) -> list[ShownStep]:
        shown = []
        for step, candidates in self.mailbox.trace_up_to(last_step) if self.mailbox else ():
            outputs, added = [], []
            for one in candidates:
                output, before = self._traced[one.parent] if one.parent >= 0 else (b"", "")
                output += one.piece
                text = self._traced_text(output, whole=one.fate == Fate.FINISHED)
                outputs.append((output, text))
                added.append(text[len(commonprefix([before, text])) :])  # noqa: RUF071
            self._traced = outputs
            shown.append(ShownStep(step, candidates, added))
        return shown

    async def result(self) -> Result:
        """Raises the error that its search ended with, if it did."""
        assert self.mailbox
        return await self.read(await self.mailbox.found())

    async def read(self, found: Found) -> Result:
        assert self.segment
        result = Result(
            hypotheses=[],
            stop_reason=found.stop_reason,
            source_tokens=self.segment.input_tokens,
            steps=found.steps,
            rows=found.rows,
            queue_seconds=found.queue_seconds,
            search_seconds=found.search_seconds,
        )
        for rank, finished in enumerate(found.hypotheses):
            stopped = found.stops[rank] if found.stops else None
            written = await self._token_texts(finished.tokens, self._pieces(finished, stopped))
            if found.choices:  # as it was given, whatever the tokenizer made of it
                index, text = found.choices[rank]
                hypothesis = self._hypothesis(found, rank, respelled(written, text))
                hypothesis = hypothesis._replace(choice_index=index)
            else:
                hypothesis = self._hypothesis(found, rank, written)
            if stopped:
                hypothesis = hypothesis._replace(stop=stopped.string, truncated=False)
            result.hypotheses.append(hypothesis)
            if not rank:
                unknown = self.lane.engine.tokenizer.unknown_token
                pairs = zip(finished.tokens, written, strict=True)
                output = "".join(text or GAP * (token == unknown) for token, text in pairs)
                warnings = self._warnings(output, truncated=result.hypotheses[0].truncated)
                result.warnings = sorted(warnings, key=lambda warning: warning.kind)
        return result

    def _starts(self, outputs: list[bytes]) -> tuple[list[str], int]:
        """Unfinished outputs, and how much of their start will not change, however they go on."""
        texts = [output.decode(errors="ignore").lstrip() for output in outputs]
        return texts, min(map(len, texts), default=0)

    def _traced_text(self, output: bytes, *, whole: bool) -> str:
        text = self._starts([output])[0][0]
        return text.rstrip() if whole else text

    def _laid(self, settled: str) -> str:
        """Newly settled words, as the stream has them."""
        return settled

    def _pieces(self, finished: Finished, stopped: Stopped | None) -> list[bytes]:
        """What each token adds, up to the stop string."""
        # A model may have more logits than its tokenizer has tokens.
        known = self.lane.engine.tokenizer.pieces
        pieces = [known[token] if token < len(known) else b"" for token in finished.tokens]
        if not stopped:
            return pieces
        starts = zip(pieces, accumulate(map(len, pieces), initial=0), strict=False)
        return [piece[: max(stopped.length - start, 0)] for piece, start in starts]

    async def _token_texts(self, tokens: list[int], pieces: list[bytes]) -> list[str]:
        return token_texts(pieces)

    def _hypothesis(self, found: Found, rank: int, texts: list[str]) -> Hypothesis:
        finished = found.hypotheses[rank]
        return Hypothesis(
            text="".join(texts),
            score=finished.score,
            log_prob=finished.log_prob,
            truncated=self._is_truncated(finished),
            tokens=finished.tokens,
            token_texts=texts,
            token_log_probs=finished.token_log_probs,
            words=words_of(texts, finished.token_log_probs),
        )

    def _is_truncated(self, finished: Finished) -> bool:
        assert self.segment
        card, most = self.lane.engine.ready.card, self.segment.options.max_tokens
        forces_end = card.forced_end is not None and not self.segment.steering.restriction
        was_forced = forces_end and finished.length == most
        return was_forced or finished.tokens[-1] not in card.end_tokens

    def _warnings(self, output: str, *, truncated: bool) -> list[ResultWarning]:
        """output: as the model wrote it, with a GAP for each unknown token that is left."""
        assert self.segment
        warnings, is_given = [], self.segment.given_output is not None
        if truncated and not is_given:
            message = f"the output was cut at max_tokens ({self.segment.options.max_tokens})"
            warnings.append(ResultWarning(WarningKind.TRUNCATED, message))
        if GAP in output:
            is_given |= bool(self.segment.steering.restriction)
            before, _, after = output.partition(GAP)
            before, after = before.rpartition(" ")[2], after.partition(" ")[0].replace(GAP, "")
            word = quoted(f"{before[-20:]}_{after[:20]}")
            given = "the likelihood is that of its unknown token there"
            advice = given if is_given else self._advice_on_gaps()
            message = f"the model cannot spell something at {word}, and left it out; {advice}"
            warnings.append(ResultWarning(WarningKind.UNKNOWN_OUTPUT, message))
        return warnings

    def _advice_on_gaps(self) -> str:
        return "ban_unknown makes it find other words"


def held_back(
    hypothesis: Hypothesis, source: str, previous: str, required_length: int
) -> Hypothesis:
    """For a source that is still growing."""
    text, words = hypothesis.text, hypothesis.words
    end = shown_length(text, words, source, previous)
    if end < required_length:  # nothing that a constraint asked for is held back
        end = next((word.end for word in words if word.end >= required_length), len(text))
    words = [word._replace(end=min(word.end, end)) for word in words if word.start < end]
    return hypothesis._replace(text=text[:end], words=words, held_back=text[end:])
