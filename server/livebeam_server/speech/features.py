"""The log-mel spectrograms that Whisper and Parakeet read."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from livebeam_server.common.model import Floats
from livebeam_server.common.source import HOP_SAMPLES, ROW_SAMPLES, SAMPLE_RATE, AudioSource

_WINDOW, _HOP = 400, HOP_SAMPLES
_HANN = np.hanning(_WINDOW + 1)[:-1].astype(np.float32)
_SILENCE = -10.0  # the log10 of the least power
_RANGE = 8.0  # that is kept below the loudest bin
_TRANSFORM, _PREEMPHASIS, _LEAST_POWER = 512, 0.97, 2**-24  # Parakeet's
_CHUNK = 128  # frames whose spectra fit the processor's cache


def samples_of(pcm: bytes) -> Floats:
    samples: Floats = np.divide(np.frombuffer(pcm, "<i2"), 2**15, dtype=np.float32)
    return samples


def log_mel(source: AudioSource, bins: int) -> Floats:
    """Whisper's: [2 * source.cost, bins]

    BLAS's and the logarithm's last bits depend on the processor. Working in float64 hides them.
    """
    samples = samples_of(source.pcm)
    window = np.pad(samples, (0, source.cost * ROW_SAMPLES - len(samples)))
    frames = sliding_window_view(np.pad(window, _WINDOW // 2, "reflect"), _WINDOW)[:-1:_HOP]
    logs = np.full((len(frames), bins), _SILENCE, np.float32)
    for start in range(0, min(len(samples) // _HOP + 3, len(frames)), _CHUNK):
        power = _power(frames[start : start + _CHUNK] * _HANN, _WINDOW, bins)
        logs[start : start + _CHUNK] = np.log10(np.maximum(power, 10**_SILENCE))
    features: Floats = (np.maximum(logs, logs.max() - _RANGE) + 4) / 4
    return features


def normalized_log_mel(source: AudioSource, bins: int) -> Floats:
    """Parakeet's: [whole hops, bins]. Each bin has a mean of 0 and a deviation of 1."""
    samples = samples_of(source.pcm)
    samples[1:] -= _PREEMPHASIS * samples[:-1]
    frames = sliding_window_view(np.pad(samples, _WINDOW // 2), _WINDOW)[::_HOP][:-1]
    hann = np.hanning(_WINDOW).astype(np.float32)
    chunks = (frames[start : start + _CHUNK] for start in range(0, len(frames), _CHUNK))
    power = np.concatenate([_power(chunk * hann, _TRANSFORM, bins) for chunk in chunks])
    logs = np.log(power + _LEAST_POWER)
    features = (logs - logs.mean(axis=0)) / (logs.std(axis=0, ddof=1) + 1e-5)
    return np.asarray(features, np.float32)


def _power(frames: Floats, length: int, bins: int) -> NDArray[np.float64]:
    """[frames, bins], by a transform of this length."""
    spectra = np.fft.rfft(frames, length)
    return (spectra.real**2 + spectra.imag**2).astype(np.float64) @ _mel_filters(length, bins)


@cache
def _mel_filters(length: int, bins: int) -> NDArray[np.float64]:
    """[frequencies, bins]: triangles of equal area, on Slaney's scale. That is linear up to 1 kHz,
    which is 15 mels, and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / step, bins + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    low, middle, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(length, 1 / SAMPLE_RATE)[:, None]
    triangles = np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
    filters: NDArray[np.float64] = np.maximum(triangles, 0) * 2 / (high - low)
    return filters
