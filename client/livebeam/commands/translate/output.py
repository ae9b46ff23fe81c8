"""What is said of a segment's result, besides its best text."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from livebeam.commands.reporting import report_warning, table_row

if TYPE_CHECKING:
    from livebeam.options import TranslateOptions
    from livebeam.v1.decoding_pb2 import Result


def wants_n_best(options: TranslateOptions) -> bool:
    return (options.get("n_best") or 1) > 1


def n_best_rows(results: Iterable[Result], line: int) -> str:
    """Line, segment, rank, score and text, all counted from 1."""
    return "".join(
        table_row(line, result.segment.index + 1, rank, f"{hypothesis.score:.4f}", hypothesis.text)
        for result in results
        for rank, hypothesis in enumerate(result.hypotheses, 1)
    )


class Findings:
    """Reports what the results of one input warn of."""

    def add(self, result: Result, line: int | None) -> None:
        from livebeam.v1.decoding_pb2 import STOP_REASON_BUDGET_SPENT

        for warning in result.warnings:
            report_warning(warning.message, line)
        if result.stop_reason == STOP_REASON_BUDGET_SPENT:
            report_warning("the best found, but not proven best: exhaustive_budget ran out", line)
