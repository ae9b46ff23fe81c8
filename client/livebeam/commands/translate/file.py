"""Translates a plain file's lines or paragraphs side by side, and writes them in order."""

from __future__ import annotations

import argparse
import os
import threading
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, NamedTuple

from livebeam.commands.connection import connect_async
from livebeam.commands.progress import LineTally
from livebeam.commands.reporting import as_line, json_line
from livebeam.commands.translate.destination import Destination
from livebeam.commands.translate.detecting import file_language
from livebeam.commands.translate.output import (
    Findings,
    Form,
    GlossaryWatch,
    NumberedText,
    table_rows,
)
from livebeam.files import every_line
from livebeam.sdk.blank import RESTRICTIONS, for_blank, refuses_blank
from livebeam.sdk.errors import LivebeamError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from livebeam import AsyncClient, StreamOptions, TranslateOptions
    from livebeam.v1.decoding_pb2 import Result

_MANY_LINES = 200


def translate_file(
    args: argparse.Namespace,
    options: TranslateOptions,
    streaming: StreamOptions,
    form: Form,
) -> int:
    by_paragraph = bool(options.get("paragraphs"))
    destination = Destination(args, options)
    lines = every_line(args.input, args.encoding)
    total = len(lines) if isinstance(lines, list) else None
    rest = iter(lines)
    done = destination.skip_done(rest, by_paragraph=by_paragraph)
    texts = _paragraphs(rest) if by_paragraph else rest
    is_typed = args.input == "-" and os.isatty(0)
    tally = LineTally(total, done=done, show_progress=not is_typed)

    async def translate(client: AsyncClient) -> None:
        async with client:
            job = _LinesJob(client, options, streaming, form, destination)
            sources = _as_they_arrive(texts) if total is None else texts
            await job.run(
                sources, args.concurrency, tally, lines if isinstance(lines, list) else []
            )
            if not done:  # or a term may have matched in the lines that are done
                job.glossary.close()

    with destination, connect_async(args) as client:
        import asyncio  # gRPC has loaded it by now, while the server was starting

        asyncio.run(translate(client))
        return destination.finish(tally.exit_code)


def _paragraphs(lines: Iterable[str]) -> Iterator[str]:
    """Each run of lines with text, and each blank line. A very long run is cut after a sentence."""
    run: list[str] = []
    for line in lines:
        if line.strip():
            run.append(line)
        if run and (not line.strip() or (len(run) >= _MANY_LINES and line.endswith("."))):
            yield "\n".join(run)
            run = []
        if not line.strip():
            yield line
    if run:
        yield "\n".join(run)


class _Done(NamedTuple):
    source: str
    output: str = ""
    results: Sequence[Result] = ()
    error: LivebeamError | None = None
    trace: str = ""


class _LinesJob:
    def __init__(
        self,
        client: AsyncClient,
        options: TranslateOptions,
        streaming: StreamOptions,
        form: Form,
        destination: Destination,
    ) -> None:
        self._destination = destination
        self._client = client
        self._options = options
        self._streaming = streaming
        self._form = form
        self._findings = Findings()
        self.glossary = GlossaryWatch(options)

    async def run(
        self,
        texts: Iterator[str] | AsyncIterator[str],
        concurrency: int | None,
        tally: LineTally,
        lines: Sequence[str],
    ) -> None:
        """lines: all of the file's, if they are at hand."""
        from livebeam.sdk.ordering import DEFAULT_CONCURRENCY, check_concurrency, in_order_async

        concurrency = DEFAULT_CONCURRENCY if concurrency is None else concurrency
        check_concurrency(concurrency)
        blank = await self._translate("")  # a bad option is one error, not one for each line
        if lines and blank.results and not self._options.get("likely_language"):
            likely = await file_language(self._client, lines, blank.results[0])
            self._options = {**self._options, "likely_language": likely}
            self._streaming = {**self._streaming, "likely_language": likely}
        outcomes = in_order_async(self._attempt, texts, concurrency, return_exceptions=False)
        with tally:
            async with aclosing(outcomes):
                async for done in outcomes:
                    assert isinstance(done, _Done)
                    self._destination.note(done.source)
                    if done.error:
                        tally.fail(done.error)
                        self._write_gap(done.source, done.error)
                    else:
                        self._write(done, tally.line)
                    for _ in range(done.source.count("\n") + 1):
                        tally.advance()
        self._findings.close()

    async def _attempt(self, text: str) -> _Done:
        try:
            return await self._translate(text)
        except LivebeamError as error:
            if error.field in RESTRICTIONS:  # which a blank text could not check
                raise
            return _Done(text, error=error)

    async def _translate(self, text: str) -> _Done:
        try:
            if text.strip() or not self._options.get("messages"):  # which it would answer
                return await self._request(text, self._options, self._streaming)
        except LivebeamError as error:
            if not refuses_blank(error):
                raise
        return await self._request(text, for_blank(self._options), for_blank(self._streaming))

    async def _request(
        self, text: str, options: TranslateOptions, streaming: StreamOptions
    ) -> _Done:
        if not (self._form.json or self._form.trace):
            translation = await self._client.translate(text, **options)
            output = translation.text
            if "\n" not in text:
                output = as_line(output, translation.results)
            return _Done(text, output + "\n", translation.results)
        async with self._client.stream(text, **streaming) as stream:
            updates = [update async for update in stream]
        results = [one.result for one in updates if one.result is not None]
        if self._form.json:
            return _Done(text, "".join(json_line(update.message) for update in updates), results)
        from livebeam.commands.translate.trace import TraceDrawing

        trace = "".join(map(TraceDrawing().text, updates))
        return _Done(text, stream.text + "\n", results, trace=trace)

    def _write(self, done: _Done, line: int) -> None:
        source = NumberedText(done.source, line)
        if self._form.is_table(self._options):
            self._destination.write(done.trace + table_rows(done.results, source, self._form))
        else:
            self._destination.write(done.trace + done.output)
        self.glossary.add(done.source, done.results)
        for result in done.results:
            self._findings.add(result, source.line_at(result.segment.start))

    def _write_gap(self, source: str, error: LivebeamError) -> None:
        """Holds a failed line's place, so that the later ones still match their sources."""
        if self._form.json:
            self._destination.write(json_line(error))
        elif not self._form.is_table(self._options):
            # A blank line among paragraphs would mislead --resume.
            self._destination.write(source + "\n" if self._options.get("paragraphs") else "\n")


async def _as_they_arrive(lines: Iterator[str]) -> AsyncIterator[str]:
    """Reads on a daemon thread: asyncio's own would make Ctrl-C wait for one more line."""
    import asyncio

    loop = asyncio.get_running_loop()
    arrived: asyncio.Queue[str | Exception | None] = asyncio.Queue()
    taken = threading.Semaphore(0)

    def hand_over(item: str | Exception | None) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(arrived.put_nowait, item)

    def read() -> None:
        try:
            for line in lines:
                hand_over(line)
                taken.acquire()
            hand_over(None)
        except Exception as error:
            hand_over(error)

    threading.Thread(target=read, daemon=True).start()
    while (item := await arrived.get()) is not None:
        if isinstance(item, Exception):
            raise item
        taken.release()
        yield item
