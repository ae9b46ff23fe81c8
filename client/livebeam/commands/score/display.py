"""Lays scores out for people, in plain text that reads the same in a terminal and in a file."""

from __future__ import annotations

import math
import shutil
import statistics
import unicodedata
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from livebeam.commands.reporting import one_line, printable

if TYPE_CHECKING:
    from livebeam.sdk.scoring import MetricScore, Scores, SegmentScores
    from livebeam.v1.scoring_pb2 import Explanation

Row = Sequence[str]
# The columns before a list of n-grams, such as "  1-grams  30/38  unmatched  ".
_NGRAM_MARGIN = 32


def table(rows: Sequence[Row], indent: str = "") -> str:
    """Rows of equal length in columns. A cell's control characters are shown, not obeyed."""
    cells = [[printable(one_line(cell)).replace("\t", " ") for cell in row] for row in rows]
    widths = [max(map(_columns, column)) for column in list(zip(*cells, strict=True))[:-1]]
    lines = []
    for *first, last in cells:
        padded = (cell + " " * (w - _columns(cell)) for cell, w in zip(first, widths, strict=True))
        lines.append((indent + "  ".join([*padded, last])).rstrip() + "\n")
    return "".join(lines)


def summary(scores: Scores, digits: int) -> str:
    """One system, with what each score was made from."""
    rows = [(name, cell(score, digits), _details(score)) for name, score in scores.items()]
    return table([("metric", _heading("score", next(iter(scores.values()))), ""), *rows])


def comparison(
    results: Sequence[Scores], digits: int, labels: Sequence[Row], last: Sequence[Row] = ()
) -> str:
    """A row for each system. `labels` has the first columns' headings, then each system's cells.

    `last` has any last columns likewise.
    """
    rows = [[_heading(name, score) for name, score in results[0].items()]]
    rows += [[cell(score, digits) for score in scores.values()] for scores in results]
    parts = zip(labels, rows, last or [()] * len(rows), strict=True)
    text = table([[*first, *middle, *end] for first, middle, end in parts])
    if any(score.p_value is not None for score in results[-1].values()):
        text += "\np is the chance of so large a difference from the first row by luck alone.\n"
    return text


def signatures(scores: Scores) -> str:
    return table([(name, score.signature) for name, score in scores.items()])


def cell(score: MetricScore, digits: int) -> str:
    text = f"{score.score:.{digits}f}"
    if score.interval is not None:
        text += f" [{score.interval.low:.{digits}f}, {score.interval.high:.{digits}f}]"
    if score.p_value is not None:
        text += f" p={score.p_value:.3g}"
    return text


def segment_list(scores: Scores, candidates: Sequence[str], digits: int) -> str:
    rows = [
        (
            str(segment.index + 1),
            *(cell(score, digits) for score in segment.values()),
            candidates[segment.index],
        )
        for segment in scores.segments
    ]
    return table([("segment", *scores, "candidate"), *rows])


def explained(segment: SegmentScores, digits: int) -> str:
    explanation = segment.explanation
    assert explanation is not None
    texts = [("candidate", explanation.candidate.text)]
    for number, reference in enumerate(explanation.references, 1):
        texts.append((f"reference {number}", reference.text if reference.tokens else "(absent)"))
    scores: dict[str, float | None] = {name: score.score for name, score in segment.items()}
    scores |= {"precision": segment.prf.precision, "recall": segment.prf.recall}
    blocks: list[Sequence[Row]] = [
        texts,
        [list(scores), [f"{score:.{digits}f}" for score in scores.values()]],
        [*_ngram_rows(explanation, segment.bleu)],
        [*_derivation(explanation, segment.bleu, digits)],
    ]
    return f"segment {segment.index + 1}\n" + "\n".join(table(b, "  ") for b in blocks if b)


def corpus_and_segments(corpus: MetricScore, segment: MetricScore) -> str:
    text = (
        "The corpus's BLEU is not the mean of its segments'. It first adds up their counts and\n"
        "lengths. So a long segment weighs more, one segment's extra words make up for another's\n"
        "missing ones, and only an order with no match anywhere is smoothed.\n"
    )
    if _setting(segment, "eff") != _setting(corpus, "eff"):
        text += (
            "A segment also leaves out the orders that it is too short for; the corpus does not.\n"
        )
    return text


