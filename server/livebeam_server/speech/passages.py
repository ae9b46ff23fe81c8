"""Holds a session's audio, knows where it has a voice, and cuts it into passages at its pauses.

Positions count samples from the session's start.
"""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from livebeam_server.common.source import SAMPLE_RATE
from livebeam_server.speech.levels import GainControl, levelled
from livebeam_server.speech.voice import FRAME, VoiceDetector

# A voice starts above the first probability, and goes on until it falls below the second.
_VOICE_STARTS, _VOICE_ENDS = 0.5, 0.35
_QUIET, _VOICED = b"\0", b"\1"
_SHORTEST_VOICE = _VOICED * 3  # less is a click or a breath
# The detector is a little late, and misses soft sounds at a word's edges.
MARGIN = round(0.4 * SAMPLE_RATE)
LONGEST_CLIP = 28 * SAMPLE_RATE  # which leaves some silence in Whisper's window
_SHORT_PAUSE = 6 * FRAME  # ends an utterance. The speaker or the language may change there.
_PAUSE = 2 * SAMPLE_RATE  # always ends a passage, so the model hears no long silence
_WHOLE_BLOCK = 64  # frames that the detector takes at once, when all of them are there
_LOOKAHEAD = LONGEST_CLIP + _PAUSE


def samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


def seconds(position: int) -> float:
    return position / SAMPLE_RATE


