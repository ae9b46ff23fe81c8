"""N-best lists as rows for a reranker: tab-separated, or in Moses' format."""

from __future__ import annotations

import argparse
import re
import statistics
import unicodedata
from typing import TYPE_CHECKING, Literal, NamedTuple

from livebeam.commands.reporting import as_line, report, table_row

if TYPE_CHECKING:
    from collections.abc import Sequence

    from livebeam.v1.decoding_pb2 import Result

NBestFormat = Literal["short", "long", "moses"]


class NBestRow(NamedTuple):
    """One of a whole text's hypotheses."""

    text: str
    score: float
    log_probability: float
    tokens: int


def add_n_best_argument(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--n-best-format",
        choices=("short", "long", "moses"),
        help="write the n best as rows: long adds the log-probability and the token count",
    )


def segment_rows(result: Result, line: int, *, long: bool) -> str:
    rows = []
    for rank, one in enumerate(result.hypotheses, 1):
        more = (f"{one.log_probability:.4f}", len(one.tokens)) if long else ()
        place = line, result.segment.index + 1, rank
        rows.append(table_row(*place, f"{one.score:.4f}", *more, as_line(one.text, [result])))
    return "".join(rows)


def moses_rows(results: Sequence[Result], line: int) -> str:
    """results: all those of one line. Moses counts lines from 0, and escapes its separator."""
    rows = []
    for text, score, log_probability, tokens in entries_of(results):
        text = re.sub(r"\|{3,}", lambda bars: "&#124;" * len(bars[0]), as_line(text, results))
        features = f"logprob= {log_probability:.4f} tokens= {tokens}"
        rows.append(f"{line - 1} ||| {text} ||| {features} ||| {score:.4f}\n")
    return "".join(rows)


def entries_of(results: Sequence[Result]) -> list[NBestRow]:
    """The n best of a text of several segments. Rank r joins each segment's r-th, or its last."""
    entries = []
    for rank in range(max(len(result.hypotheses) for result in results)):
        parts = [result.hypotheses[: rank + 1][-1] for result in results]
        text, end = "", 0
        for result, part in zip(results, parts, strict=True):
            is_unspaced = result.segment.start == end and _is_wide(text[-1:])
            text += part.text if is_unspaced or not text else f" {part.text}"
            end = result.segment.end
        entries.append(
            NBestRow(
                text=text,
                score=statistics.fmean(part.score for part in parts),
                log_probability=sum(part.log_probability for part in parts),
                tokens=sum(len(part.tokens) for part in parts),
            )
        )
    return entries


def _is_wide(character: str) -> bool:
    return bool(character) and unicodedata.east_asian_width(character) in "WF"


class Shortfalls:
    """Says when results hold fewer hypotheses than were asked for: at once, and then in total.

    These warnings are not about a translation, so --strict does not count them.
    """

    def __init__(self, name: str = "") -> None:
        self._lead = f"warning: {name}: " if name else "warning: "
        self._segments = self._short = 0

    def add(self, result: Result, line: int | None) -> None:
        if not result.step_count:
            return  # it was blank, or copied
        self._segments += 1
        found, asked = len(result.hypotheses), result.search.n_best
        if found < asked:
            if not self._short:
                report(f"{self._lead}only {found} of {asked} hypotheses: {_cause(result)}", line)
            self._short += 1

    def close(self) -> None:
        if self._short > 1:
            share = f"{self._short} of {self._segments} segments"
            report(f"{self._lead}{share} have fewer hypotheses than --n-best")


def _cause(result: Result) -> str:
    search = result.search
    if search.temperature:
        return "the other samples could not meet the constraints"
    if search.beam_groups > 1:
        return "groups that find the same output count once; try a higher --diversity-penalty"
    if not search.exhaustive and (search.max_lag >= 0 or search.margin >= 0):
        remedy = "--preset off" if search.preset else "--max-lag off --margin off"
        return f"pruning dropped the others; {remedy} keeps them"
    return "the search ended before more had finished"