def _derivation(explanation: Explanation, bleu: MetricScore, digits: int) -> Iterator[Row]:
    """From the counts to the score."""
    precisions, smoothed, left_out = [], [], []
    counts = zip(bleu.matches, bleu.totals, bleu.precisions, strict=True)
    for order, (matches, total, precision) in enumerate(counts, 1):
        if not (total or precision) and _setting(bleu, "eff") == "yes":
            left_out.append(order)
            continue
        precisions.append(precision)
        if not math.isclose(precision, 100 * matches / (total or 1)):
            smoothed.append(f"{order}-grams' {matches}/{total} as {precision:.{digits}f}")

    method = _setting(bleu, "smooth")
    if smoothed:
        yield "smoothing", f"{method} counts the {', '.join(smoothed)}"
    elif not bleu.matches[0]:
        yield "smoothing", "does not apply, since no word matches"
    else:
        yield "smoothing", "is off" if method == "none" else f"{method} changes nothing here"
    mean = statistics.geometric_mean(precisions) if precisions and all(precisions) else 0.0
    if precisions:
        product = " × ".join(f"{precision:.{digits}f}" for precision in precisions)
        text = f"({product})^(1/{len(precisions)}) = {mean:.{digits}f}"
        yield "geometric mean", text + (f"; too short for {left_out[0]}-grams" if left_out else "")
    yield "length", _length(explanation, bleu, digits)
    yield "bleu", f"{mean:.{digits}f} × {bleu.brevity_penalty:.3f} = {bleu.score:.{digits}f}"


def _setting(score: MetricScore, key: str) -> str:
    """A value in BLEU's signature, which may be abbreviated."""
    parts = dict(part.split(":", 1) for part in score.signature.split("|"))
    return parts.get(key) or parts[key[0]]


def _ngram_rows(explanation: Explanation, bleu: MetricScore) -> Iterator[Row]:
    from livebeam.v1.scoring_pb2 import NgramOutcome

    words = [token.text for token in explanation.candidate.tokens]
    groups: dict[tuple[int, int], list[str]] = {}
    for ngram in explanation.ngrams:
        text = " ".join(words[ngram.start : ngram.start + ngram.order])
        groups.setdefault((ngram.order, ngram.outcome), []).append(text)
    previous = 0
    for (order, outcome), ngrams in sorted(groups.items()):
        share = f"{bleu.matches[order - 1]}/{bleu.totals[order - 1]}"
        label = (f"{order}-grams", share) if order != previous else ("", "")
        name = NgramOutcome.Name(outcome).removeprefix("NGRAM_OUTCOME_").lower()
        first, *rest = _wrap(ngrams, shutil.get_terminal_size((100, 0)).columns - _NGRAM_MARGIN)
        yield (*label, name, first)
        yield from (("", "", "", line) for line in rest)
        previous = order


def _wrap(ngrams: Sequence[str], width: int) -> list[str]:
    """Lines that break only between n-grams."""
    lines = [ngrams[0]]
    for ngram in ngrams[1:]:
        if _columns(joined := f"{lines[-1]} | {ngram}") <= width:
            lines[-1] = joined
        else:
            lines.append(ngram)
    return lines


def _length(explanation: Explanation, bleu: MetricScore, digits: int) -> str:
    text = f"{bleu.candidate_length} against {bleu.reference_length}"
    if len(explanation.references) > 1:
        text += f" (reference {explanation.closest_reference + 1})"
    if bleu.brevity_penalty == 1:
        return f"{text}: no brevity penalty"
    cost = f"{explanation.length_cost:.{digits}f}"
    return f"{text}: a brevity penalty of {bleu.brevity_penalty:.3f} cost {cost} BLEU points"


def _heading(name: str, score: MetricScore) -> str:
    return f"{name} [95% interval]" if score.interval is not None else name


def _details(score: MetricScore) -> str:
    if score.brevity_penalty is not None:
        precisions = "/".join(f"{precision:.1f}" for precision in score.precisions)
        return (
            f"precisions {precisions}, brevity penalty {score.brevity_penalty:.3f}, "
            f"length {score.candidate_length} against {score.reference_length}"
        )
    if score.edits is not None:
        length = round(score.mean_reference_length or score.reference_length or 0, 1)
        return f"{score.edits} edits for {length:.12g} words of reference; lower is better"
    if score.precision is not None:
        return f"precision {score.precision:.1f}, recall {score.recall:.1f}"
    return f"{score.matches[0]} of {score.totals[0]} positions" if score.totals else ""


def _columns(text: str) -> int:
    """How wide a terminal shows it."""
    if text.isascii():
        return len(text)
    shown = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in shown)
