"""What is said of a segment's result, besides its best text."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple, cast

from livebeam.commands.n_best import NBestFormat, Shortfalls, moses_rows, segment_rows
from livebeam.commands.reporting import report, report_warning, table_row

if TYPE_CHECKING:
    from livebeam.sdk.options import TranslateOptions
    from livebeam.v1.decoding_pb2 import Result


_WORD = re.compile(r"\w+")
_MOST_WORDS = 100_000


class Form(NamedTuple):
    """What the flags ask of the output, beyond the request's own options."""

    json: bool = False
    n_best: NBestFormat | None = None
    trace: bool = False  # it is drawn before the translation

    def is_table(self, options: TranslateOptions) -> bool:
        return not self.json and bool(self.n_best or wants_table(options))


class NumberedText:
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


def table_rows(results: Sequence[Result], source: NumberedText, form: Form) -> str:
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


def _alignment_rows(result: Result, source: NumberedText) -> str:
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
        self._detected = {"", "en"}  # English is what most expect

    def add(self, result: Result, line: int | None) -> None:
        from livebeam.v1.decoding_pb2 import STOP_REASON_BUDGET_SPENT

        if result.language not in self._detected and result.text_options.model:
            self._detected.add(result.language)
            report(
                f"detected {result.language}, with probability {result.language_probability:.2f}"
            )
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


class GlossaryWatch:
    def __init__(self, options: TranslateOptions) -> None:
        # Empty once a term has matched.
        self._entries = cast("list[tuple[str, str]]", options.get("glossary") or [])
        self._words: set[str] = set()

    def add(self, source: str, results: Iterable[Result]) -> None:
        if any(result.glossary_terms for result in results):
            self._entries = []
        if self._entries and len(self._words) < _MOST_WORDS:
            self._words.update(_WORD.findall(source.lower()))

    def close(self) -> None:
        if not (self._entries and self._words):
            return
        targets = (target for _, target in self._entries if _WORD.search(target))
        cause = "a term must stand as whole words, in the same form and language as in the text"
        if found := next(filter(self._is_in_text, targets), None):
            cause = f"the text has its target {found!r}, so its columns may be swapped"
        report_warning(f"no term of the glossary matched; {cause}")

    def _is_in_text(self, term: str) -> bool:
        return self._words.issuperset(_WORD.findall(term.lower()))
