"""Says when each token of a transcript is spoken, from where the decoder looked as it wrote it.

As in Whisper (Radford et al., 2022), dynamic time warping finds the path through the attention that
takes the tokens in order. That gives each pause to some token, so pauses are then taken out.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from livebeam_server.common.model import Floats
from livebeam_server.common.source import ROW_SAMPLES, ROW_SECONDS, AudioSource, TokenTimes
from livebeam_server.speech.features import samples_of

Indices = NDArray[np.intp]

_PAUSE_ROWS = 9  # 180 ms, which is longer than a stop consonant's closure
_QUIET = 0.3  # of the way from the audio's quiet level to its loud one, in decibels
_LEAST_RANGE = 1.5  # between those levels, in bels, for pauses to stand out
_FAINT = 1e-4  # attention whose differences mean nothing


class Timer:
    def __init__(self, source: AudioSource) -> None:
        samples, self._seconds = samples_of(source.pcm), source.seconds
        rows = max(-(-len(samples) // ROW_SAMPLES), 1)
        samples = np.pad(samples, (0, rows * ROW_SAMPLES - len(samples)))
        self._times = np.ones(source.cost, np.float32)  # that attention counts each row
        self._times[source.cost - source.padding.rows :] = source.padding.times(source.cost)
        self._rows, self._stretches = rows, _between_pauses(samples.reshape(rows, -1))

    def times(self, attention: Floats, *, ended: bool) -> TokenTimes:
        """attention: [tokens, the window's rows]. ended: the last token is an end token."""
        edges = warp(_contrasted(attention[:, : self._rows]), to_the_end=ended)
        spans = self._without_pauses(edges[:-1], edges[1:])
        starts, ends = np.minimum(np.array(spans) * ROW_SECONDS, self._seconds).tolist()
        peaks = (attention / self._times).argmax(axis=1) * ROW_SECONDS
        return TokenTimes(starts, ends, peaks.tolist())

    def _without_pauses(self, starts: Indices, ends: Indices) -> tuple[Indices, Indices]:
        """Each span keeps its largest overlap with a stretch of sound. One with none is empty."""
        firsts = np.maximum(starts[:, None], self._stretches[:, 0])  # [tokens, stretches]
        lasts = np.minimum(ends[:, None], self._stretches[:, 1])
        best = np.arange(len(starts)), (lasts - firsts).argmax(axis=1)
        first = np.minimum(firsts[best], ends)
        return first, np.maximum(lasts[best], first)


def frame_times(frames: Sequence[range], frame_seconds: float, source: AudioSource) -> TokenTimes:
    """A transducer says by itself which frames each token lasts."""
    starts = [min(one.start * frame_seconds, source.seconds) for one in frames]
    ends = [min(one.stop * frame_seconds, source.seconds) for one in frames]
    return TokenTimes(starts, ends, starts)


def warp(gains: Floats, *, to_the_end: bool) -> Indices:
    """Of the paths through gains [tokens, rows] that only go forward, the one that gains most.
    Returns [tokens + 1]: the row where each token starts, and where the last one ends."""
    tokens, rows = gains.shape
    sums = np.zeros((tokens, rows + 1))
    np.cumsum(gains, axis=1, out=sums[:, 1:])
    # entries[t, r] + sums[t, end]: the most that is gained if token t takes the rows from r to end.
    entries = np.empty_like(sums)
    best = np.where(np.arange(rows + 1), -np.inf, 0)  # by the row where the tokens so far end
    for token in range(tokens):
        entries[token] = best - sums[token]
        best = np.maximum.accumulate(entries[token]) + sums[token]
    edges = np.full(tokens + 1, rows if to_the_end else best.argmax())
    for token in reversed(range(tokens)):
        edges[token] = entries[token, : edges[token + 1] + 1].argmax()
    return edges


def _contrasted(attention: Floats) -> Floats:
    """How much more each token attends to a row than the other tokens do."""
    contrast: Floats = (attention - attention.mean(axis=0)) / (attention.std(axis=0) + _FAINT)
    return contrast


def _between_pauses(rows: Floats) -> Indices:
    """[stretches, 2]: where each stretch of sound starts and ends. rows: [rows, samples]"""
    levels = np.log10(rows.var(axis=1) + 1e-10)
    quiet, loud = np.percentile(levels, [5, 95])
    quiet = max(quiet, loud - 6)  # digital silence says nothing of the room's own noise
    if loud - quiet < _LEAST_RANGE:
        return np.array([[0, len(rows)]])
    sounding = np.flatnonzero(levels > quiet + _QUIET * (loud - quiet))
    pauses = np.flatnonzero(np.diff(sounding) > _PAUSE_ROWS)
    return np.stack((sounding[[0, *(pauses + 1)]], sounding[[*pauses, -1]] + 1), axis=1)
