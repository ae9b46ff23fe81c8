"""What is said of a segment's result, besides its best text."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from livebeam.commands.n_best import NBestFormat, Shortfalls, moses_rows, segment_rows
from livebeam.commands.reporting import report, report_warning, table_row

if TYPE_CHECKING:
    from livebeam.sdk.options import TranslateOptions
    from livebeam.v1.decoding_pb2 import Result


class Form(NamedTuple):
    """What the flags ask of the output, beyond the request's own options."""

    json: bool = False
    n_best: NBestFormat | None = None
    trace: bool = False  # it is drawn before the translation

    def is_table(self, options: TranslateOptions) -> bool:
        return not self.json and bool(self.n_best or wants_table(options))


class Source:
    """A text that was sent in one request, and the number of its first line."""

    def __init__(self, text: str, first_line: int = 1) -> None:
        self.text = text
        self._first_line = first_line
        self._breaks = [found.start() for found in re.finditer("\n", text)]

    def line_at(self, offset: int) -> int:
        return self._first_line + bisect_left(self._breaks, offset)

    def start_of(self, line: int) -> int:
        before = line - self._first_line
        return self._breaks[before - 1] + 1 if before else 0


def wants_n_best(options: TranslateOptions) -> bool:
    return (options.get("n_best") or 1) > 1


def wants_table(options: TranslateOptions) -> bool:
    return wants_n_best(options) or bool(options.get("alignments"))


def table_rows(results: Sequence[Result], source: Source, form: Form) -> str:
    """A row for each hypothesis or, with alignments, for each of its words."""
    rows = []
    for line, own in groupby(results, lambda result: source.line_at(result.segment.start)):
        if form.n_best == "moses":
            rows.append(moses_rows(list(own), line))
        elif results[0].text_options.alignments:
            rows += [_alignment_rows(result, source) for result in own]
        else:
            rows += [segment_rows(result, line, long=form.n_best == "long") for result in own]
    return "".join(rows)


def _alignment_rows(result: Result, source: Source) -> str:
    rows = []
    segment = result.segment
    for rank, hypothesis in enumerate(result.hypotheses, 1):
        for word in hypothesis.words:
            start, end = word.source.start, word.source.end
            line = source.line_at(start if end else segment.start)  # a model may give no source
            column = max(start - source.start_of(line), 0)
            place = line, segment.index + 1, rank
            origin = source.text[start:end], column, column + end - start
            rows.append(table_row(*place, word.text, *origin))
    return "".join(rows)


class Findings:
    """Reports what the results of one input warn of."""

    def __init__(self) -> None:
        self._shortfalls = Shortfalls()
        self._has_told_of_pivot = False

    def add(self, result: Result, line: int | None) -> None:
        from livebeam.v1.decoding_pb2 import STOP_REASON_BUDGET_SPENT

        if result.HasField("pivot") and not self._has_told_of_pivot:
            self._has_told_of_pivot = True
            models = f"{result.pivot.model}, then {result.text_options.model}"
            report(f"no one model has these languages, so this goes through English: {models}")
        for warning in result.warnings:
            report_warning(warning.message, line)
        if result.stop_reason == STOP_REASON_BUDGET_SPENT:
            report_warning("the best found, but not proven best: exhaustive_budget ran out", line)
        self._shortfalls.add(result, line)

    def close(self) -> None:
        self._shortfalls.close()


def report_seed(result: Result, options: TranslateOptions) -> None:
    """Where the server chose it."""
    if result.search.temperature and options.get("seed") in (None, "off", -1):
        report(f"sampled with --seed {result.search.seed}")
