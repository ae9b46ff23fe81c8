"""Writes a track's settled text as plain text, SRT or WebVTT.

The text is split into timed words, and those are cut into cues that can be read in the time that
they have. Here, a word is a stretch in which no line may break.
"""

from __future__ import annotations

import html
import math
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from livebeam.v1.live_pb2 import LiveResponse

FORMATS = ("text", "srt", "vtt")

LINE_WIDTH = 42
# Subtitles in Chinese, Japanese and Korean have about 16 characters to a line.
_WIDE = LINE_WIDTH / 16

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
# These do not start a line, and those do not end one.
_TRAILING = "、。，．！？；：…・」』）】》”’ーっゃゅょぁぃぅぇぉッャュョァィゥェォ々,.!?;:)%"
_LEADING = "「『（【《“‘("
# French sets spaces inside its quotation marks, and before some other marks.
_WORD = re.compile(
    rf" ?(?:« )?(?:[{_LEADING}]*(?:[\u30a1-\u30fc]+|[{_UNSPACED}])[{_TRAILING}]*"
    rf"|[^ {_UNSPACED}]+?(?=[{_LEADING}]*[{_UNSPACED}]| |$))(?: [!?;:»]+[.,]?(?= |$))*"
)
_BLANK = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029\u3000]+")

MIN_SECONDS = 1.0
MAX_SECONDS = 7.0
# A cue stays until it can have been read at the first speed, if the next one is not due. To allow
# the second speed it makes the next one wait, unless it is late itself. In characters a second.
_EASY_READING = 17.0
_FAST_READING = 30.0
_MAX_LATENESS = 1.0
_LINGER_SECONDS = 0.5
# No cue spans a silence of this length.
_LONG_PAUSE = 1.5
# Speech with no end of a sentence is cut when it has this many words.
_MAX_PENDING = 120

_SENTENCE_MARKS = tuple(".?!…。？！؟।۔።")
_CLAUSE_MARKS = tuple(",;:—–、，；：،")
_ENCLOSING = "\"'()[]«»„“”‘’「」『』（） "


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
        text = _plain(update.settled)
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
        self._cutter = CueCutter()
        self._count = 0

    def add(self, update: LiveResponse) -> str:
        cues = [cue for word in _settled_words(update) for cue in self._cutter.add(word)]
        if update.sentence_ended:
            self._cutter.end_sentence()
        return self._blocks(cues)

    def finish(self) -> str:
        return self._blocks(self._cutter.finish()) or self._header()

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


class Word(NamedTuple):
    text: str  # with the space before it, if any
    start: float
    end: float
    width: float

    @property
    def space(self) -> bool:
        return self.text.startswith(" ")


def width_of(text: str) -> float:
    """In Latin letters."""
    return sum(
        _WIDE if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if not _is_mark(character)
    )


def _plain(text: str) -> str:
    """Without line breaks and control characters, which would break a caption file's structure."""
    return _BLANK.sub(" ", text)


def _settled_words(update: LiveResponse) -> Iterator[Word]:
    """A transcript's words have their own times. A translation's share the span of their source."""
    text = _plain(update.settled)
    anchors: list[tuple[int, float]] = []  # an offset in the text, and its time
    for word in update.words:
        spelling = _plain(word.text).strip()
        if spelling and (at := text.find(spelling, anchors[-1][0] if anchors else 0)) >= 0:
            anchors += [(at, word.start_seconds), (at + len(spelling), word.end_seconds)]
    anchors = anchors or [(len(text) - len(text.lstrip()), update.start), (len(text), update.end)]
    offsets = [offset for offset, _ in anchors]

    def time_at(offset: float) -> float:
        after = bisect_right(offsets, offset)
        if after in (0, len(anchors)):
            return anchors[min(after, len(anchors) - 1)][1]
        (left, earlier), (right, later) = anchors[after - 1 : after + 1]
        return earlier + (later - earlier) * (offset - left) / (right - left)

    for found in _WORD.finditer(text):
        for start, stop in _parts_that_fit(text, *found.span()):
            part = text[start:stop]
            # A word that ends where the next begins has two times there, and takes the earlier.
            times = time_at(start + part.startswith(" ")), time_at(stop - 1e-9)
            yield Word(part, *times, width_of(part))


