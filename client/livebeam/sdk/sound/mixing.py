"""Turns decoded frames into a session's samples, so that every channel is heard."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import av

SAMPLE_RATE = 16_000
BYTES_PER_SECOND = 2 * SAMPLE_RATE

# Dialogue is mostly in front. No channel is left out, since a layout is often a guess: the fourth
# of six microphones passes for the subwoofer.
_WEIGHTS = {"FC": 1.0, "FL": 0.7, "FR": 0.7}
_OTHER_WEIGHT = 0.5
_BLOCK_SAMPLES = 512
# A channel is muted once it cancels this share of its own and another's energy, until it cancels
# less than the second share.
_MUTE_ABOVE, _UNMUTE_BELOW = 0.5, 0.1


class Resampler:
    """Takes frames of any rate and channels, which may change midway."""

    def __init__(self) -> None:
        self._shape: tuple[str, str, int] | None = None
        self._filter: av.AudioResampler | None = None
        self._mixer: _Mixer | None = None

    def convert(self, frame: av.AudioFrame) -> bytes:
        import av

        earlier, shape = b"", (frame.format.name, frame.layout.name, frame.sample_rate)
        if self._filter is None or shape != self._shape:
            earlier = self.flush()
            channels = [channel.name for channel in frame.layout.channels]
            self._mixer = _Mixer(channels) if len(channels) > 1 else None
            block = _BLOCK_SAMPLES if self._mixer else None
            self._shape, self._filter = shape, av.AudioResampler("s16", None, SAMPLE_RATE, block)
        return earlier + self._samples_of(self._filter.resample(frame))

    def convert_mono(self, pcm: bytes, rate: int) -> bytes:
        import av

        frame = av.AudioFrame("s16", "mono", len(pcm) // 2)
        frame.sample_rate = rate
        frame.planes[0].update(pcm)
        return self.convert(frame)

    def flush(self) -> bytes:
        last, self._filter = self._filter, None
        return self._samples_of(last.resample(None)) if last else b""

    def _samples_of(self, frames: list[av.AudioFrame]) -> bytes:
        # A plane is padded.
        blocks = (
            bytes(one.planes[0])[: 2 * one.samples * one.layout.nb_channels] for one in frames
        )
        return b"".join(map(self._mixer.mix, blocks) if self._mixer else blocks)


class _Mixer:
    """A weighted mean of the channels, without those that would cancel an earlier one.

    Muting is safer than inverting, which would cancel whatever the two channels have in phase.
    """

    def __init__(self, channels: list[str]) -> None:
        import numpy as np

        self._weights = np.array([_WEIGHTS.get(name, _OTHER_WEIGHT) for name in channels])
        self._heard = np.ones(len(channels), bool)
        self._gains = self._weights / self._weights.sum()

    def mix(self, interleaved: bytes) -> bytes:
        import numpy as np

        count = len(self._weights)
        block = np.frombuffer(interleaved, np.int16).reshape(-1, count).astype(float)
        weighted = block * self._weights  # (samples, channels)
        products = weighted.T @ weighted  # (channels, channels)
        energies = products.diagonal()
        cancelled = -2 * products / (energies + energies[:, None] + 1e-9)
        for channel in range(1, count):
            if energies[channel]:
                worst = cancelled[channel, :channel][self._heard[:channel]].max()
                limit = _MUTE_ABOVE if self._heard[channel] else _UNMUTE_BELOW
                self._heard[channel] = worst < limit
        earlier, self._gains = self._gains, self._weights * self._heard
        self._gains /= self._gains.sum()
        fade = np.arange(len(block)) / len(block)  # a sudden change would click
        mixed = block @ earlier + fade * (block @ (self._gains - earlier))
        return bytes(mixed.round().astype("<i2").tobytes())
