"""What is said of a segment's result, besides its best text."""

from __future__ import annotations

import re
from bisect import bisect_left
from typing import TYPE_CHECKING

from livebeam.commands.reporting import one_line, report_warning, table_row

if TYPE_CHECKING:
    from livebeam.options import TranslateOptions
    from livebeam.v1.decoding_pb2 import Result

_ESCAPES = {ord(one): repr(one)[1:-1] for one in "\\\t\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"}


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


def as_line(text: str, result: Result) -> str:
    """Generated text keeps its line breaks and tabs, as escapes."""
    return text.translate(_ESCAPES) if result.text_options.generate else one_line(text)


def wants_n_best(options: TranslateOptions) -> bool:
    return (options.get("n_best") or 1) > 1


def wants_table(options: TranslateOptions) -> bool:
    return wants_n_best(options) or bool(options.get("alignments"))


def table_rows(result: Result, source: Source, options: TranslateOptions) -> str:
    """A row for each hypothesis or, with alignments, for each of its words."""
    rows = []
    segment = result.segment
    for rank, hypothesis in enumerate(result.hypotheses, 1):
        if not options.get("alignments"):
            place = source.line_at(segment.start), segment.index + 1, rank
            rows.append(
                table_row(*place, f"{hypothesis.score:.4f}", as_line(hypothesis.text, result))
            )
            continue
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

    def add(self, result: Result, line: int | None) -> None:
        from livebeam.v1.decoding_pb2 import STOP_REASON_BUDGET_SPENT

        for warning in result.warnings:
            report_warning(warning.message, line)
        if result.stop_reason == STOP_REASON_BUDGET_SPENT:
            report_warning("the best found, but not proven best: exhaustive_budget ran out", line)