@dataclass(frozen=True)
class Clip:
    start: int
    end: int
    pcm: bytes = b""  # empty for a silence that is skipped
    voices: tuple[range, ...] = ()  # where the detector hears one

    @property
    def spoken(self) -> range:
        """From its first voice to the end of its last."""
        if not self.voices:
            return range(self.start, self.start)
        return range(self.voices[0].start, self.voices[-1].stop)

    @property
    def voice_seconds(self) -> float:
        return seconds(sum(map(len, self.voices)))

    def voices_between(self, start: int, end: int) -> tuple[range, ...]:
        cut = (range(max(voice.start, start), min(voice.stop, end)) for voice in self.voices)
        return tuple(filter(None, cut))

    def between(self, start: int, end: int) -> "Clip":
        start = min(max(start, self.start), self.end)
        end = min(max(end, start), self.end)
        pcm = self.pcm[2 * (start - self.start) : 2 * (end - self.start)]
        return Clip(start, end, pcm, self.voices_between(start, end))

    def before(self, position: int) -> "Clip":
        return self.between(self.start, position)

    def after(self, position: int) -> "Clip":
        return self.between(position, self.end)

    def utterances(self) -> list["Clip"]:
        """It is cut in the middle of every pause that is more than a gap between words."""
        cuts = (_middle(pause) for pause in self._pauses() if len(pause) >= _SHORT_PAUSE)
        return [self.between(*edges) for edges in pairwise([self.start, *cuts, self.end])]

    def halves(self) -> list["Clip"]:
        """It is cut at its longest pause, if it has one."""
        pauses = sorted(self._pauses(), key=lambda one: abs(one.start - _middle(self.spoken)))
        if not pauses:
            return [self]
        cut = _middle(max(pauses, key=len))
        return [self.before(cut), self.after(cut)]

    def utterances_around(self, part: "Clip") -> "Clip":
        """Those that hold a part's voice. A word's end may reach a little way into the part."""
        utterances = self.utterances()
        shares = [one.between(part.start, part.end).voice_seconds for one in utterances]
        held = [
            one
            for one, share in zip(utterances, shares, strict=True)
            if share >= min(max(shares), 2 * seconds(MARGIN), one.voice_seconds / 2)
        ]
        return self.between(held[0].start, held[-1].end)

    def levelled(self) -> bytes:
        voiced = np.zeros(len(self.pcm) // (2 * FRAME), bool)
        for voice in self.voices:
            voiced[(voice.start - self.start) // FRAME : (voice.stop - self.start) // FRAME] = True
        return levelled(self.pcm, voiced)

    def _pauses(self) -> list[range]:
        return [range(one.stop, other.start) for one, other in pairwise(self.voices)]


def _middle(span: range) -> int:
    return (span.start + span.stop) // 2


class AudioBuffer:
    """It ends at the next flush, until its reader has passed that. So what is done about the audio
    before a flush does not depend on whether more has arrived."""

    def __init__(self, start: int, block_frames: int, on_change: Callable[[], None]) -> None:
        """The detector takes whole blocks, since its last bits depend on their size."""
        self.start = start
        self.needed = start  # its reader is done with all before this
        self.held: int | None = None  # it is kept from here on, even if that is earlier
        self.finished = False
        self._block_bytes = 2 * FRAME * block_frames
        self._detector, self._gain = VoiceDetector(), GainControl()
        self._pcm = bytearray()
        self._voiced = bytearray()  # for each frame
        self._levels = bytearray()  # for each frame, its probability in 255ths
        self._is_voiced = False
        self._flushes: deque[int] = deque()
        self.on_change = on_change

    @property
    def written(self) -> int:
        return self.start + len(self._pcm) // 2

    @property
    def end(self) -> int:
        return self._flushes[0] if self._flushes else self.start + FRAME * len(self._voiced)

    @property
    def is_flushed(self) -> bool:
        """Nothing more will come before `end`."""
        return bool(self._flushes)

    def write(self, pcm: bytes) -> None:
        self._pcm += pcm
        while len(self._pcm) - 2 * FRAME * len(self._voiced) >= self._block_bytes:
            self._detect(self._block_bytes)

    def flush(self) -> None:
        if frames := len(self._pcm) // (2 * FRAME) - len(self._voiced):
            self._detect(2 * FRAME * frames)
        is_new = not self._flushes or self._flushes[-1] < self.written
        if is_new and (self.finished or self.written >= self.needed):
            self._flushes.append(max(self.written, self.needed))
        self.on_change()

    def finish(self) -> None:
        self.finished = True
        self.flush()

    def pass_flush(self) -> bool:
        """Returns whether more can come."""
        self.drop_before(self._flushes.popleft())
        return bool(self._flushes) or not self.finished

    def clip(self, start: int, end: int) -> Clip:
        pcm = bytes(self._pcm[2 * (start - self.start) : 2 * (end - self.start)])
        runs = re.compile(_VOICED + b"+").finditer(
            self._voiced, self._frame(start), self._frame(end)
        )
        voices = tuple(range(*map(self._position, run.span())) for run in runs)
        return Clip(start, end, pcm, voices).after(start)

    def drop_before(self, position: int) -> None:
        self.needed = max(self.needed, position)
        first = self.needed if self.held is None else min(self.needed, self.held)
        if frames := min(self._frame(first), len(self._voiced)):
            del self._pcm[: 2 * FRAME * frames], self._voiced[:frames], self._levels[:frames]
            self.start += FRAME * frames
        self.on_change()

    def first_voice(self, start: int) -> int | None:
        first, last = self._frame(start + FRAME - 1), self._frame(self.end)
        frame = self._voiced.find(_SHORTEST_VOICE, first, last)
        return None if frame < 0 else self._position(frame)

    def first_pause(self, start: int, length: int) -> int | None:
        """Where the first quiet of at least this length begins."""
        quiet = _QUIET * (length // FRAME)
        frame = self._voiced.find(quiet, self._frame(start), self._frame(self.end))
        return None if frame < 0 else self._position(frame)

    def best_cut(self, start: int, end: int) -> int:
        """The middle of the longest quiet between these, or else the least likely voice."""
        first, last = self._frame(start), self._frame(end)
        voiced, levels = self._voiced[first:last], self._levels[first:last]
        if quiet := max(voiced.split(_VOICED), key=len):
            return self._position(first + voiced.rindex(quiet) + len(quiet) // 2)
        return self._position(first + levels.rindex(min(levels)))

    def _detect(self, size: int) -> None:
        at = 2 * FRAME * len(self._voiced)
        pcm = self._gain.raised(bytes(self._pcm[at : at + size]))
        for probability in self._detector.probabilities(pcm):
            self._is_voiced = probability >= (_VOICE_ENDS if self._is_voiced else _VOICE_STARTS)
            self._voiced.append(self._is_voiced)
            self._levels.append(round(255 * probability))
        self.on_change()

    def _frame(self, position: int) -> int:
        return max(position - self.start, 0) // FRAME

    def _position(self, frame: int) -> int:
        return self.start + FRAME * frame


def clip_of(pcm: bytes) -> Clip:
    audio = AudioBuffer(0, _WHOLE_BLOCK, lambda: None)
    audio.write(pcm)
    audio.finish()
    return audio.clip(0, audio.end)


class Passage(NamedTuple):
    clip: Clip
    paused: bool  # the speaker stops here
    flushed: bool = False


class Cutter:
    def __init__(self, audio: AudioBuffer) -> None:
        self._audio, self._at = audio, audio.needed
        self.done = False

    def next(self) -> Passage | None:
        """None if it needs more audio. Silence makes passages too, so that progress shows."""
        audio, at = self._audio, self._at
        voice = audio.first_voice(at)
        quiet_until = audio.end - MARGIN if voice is None else voice
        if quiet_until >= at + _LOOKAHEAD:
            return self._take(Clip(at, at + LONGEST_CLIP), paused=True)
        if voice is None:
            return self._take_flushed(Clip(at, audio.end))
        start = max(voice - MARGIN, at)
        limit, pause = start + LONGEST_CLIP, audio.first_pause(voice, _PAUSE)
        if pause is not None and pause + MARGIN <= limit:
            return self._take(audio.clip(start, pause + MARGIN), paused=True)
        if audio.end <= limit:
            return self._take_flushed(audio.clip(start, audio.end)) if audio.is_flushed else None
        if audio.is_flushed or audio.end >= start + _LOOKAHEAD:
            cut = audio.best_cut(start + LONGEST_CLIP // 2, limit)
            return self._take(audio.clip(start, cut), paused=False)
        return None

    def _take(self, clip: Clip, *, paused: bool) -> Passage:
        self._at = clip.end
        self._audio.drop_before(clip.end)
        return Passage(clip, paused)

    def _take_flushed(self, clip: Clip) -> Passage | None:
        if not self._audio.is_flushed:
            return None
        self.done = not self._audio.pass_flush()
        return self._take(clip, paused=True)._replace(flushed=True)