def _parts_that_fit(text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Divides what is longer than a line, as a web address or a phrase in Thai can be."""
    width = 0.0
    for at in range(start + (text[start] == " "), stop):
        if (width := width + width_of(text[at])) > LINE_WIDTH:
            yield start, at
            start, width = at, width_of(text[at])
    yield start, stop


def _is_mark(character: str) -> bool:
    return unicodedata.category(character) in ("Mn", "Me", "Cf")


class Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]


class CueCutter:
    """A cue comes out once the word after it is known, since that limits how long it may stay."""

    def __init__(self) -> None:
        self._pending: list[Word] = []
        self._sentence_ended = False
        self._free_from = 0.0  # the end of the last cue

    def add(self, word: Word) -> Iterator[Cue]:
        if pending := self._pending:
            had_time = word.start - pending[0].start >= MIN_SECONDS
            if (self._sentence_ended and had_time) or word.start - pending[-1].end >= _LONG_PAUSE:
                yield from self._cut(word.start)
            elif len(pending) >= _MAX_PENDING:
                yield from self._cut(word.start, keep_last=True)
        self._pending.append(word)
        self._sentence_ended = False

    def end_sentence(self) -> None:
        self._sentence_ended = True

    def finish(self) -> Iterator[Cue]:
        return self._cut(math.inf)

    def _cut(self, next_start: float, *, keep_last: bool = False) -> Iterator[Cue]:
        groups = _best_groups(self._pending)
        starts = [group[0].start for group in groups[1:]] + [next_start]
        self._pending = groups.pop() if keep_last and len(groups) > 1 else []
        for words, following in zip(groups, starts, strict=False):
            width = sum(width_of(word.text) for word in words)
            start = max(words[0].start, self._free_from)
            wanted = max(words[-1].end + _LINGER_SECONDS, start + width / _EASY_READING)
            may_delay = start - words[0].start < _MAX_LATENESS
            least = max(MIN_SECONDS, may_delay * width / _FAST_READING)
            end = min(max(min(wanted, following), start + least), start + MAX_SECONDS)
            self._free_from = end
            split = _best_lines(words)[1]
            lines = ["".join(word.text for word in part) for part in (words[:split], words[split:])]
            yield Cue(start, end, [line.strip() for line in lines if line])


def _best_groups(words: list[Word]) -> list[list[Word]]:
    """The cheapest way to cut the words into cues, by dynamic programming."""
    best: list[tuple[float, int]] = [(0.0, 0)]  # for each count of words: cost, and the last cut
    for stop in range(1, len(words) + 1):
        choices = []
        for start in reversed(range(stop)):
            cost = _cue_cost(words[start:stop])
            if cost == math.inf:
                break
            choices.append((best[start][0] + cost, start))
        cost, start = min(choices)
        best.append((cost + (stop < len(words) and 2 * _break_cost(words, stop)), start))
    groups, stop = [], len(words)
    while stop:
        groups.append(words[best[stop][1] : stop])
        stop = best[stop][1]
    return groups[::-1]


def _cue_cost(words: Sequence[Word]) -> float:
    seconds = words[-1].end - words[0].start
    if seconds > MAX_SECONDS and len(words) > 1:
        return math.inf
    emptiness = 1 - sum(word.width for word in words) / (2 * LINE_WIDTH)
    return 0.5 + emptiness**2 + 4 * max(MIN_SECONDS - seconds, 0) + _best_lines(words)[0]


def _best_lines(words: Sequence[Word]) -> tuple[float, int]:
    """The cost of the best layout, and how many words its first line has."""
    ends = list(accumulate(word.width for word in words))
    total = ends[-1] - words[0].space
    if total <= LINE_WIDTH or len(words) == 1:
        return 0.0, len(words)
    choices = [(math.inf, 0)]
    for split in range(1, len(words)):
        upper, lower = ends[split - 1] - words[0].space, ends[-1] - ends[split - 1]
        if max(upper, lower - words[split].space) <= LINE_WIDTH:
            imbalance = (upper - lower) / LINE_WIDTH
            choices.append((0.5 * _break_cost(words, split) + imbalance**2, split))
    return min(choices)


def _break_cost(words: Sequence[Word], index: int) -> float:
    """From 0 to 1.3: how much a break before this word hinders reading."""
    before = words[index - 1].text.strip().strip(_ENCLOSING)
    is_title = before.endswith(".") and before.istitle() and len(before) <= 4  # as "Mr." is
    if before.endswith(_SENTENCE_MARKS) and not is_title:
        return 0.0
    if before.endswith(_CLAUSE_MARKS):
        return 0.15
    # In most languages with spaces, short words are those that lean on the next: "of", "the".
    leans = words[index].space and (len(before) <= 3 or is_title)
    pause = words[index].start - words[index - 1].end
    return max(1.0 + 0.3 * leans - 2 * pause, 0.2) if pause > 0 else 1.0 + 0.3 * leans
