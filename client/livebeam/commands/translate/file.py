"""Translates a file's lines side by side, and writes them in order."""

from __future__ import annotations

import argparse
import os
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, suppress
from itertools import islice
from typing import TYPE_CHECKING

from livebeam._blank import for_blank, refuses_blank
from livebeam.commands.connection import connect_async
from livebeam.commands.progress import LineTally
from livebeam.commands.reporting import json_error_line, json_line, one_line, write
from livebeam.commands.translate.destination import Destination
from livebeam.commands.translate.output import Findings, n_best_rows, wants_n_best
from livebeam.errors import LivebeamError
from livebeam.files import FileError, display_name, every_line

if TYPE_CHECKING:
    from collections.abc import Sequence

    from livebeam import AsyncClient, StreamOptions, TranslateOptions
    from livebeam.v1.decoding_pb2 import Result


def translate_file(
    args: argparse.Namespace, path: str, options: TranslateOptions, streaming: StreamOptions
) -> int:
    destination = Destination(args.output, source=path, resume=args.resume)
    source, done = every_line(path, args.encoding), destination.lines_done
    total = len(source) if isinstance(source, list) else None
    if total is not None and done > total:
        raise FileError(
            f"{display_name(args.output)} has {done} lines, but {display_name(path)} has only "
            f"{total}, so --resume cannot go on from it"
        )
    lines = (
        source[done:] if isinstance(source, list) else _as_they_arrive(islice(source, done, None))
    )
    is_typed = path == "-" and os.isatty(0)
    tally = LineTally(total, done=done, show_progress=not is_typed)

    async def translate(client: AsyncClient) -> None:
        async with client:
            job = _Job(client, options, streaming, args.json)
            await job.run(lines, args.concurrency, tally, destination)

    with connect_async(args) as client:
        import asyncio  # gRPC has loaded it by now, while the server was starting

        asyncio.run(translate(client))
    return tally.exit_code


class _Job:
    def __init__(
        self, client: AsyncClient, options: TranslateOptions, streaming: StreamOptions, json: bool
    ) -> None:
        self._client = client
        self._options = options
        self._streaming = streaming
        self._json = json
        self._findings = Findings()

    async def run(
        self,
        lines: list[str] | AsyncIterator[str],
        concurrency: int | None,
        tally: LineTally,
        destination: Destination,
    ) -> None:
        from livebeam._ordering import DEFAULT_CONCURRENCY, check_concurrency, in_order_async

        concurrency = DEFAULT_CONCURRENCY if concurrency is None else concurrency
        check_concurrency(concurrency)
        await self._translate("")  # a bad option is one error, not one for each line
        outcomes = in_order_async(self._translate, lines, concurrency, return_exceptions=True)
        with destination.writing(), tally:
            async with aclosing(outcomes):
                async for outcome in outcomes:
                    if isinstance(outcome, LivebeamError):
                        tally.fail(outcome)
                        self._write_gap(outcome)
                    else:
                        self._write(*outcome, tally.line)
                    tally.advance()

    async def _translate(self, line: str) -> tuple[str, Sequence[Result]]:
        """The line's output, and its segments' results."""
        try:
            return await self._request(line, self._options, self._streaming)
        except LivebeamError as error:
            if not refuses_blank(error):
                raise
        return await self._request(line, for_blank(self._options), for_blank(self._streaming))

    async def _request(
        self, line: str, options: TranslateOptions, streaming: StreamOptions
    ) -> tuple[str, Sequence[Result]]:
        if not self._json:
            translation = await self._client.translate(line, **options)
            return one_line(translation.text) + "\n", translation.results
        async with self._client.stream(line, **streaming) as stream:
            updates = [update async for update in stream]
        output = "".join(json_line(update.message) for update in updates)
        return output, [update.result for update in updates if update.result is not None]

    def _write(self, output: str, results: Sequence[Result], line: int) -> None:
        as_table = wants_n_best(self._options) and not self._json
        write(n_best_rows(results, line) if as_table else output)
        for result in results:
            self._findings.add(result, line)

    def _write_gap(self, error: LivebeamError) -> None:
        """Holds a failed line's place, so that the later ones still match their sources."""
        if self._json:
            write(json_error_line(error))
        elif not wants_n_best(self._options):
            write("\n")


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
