"""Writes a track's settled text as plain text, SRT or WebVTT."""

from __future__ import annotations

import html
from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol

from livebeam.subtitles.cues import Cue, CueCutter
from livebeam.subtitles.words import WordSplitter, plain

if TYPE_CHECKING:
    from livebeam.v1.live_pb2 import LiveResponse

FORMATS = ("text", "srt", "vtt")


def render(updates: Iterable[LiveResponse], caption_format: str) -> str:
    """The whole file for one track's updates, in one of FORMATS."""
    is_text = caption_format == "text"
    writer = TextWriter() if is_text else SubtitleWriter(webvtt=caption_format == "vtt")
    return "".join(map(writer.add, updates)) + writer.finish()


class Writer(Protocol):
    """Each call gives the text that is ready."""

    def add(self, update: LiveResponse) -> str: ...

    def finish(self) -> str: ...


class TextWriter:
    """A sentence on each line. With `whole_lines`, one is held back until it has ended."""

    def __init__(self, *, whole_lines: bool = False, labelled: bool = False) -> None:
        self._whole_lines, self._labelled = whole_lines or labelled, labelled
        self._line = ""  # the part that is held back
        self._is_open = False

    def add(self, update: LiveResponse) -> str:
        text = plain(update.settled)
        if not self._is_open and text.strip():
            self._is_open = True
            text = f"{update.language}\t" * self._labelled + text.lstrip()
        self._line += text * self._is_open
        if update.sentence_ended:
            return self.finish()
        if self._whole_lines:
            return ""
        text, self._line = self._line, ""
        return text

    def finish(self) -> str:
        text = self._line + "\n" * self._is_open
        self._line, self._is_open = "", False
        return text


class SubtitleWriter:
    def __init__(self, *, webvtt: bool) -> None:
        self._webvtt = webvtt
        self._splitter, self._cutter = WordSplitter(), CueCutter()
        self._count = 0

    def add(self, update: LiveResponse) -> str:
        cues = [cue for word in self._splitter.add(update) for cue in self._cutter.add(word)]
        if update.sentence_ended:
            self._cutter.end_sentence()
        return self._blocks(cues)

    def finish(self) -> str:
        cues = [cue for word in self._splitter.finish() for cue in self._cutter.add(word)]
        return self._blocks([*cues, *self._cutter.finish()]) or self._header()

    def _header(self) -> str:
        return "WEBVTT\n\n" if self._webvtt and not self._count else ""

    def _blocks(self, cues: Iterable[Cue]) -> str:
        blocks = []
        for cue in cues:
            blocks.append(self._header())
            self._count += 1
            times, text = f"{_clock(cue.start)} --> {_clock(cue.end)}", "\n".join(cue.lines)
            if self._webvtt:
                blocks.append(f"{times}\n{html.escape(text, quote=False)}\n\n")
            else:  # SRT has no escapes, and its readers look for the arrow
                text = text.replace("-->", "→")
                blocks.append(f"{self._count}\n{times.replace('.', ',')}\n{text}\n\n")
        return "".join(blocks)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
