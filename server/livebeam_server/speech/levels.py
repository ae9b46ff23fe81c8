"""Raises quiet speech. Beside a loud speaker, a model takes a quiet one for the background.

Levels are in decibels below full scale, one for each of the voice detector's frames.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from livebeam_server.common.model import Floats
from livebeam_server.speech.features import samples_of
from livebeam_server.speech.voice import FRAME

_ENOUGH = -28.0  # for the loudest frames of a voice
_MOST_GAIN = 40.0
_OWN_RANGE = 10.0  # by which one speaker's loud syllables differ
_SYLLABLES = 16  # frames on either side, which hold a loud one
_RISE = 1.0  # of the detector's gain, in a frame


def levelled(pcm: bytes, voiced: NDArray[np.bool_]) -> bytes:
    """Every voice comes near the loudest. One speaker at a usual level is left as it is.

    voiced: [whole frames]
    """
    samples = samples_of(pcm)
    levels, frames = _levels(samples), np.flatnonzero(voiced)
    if not len(frames):
        return pcm
    # This fills the dips between syllables, and keeps a step between two speakers where it is.
    voices = -_highest(-_highest(levels[frames], _SYLLABLES), _SYLLABLES)
    loudest = voices.max()
    gains = np.interp(np.arange(len(levels)), frames, loudest - _OWN_RANGE - voices)
    gains = np.minimum(gains, loudest - _highest(levels, 1))  # a bang beside a quiet voice
    gains = np.minimum(np.maximum(gains, 0) + max(_ENOUGH - loudest, 0), _MOST_GAIN)
    if not gains.any():
        return pcm
    places = np.arange(len(samples), dtype=np.float32) / FRAME - 0.5
    return _pcm_of(samples * np.interp(places, np.arange(len(gains)), 10 ** (gains / 20)))


class GainControl:
    """For the voice detector, which cannot look ahead: the gain falls at once, and rises slowly."""

    def __init__(self) -> None:
        self._gain = 0.0

    def raised(self, pcm: bytes) -> bytes:
        """Takes whole frames."""
        samples, gains = samples_of(pcm), []
        for level in _levels(samples).tolist():
            self._gain = max(min(self._gain + _RISE, _ENOUGH - level, _MOST_GAIN), 0)
            gains.append(10 ** (self._gain / 20))
        return _pcm_of(samples * np.repeat(gains, FRAME))


def _levels(samples: Floats) -> Floats:
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    levels: Floats = 10 * np.log10(np.square(frames).mean(axis=1) + 1e-10)
    return levels


def _highest(levels: Floats, reach: int) -> Floats:
    highest: Floats = sliding_window_view(np.pad(levels, reach, "edge"), 2 * reach + 1).max(axis=1)
    return highest


def _pcm_of(samples: NDArray[np.floating]) -> bytes:
    pcm: bytes = np.rint(np.clip(samples * 2**15, -(2**15), 2**15 - 1)).astype("<i2").tobytes()
    return pcm
