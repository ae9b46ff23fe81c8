"""Translates the strings that a catalogue lacks, and adds them to what the output already has."""

from __future__ import annotations

import argparse
import asyncio
import re
from collections.abc import Mapping
from contextlib import ExitStack, aclosing
from pathlib import Path
from typing import TYPE_CHECKING

from livebeam.catalogues import format_named
from livebeam.catalogues.units import Masked, Source, Text, Unit, UnusableError, base_language
from livebeam.commands.connection import connect_async
from livebeam.commands.output_file import OutputFile
from livebeam.commands.progress import LineTally
from livebeam.commands.reporting import (
    ExitCode,
    exit_code,
    report,
    report_error,
    report_warning,
    write,
)
from livebeam.commands.translate.detecting import file_language
from livebeam.commands.translate.output import Form, GlossaryWatch, wants_table
from livebeam.files import FileError, display_name, read_text
from livebeam.sdk.blank import for_blank
from livebeam.sdk.errors import (
    AuthenticationError,
    BusyError,
    InvalidRequestError,
    LivebeamError,
    UnavailableError,
)
from livebeam.sdk.ordering import DEFAULT_CONCURRENCY

if TYPE_CHECKING:
    from livebeam import AsyncClient, TranslateOptions, Translation

_UNSUITED = ("prefix", "previous", "segment_prefixes", "source_incomplete", "paragraphs", "raw")
_has_words = re.compile(r"(?<![{\w])[^\W\d_][a-z]{2}").search


def translate_catalogue(
    args: argparse.Namespace, name: str, options: TranslateOptions, form: Form
) -> int:
    is_unprotected = False in (options.get("protect"), options.get("split"))
    if any(form) or wants_table(options) or is_unprotected or any(map(options.get, _UNSUITED)):
        raise InvalidRequestError(
            "a catalogue gets one whole, protected translation for each string, so it takes no "
            "flag such as --json, --n-best, --prefix, --paragraphs or --no-protect"
        )
    source = Source(display_name(args.input), read_text(args.input, args.encoding))
    if not source.text.strip():
        raise FileError(f"{source.name} is empty")
    file = None if args.output in (None, "-") else OutputFile(Path(args.output), args)
    earlier = Source(file.name, read_text(args.output)) if file and file.replaces else None
    try:
        job = _Job(name, source, earlier if earlier and earlier.text.strip() else None, options)
        with ExitStack() as stack:
            if file:
                stack.enter_context(file)
            client = stack.enter_context(connect_async(args))
            try:
                asyncio.run(job.run(client, args.concurrency))
            except BaseException:
                if file and job.translations and not file.is_stream:
                    file.write(job.text())
                raise
            (file.write if file else write)(job.text())
            code = ExitCode.FAILED if job.has_failed else exit_code(args.strict)
            if file and not code:
                file.commit()
                if earlier:
                    report(f"strings added to {file.name}: {len(job.translations)}")
            return code
    except RecursionError:
        raise FileError(f"{source.name} nests too deep") from None


class _Job:
    def __init__(
        self, name: str, source: Source, earlier: Source | None, options: TranslateOptions
    ) -> None:
        self._format, self._source, self._earlier = format_named(name), source, earlier
        own = self._format.languages(source)
        # A file with one language is in the source's.
        self._claims = {
            source.name: own.target * (base_language(own.target) != base_language(own.source))
        }
        if earlier:
            try:
                self._claims[earlier.name] = self._format.languages(earlier).target
            except FileError as error:
                raise FileError(f"{error}; it cannot be added to, so name another output") from None
        claimed = next(filter(None, self._claims.values()), None)
        self._options: TranslateOptions = {
            **options,
            "source_language": options.get("source_language") or own.source or None,
            "target_language": options.get("target_language") or claimed,
            "input_format": "text",
            "protect": True,
        }
        self._tag = self._options["target_language"] or ""
        self._places: dict[Unit, str] = {}
        self.translations: dict[Unit, Mapping[str, Text]] = {}
        self.has_failed = False

    async def run(self, client: AsyncClient, concurrency: int | None) -> None:
        async with client:
            await self._find_units(client)
            await self._translate(client, concurrency)

    async def _find_units(self, client: AsyncClient) -> None:
        # A bad option is one error, and not one for each string.
        (blank,) = (await client.translate("", **for_blank(self._options))).results
        self._tag = self._tag or blank.text_options.target_language
        if not self._tag:
            raise InvalidRequestError("a catalogue needs a target language: give --to")
        for name, claimed in self._claims.items():
            if claimed and base_language(claimed) != base_language(self._tag):
                raise FileError(f"{name} is for the language {claimed}, and not for {self._tag}")
            self._tag = max(self._tag, claimed, key=len)  # de-CH stays so under --to de
        self._format.fill(self._source, self._earlier, self._tag, self._note)
        if not self._options.get("likely_language"):
            texts = [Masked(unit).text for unit in self._places]
            self._options["likely_language"] = await file_language(client, texts, blank)
        if not (self._places or self._earlier):
            report(f"{self._source.name} has no string that needs a translation")
        for line, warning in self._source.warnings.items():
            report_warning(warning, line)

    def _note(self, unit: Unit, place: str) -> None:
        self._places.setdefault(unit, place)

    async def _translate(self, client: AsyncClient, concurrency: int | None) -> None:
        masks, glossary = [Masked(unit) for unit in self._places], GlossaryWatch(self._options)
        outcomes = client.translate_many(
            [mask.text for mask in masks],
            concurrency=DEFAULT_CONCURRENCY if concurrency is None else concurrency,
            return_exceptions=True,
            **self._options,
        )
        with LineTally(len(masks), noun="strings") as tally:
            async with aclosing(outcomes):
                for unit, mask in zip(self._places, masks, strict=True):
                    outcome = await anext(outcomes)
                    if isinstance(outcome, UnavailableError | BusyError | AuthenticationError):
                        raise outcome
                    if isinstance(outcome, LivebeamError):
                        self.has_failed = True
                        report_error(outcome, self._places[unit])
                    else:
                        self._take(unit, mask, outcome)
                        glossary.add(mask.text, outcome.results)
                    tally.advance()
        if not self._earlier:
            glossary.close()

    def _take(self, unit: Unit, mask: Masked, translation: Translation) -> None:
        from livebeam.v1.decoding_pb2 import STOP_REASON_COPIED

        warnings = [mask.named(one.message) for one in translation.warnings]
        try:
            self.translations[unit] = mask.restored(translation.text)
        except UnusableError as error:
            warnings.append(f"it is left out, since the translation is unusable: {error}")
        is_searched = any(one.stop_reason != STOP_REASON_COPIED for one in translation.results)
        if is_searched and not warnings and translation.text == mask.text and _has_words(mask.text):
            warnings.append(f"the model left {mask.named(mask.text)[:60]!r} untranslated")
        for warning in warnings:
            report_warning(warning, self._places[unit])

    def text(self) -> str:
        return self._format.fill(
            self._source, self._earlier, self._tag, lambda unit, _: self.translations.get(unit)
        )
