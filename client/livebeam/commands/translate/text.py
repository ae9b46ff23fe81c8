"""Streams one text, or each one typed at a prompt: live on a terminal, and plain elsewhere."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from livebeam.commands.conversation import CLEAR, Conversation
from livebeam.commands.reporting import json_line, report, report_error, write
from livebeam.commands.translate.output import (
    Findings,
    Form,
    NumberedText,
    report_seed,
    table_rows,
    wants_n_best,
)
from livebeam.sdk.blank import for_blank
from livebeam.sdk.errors import LivebeamError, UnavailableError

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from livebeam import Client, StreamOptions, Update
    from livebeam.v1.decoding_pb2 import Result

_PROMPT = "> "


def translate_text(client: Client, text: str, options: StreamOptions, form: Form) -> list[Result]:
    is_live = not any(form) and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    if is_live:
        from livebeam.commands.translate import display  # before the search, to show all of it
    elif not (form.json or form.trace):
        options = {**options, "detail": "settled"}

    source = NumberedText(text)
    results: list[Result] = []
    with client.stream(text, **options) as stream:
        updates = _collecting(stream, results)
        if form.trace:
            updates = _traced(updates)
        if form.json:
            for update in updates:
                write(json_line(update.message))
        elif is_live:
            display.show_search(updates)
            if wants_n_best(options):
                display.show_n_best(results)
            if options.get("alignments"):
                display.show_alignments(results, text)
        elif form.n_best == "moses":  # whose rows join a line's segments
            write(table_rows([one.result for one in updates if one.result], source, form))
        elif form.is_table(options):
            for update in updates:
                if update.result is not None:
                    write(table_rows([update.result], source, form))
        else:
            _write_settled(updates, text)
    _report(results, source)
    if results:
        report_seed(results[0], options)
    return results


def _traced(updates: Iterable[Update]) -> Iterator[Update]:
    """Draws every step, and only then passes the updates on."""
    from livebeam.commands.translate.trace import TraceDrawing

    drawing, drawn = TraceDrawing(), []
    for update in updates:
        drawing.draw(update)
        if update.settled or update.result:
            drawn.append(update)
    yield from drawn


def _collecting(updates: Iterable[Update], results: list[Result]) -> Iterator[Update]:
    for update in updates:
        if update.result is not None:
            results.append(update.result)
        yield update


def _write_settled(updates: Iterable[Update], text: str) -> None:
    line_is_open, is_generated, last = False, False, ""
    try:
        for update in updates:
            write(update.settled)
            line_is_open |= bool(update.settled)
            is_generated = update.result is not None and update.result.text_options.generate
            last = update.settled or last
    except LivebeamError:
        write("\n" * line_is_open)  # or the error's message would continue the translation
        raise
    # A translation ends with a line break where its source does.
    if not (last if is_generated else text).endswith("\n"):
        write("\n")


def _report(results: list[Result], source: NumberedText) -> None:
    from livebeam.v1.decoding_pb2 import STOP_REASON_BLANK_SOURCE, STOP_REASON_PROVEN_BEST

    findings, has_lines = Findings(), "\n" in source.text
    for result in results:
        findings.add(result, source.line_at(result.segment.start) if has_lines else None)
    findings.close()
    reasons = {result.stop_reason for result in results} - {STOP_REASON_BLANK_SOURCE}
    if reasons == {STOP_REASON_PROVEN_BEST}:
        report("proven best: no other translation has a higher score")


def run_prompt(client: Client, options: StreamOptions, form: Form) -> None:
    # A bad option fails before anything is typed.
    with client.stream("", **for_blank(options)) as updates:
        used = [update.message for update in updates][-1].result.text_options
    with suppress(ImportError):
        import readline  # noqa: F401  (importing it gives input() editing and history)

    verb = "sends" if options.get("generate") else "translates"
    keys, chat = f"Enter {verb}, Ctrl-C cancels, Ctrl-D quits", None
    if used.generate and not used.raw:
        keys += f", {CLEAR} forgets the chat"
        chat = Conversation(partial(translate_text, client, form=form), options)
    report(f"{used.model} is ready. {keys}.")
    while True:
        try:
            if not (text := _read_line()).strip():
                continue
            if chat:
                chat.say(text)
            else:
                translate_text(client, text, options, form)
        except EOFError:
            print(file=sys.stderr)
            return
        except KeyboardInterrupt:
            print(file=sys.stderr)
        except UnavailableError:
            raise
        except LivebeamError as error:
            report_error(error)


def _read_line() -> str:
    if sys.stdout.isatty():
        return input(_PROMPT)
    print(_PROMPT, end="", file=sys.stderr, flush=True)  # input() would put it among the results
    return input()
