"""Translates a file with markup as one text, and writes its lines as they become final."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from livebeam.commands.connection import connect
from livebeam.commands.progress import LineTally
from livebeam.commands.reporting import json_line, report
from livebeam.commands.translate.destination import Destination
from livebeam.commands.translate.output import (
    Findings,
    Form,
    GlossaryWatch,
    NumberedText,
    report_seed,
    table_rows,
)
from livebeam.files import read_document
from livebeam.sdk.blank import for_blank
from livebeam.sdk.errors import InvalidRequestError, LivebeamError

if TYPE_CHECKING:
    from collections.abc import Iterable

    from livebeam import StreamOptions, Update


def translate_document(args: argparse.Namespace, options: StreamOptions, form: Form) -> int:
    if form.trace or form.n_best == "moses":
        flag = "--detail trace without --json" if form.trace else "--n-best-format moses"
        raise InvalidRequestError(f"{flag} is for plain text, and this file has markup")
    text = read_document(args.input, args.encoding)
    # Any part of a document can bear on any other, so none may change.
    destination = Destination(args, {**options, "input": text})
    lines = iter(text.split("\n")[:-1])
    done = destination.skip_done(lines)
    for line in lines:
        destination.note(line)
    if not text.strip():
        options = for_blank(options)
    if not args.json:
        options = {**options, "detail": "settled"}

    source = NumberedText(text)
    if done:
        options = {**options, "start_offset": source.start_of(done + 1)}

    tally = LineTally(text.count("\n"), done=done)
    with destination, connect(args) as client, client.stream(text, **options) as stream:
        first = next(stream)
        # The first sentence may have begun in the lines that are done.
        repeated = max(done + 1 - source.line_at(first.segment.start), 0)
        job = _DocumentJob(source, options, tally, repeated, form, destination)
        with tally:
            try:
                job.take([first])
                job.take(stream)
            except LivebeamError:
                report(
                    f"stopped at line {tally.line}; the output is complete up to the line before"
                )
                raise
        job.findings.close()
        if not done:
            job.glossary.close()
        return destination.finish(tally.exit_code)


class _DocumentJob:
    def __init__(
        self,
        source: NumberedText,
        options: StreamOptions,
        tally: LineTally,
        repeated_lines: int,
        form: Form,
        destination: Destination,
    ) -> None:
        self._destination = destination
        self._source = source
        self._options = options
        self._repeated_lines = repeated_lines
        self._tally = tally
        self._form = form
        self._as_text = not form.json and not form.is_table(options)
        self._has_result = False
        self.findings = Findings()
        self.glossary = GlossaryWatch(options)
        self._open_line: list[str] = []

    def take(self, updates: Iterable[Update]) -> None:
        for update in updates:
            self._add_text(update.settled)
            if self._form.json:
                self._destination.write(json_line(update.message))
            if (result := update.result) is None:
                continue
            if self._form.is_table(self._options):
                self._destination.write(table_rows([result], self._source, self._form))
            if not self._has_result:  # at once, since --resume needs it
                report_seed(result, self._options)
                self._has_result = True
            self.glossary.add(
                self._source.text[result.segment.start : result.segment.end], [result]
            )
            self.findings.add(result, self._source.line_at(result.segment.start))

    def _add_text(self, settled: str) -> None:
        """Only whole lines are written, since --resume counts them."""
        *ends, rest = settled.split("\n")
        lines = []
        for end in ends:
            if self._repeated_lines:
                self._repeated_lines -= 1
            else:
                lines.append("".join(self._open_line) + end + "\n")
                self._tally.advance()
            self._open_line.clear()
        self._open_line.append(rest)
        if lines and self._as_text:
            self._destination.write("".join(lines))
