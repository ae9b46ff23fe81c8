"""Sends each track that was asked for to standard output or to its file."""

from __future__ import annotations

import argparse
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from livebeam.commands.output_file import OutputFile
from livebeam.commands.reporting import json_line, report, write
from livebeam.files import FileError
from livebeam.subtitles import SubtitleWriter, TextWriter, Writer

if TYPE_CHECKING:
    from livebeam import LiveUpdate
    from livebeam.v1.live_pb2 import LiveResponse

# A translation's track is named by its language, and the transcript's by this.
_TRANSCRIPT = ""


class Outputs:
    """Unless `commit` is called, files that were there before stay as they were.

    `languages` are those of --to. With `to_stdout` false, a live display has the terminal.
    """

    def __init__(
        self,
        path: str | None,
        caption_format: str,
        languages: list[str],
        args: argparse.Namespace,
        *,
        to_stdout: bool,
    ) -> None:
        self._path = None if path is None else Path(path)
        self._format, self._args, self._to_stdout = caption_format, args, to_stdout
        spoken = args.source_language
        self._tracks = [_TRANSCRIPT if one == spoken else one for one in languages] or [_TRANSCRIPT]
        self._languages = languages
        self._is_shared = caption_format == "json"  # by all tracks
        self._is_several = len(languages) > 1 and not self._is_shared
        self._writers: dict[str | None, Writer] = {}
        self._files: dict[str | None, OutputFile] = {}
        self._closing = ExitStack()
        self._held: list[str] = []  # the transcript's text, until its file has a name
        self._spoken_in: set[str | None] = set()  # the tracks that have had text

    def __enter__(self) -> Self:
        """Opens the files, so that a fault in their names shows before any work is done."""
        try:
            if self._is_shared:
                self._open(None, "")
            else:
                for track, language in zip(self._tracks, self._languages or [""], strict=True):
                    self._open(track, language)
                if self._is_several and _TRANSCRIPT not in self._tracks:
                    self._add_writer(_TRANSCRIPT)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        """What had settled before a failure is kept too."""
        with suppress(OSError, FileError):  # that is the failure, then
            self._finish()
        for track, file in self._files.items():
            file.has_content &= track in self._spoken_in  # and not only a header
        self._closing.close()

    @property
    def has_text(self) -> bool:
        return bool(self._spoken_in)

    def add(self, update: LiveUpdate) -> None:
        track = None if self._is_shared else _TRANSCRIPT if update.transcript else update.language
        if update.settled.strip():
            self._spoken_in.add(track)
            if self._is_several and update.transcript and _TRANSCRIPT not in self._tracks:
                # The transcript has a place too, once a language is spoken that has no track.
                if update.language not in self._languages:
                    self._open_transcript(update.language)
                elif not self._path:
                    return
        if track in self._writers:
            self._write(track, self._writers[track].add(update.message))

    def commit(self) -> None:
        self._finish()
        for track, file in self._files.items():
            file.has_content &= track in self._spoken_in
            file.commit()
            if self._is_several and file.has_content:
                report(f"wrote {file.name}")

    def _open(self, track: str | None, language: str) -> None:
        self._open_file(track, language)
        self._add_writer(track)

    def _open_transcript(self, language: str) -> None:
        if _TRANSCRIPT not in self._files and language.replace("-", "").isalnum():
            self._open_file(_TRANSCRIPT, language, is_named=False)
            self._write(_TRANSCRIPT, "".join(self._held))

    def _open_file(self, track: str | None, language: str, *, is_named: bool = True) -> None:
        if path := self._path:
            if self._is_several:
                path = path.parent / f"{path.stem}.{language}{path.suffix}"
            file = OutputFile(path, self._args, is_named=is_named)
            self._files[track] = self._closing.enter_context(file)

    def _add_writer(self, track: str | None) -> None:
        path = self._path
        if not (path or self._to_stdout):
            return
        if self._format == "json":
            self._writers[track] = _JsonWriter()
        elif self._format == "text":
            self._writers[track] = TextWriter(
                whole_lines=not path and sys.stdout.isatty(),  # they go above the progress bar
                labelled=not path and self._is_several,
            )
        else:
            self._writers[track] = SubtitleWriter(webvtt=self._format == "vtt")

    def _finish(self) -> None:
        writers, self._writers = self._writers, {}
        for track, writer in writers.items():
            self._write(track, writer.finish())

    def _write(self, track: str | None, text: str) -> None:
        if not text:
            return
        if track in self._files:
            self._files[track].write(text)
        elif self._path:
            self._held.append(text)
        else:
            write(text)


class _JsonWriter:
    def add(self, update: LiveResponse) -> str:
        update.ClearField("checkpoint")  # it means nothing outside its session
        return json_line(update)

    def finish(self) -> str:
        return ""
